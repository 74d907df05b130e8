"""What a user can set in an app, the values that are worth trying, and what conditions make of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice, pairwise, product
from typing import NamedTuple

from simulator.core.masking.redaction import MASK
from simulator.plan.aims.model import Obstacle, Step, Value
from simulator.plan.aims.openings import opening_for
from simulator.scenario.conditions import NUMBER_TESTS, TEXT_TESTS, as_number
from simulator.scenario.files.dsl import Dsl
from simulator.scenario.files.dsl_details import InputDetails
from simulator.scenario.graph import Condition, Graph, Input
from simulator.scenario.values import as_text

# Beside the inputs, a user sets these. No input has a point in its name.
MESSAGE, TURN = "sys.query", "sys.turn"
FILE_TYPES = ("file", "file-list")
MOST_TURNS = 19
_MOST_VALUES, _TOPIC_CHARS = 256, 200
_IS_SET = {"empty": False, "null": False, "not exists": False}
_IS_SET |= {"not empty": True, "not null": True, "exists": True}


class Words(NamedTuple):
    """Texts in the app's language, for where any text will do."""

    messages: Sequence[str]
    sample: str
    greetings: Sequence[str] = ("Hello",)
    language: str = "en"


class Variables:
    def __init__(self, dsl: Dsl, words: Words, query_input: str | None) -> None:
        """`query_input` is the input of a workflow that takes the message."""
        self._dsl, self._words, self._query_input = dsl, words, query_input
        self._inputs = {item.name: item for item in dsl.graph.inputs}
        self._openings: dict[tuple[str, str], str] = {}
        routes = dsl.graph.routes()
        # The counters that every message moves, each with the nodes that run after it has moved.
        self._counters = {
            name: (counter, _after(dsl.graph, counter.node_id))
            for name, counter in dsl.details.counters.items()
            if routes.get(counter.node_id) == () and not dsl.graph.by_id[counter.node_id].parent
        }

    def usual_values(self, item: Input) -> list[Value]:
        """What an input may hold when no condition asks for more."""
        details = self._details(item.name)
        if item.type == "select":
            return [*item.options] or [""]
        if item.type == "number":
            return [1 if (default := as_number(details.default)) is None else _plain(default)]
        if item.type == "checkbox":
            return [details.default.lower() == "true"]
        if item.type == "json_object":
            return ["{}"]
        return [(details.default.strip() or self._words.sample)[: details.limit]]

    def set_by(self, selector: Sequence[str]) -> str | None:
        """The input, MESSAGE or TURN with which a user sets this variable."""
        owner, name = selector if len(selector) == 2 else ("", "")
        node, is_chat = self._dsl.graph.by_id.get(owner), self._dsl.graph.mode != "workflow"
        if node and node.is_start and name.startswith("sys."):
            owner, name = "sys", name.removeprefix("sys.")
        if owner == "sys" and is_chat:
            return {"query": MESSAGE, "dialogue_count": TURN}.get(name)
        if owner == "conversation" and name in self._counters:
            return TURN
        if node and node.is_start and name in self._inputs and self._inputs[name].type not in FILE_TYPES:
            return MESSAGE if name == self._query_input else name
        return None

    def read_by(self, classifier: Step) -> str | None:
        """The text that a classifier reads, if a user writes it."""
        name = self.set_by(self.classified(classifier))
        is_text = name in self._inputs and self._inputs[name].type in ("text-input", "paragraph")
        return name if name == MESSAGE or is_text else None

    def classified(self, classifier: Step) -> list[str]:
        return self._dsl.details.classified.get(classifier.node.id) or ["sys", "query"]

    def topic(self, step: Step) -> str:
        """The words of a class. A masked secret is no word for a user to say."""
        words = self._dsl.texts.classes.get(step.key, "").replace(MASK, " ") or step.branch.label
        return " ".join(words.split())[: min(_TOPIC_CHARS, self._limit(self.read_by(step)) or _TOPIC_CHARS)]

    def opening(self, step: Step) -> str:
        """What a user says to get into a class."""
        if step.key not in self._openings:
            said = opening_for(self.topic(step) or "-", self._words.language, self._words.greetings)
            fits = len(said) <= (self._limit(self.read_by(step)) or len(said))
            self._openings[step.key] = said if fits else self.topic(step)
        return self._openings[step.key]

    def obstacle(self, selector: Sequence[str], value: object = None) -> Obstacle:
        """Why a user does not decide a condition on this variable."""
        if MASK in str(value) or selector[:1] == ["env"]:
            return "secret"
        if self._file_is_sent(selector[:2]) is not None:
            return "file"
        if selector[:1] == ["conversation"]:
            return "state"
        node = self._dsl.graph.by_id.get(selector[0]) if selector else None
        return "output" if node and not node.is_start else "other"

    def holds(self, condition: Condition, node_id: str, chosen: Mapping[str, Value]) -> bool | None:
        """None if the values that are chosen so far do not decide it."""
        test, expected = condition.operator, condition.value
        if (is_sent := self._file_is_sent(condition.selector)) is not None:
            if test in _IS_SET:
                return is_sent == _IS_SET[test]
            return False if test == "contains" and not is_sent else None
        name = self.set_by(condition.selector)
        if name is None or name not in chosen:
            return None
        value = self._count(condition, node_id, int(chosen[name])) if name == TURN else chosen[name]
        if test in _IS_SET:
            return (value != "") == _IS_SET[test]
        if not _is_literal(condition):
            # No text that is made up here is the secret, so everyone passes such a check as a stranger.
            is_free_text = name == MESSAGE or (name != TURN and self._inputs[name].type != "select")
            return (
                test == "is not" if is_free_text and expected == MASK and test in ("is", "is not") else None
            )
        if test in NUMBER_TESTS and (limit := as_number(expected)) is not None:
            return (number := as_number(value)) is not None and NUMBER_TESTS[test](number, limit)
        if test not in TEXT_TESTS or isinstance(expected, list) != (test in ("in", "not in")):
            return None
        # A select with no value is not sent at all.
        is_unset = value == "" and self._inputs[name].type == "select"
        wanted = str(expected).lower() if isinstance(value, bool) else expected
        return TEXT_TESTS[test](None if is_unset else as_text(value), wanted)

    def values(self, name: str, conditions: Sequence[Condition], topics: Sequence[str]) -> list[Value]:
        """The plainest come first."""
        if name == TURN:
            # Older versions of Dify count the first message as 0.
            return [*range(1, MOST_TURNS + 1), 0]
        conditions = [c for c in conditions if _is_literal(c) and c.operator not in _IS_SET]
        if name == MESSAGE:
            return self._texts(name, conditions, [" ".join(topics)] if topics else self._words.messages)
        item = self._inputs[name]
        usual, blank = self.usual_values(item), [] if item.required else [""]
        if item.type == "checkbox":
            return [*usual, not usual[0]]
        if item.type == "number":
            return [*usual, *_numbers(conditions), *blank]
        if item.type in ("select", "json_object"):
            return [*usual, *blank]
        return [*self._texts(name, conditions, [" ".join(topics)] if topics else map(str, usual)), *blank]

    def _texts(self, name: str, conditions: Sequence[Condition], usual: Iterable[str]) -> list[Value]:
        limit = self._limit(name)
        bases = [text[:limit] for text in (*usual, self._words.sample, "-")]
        exact = [text for c in conditions for text in (c.value if isinstance(c.value, list) else [c.value])]
        numbers = map(str, _numbers([c for c in conditions if c.operator in NUMBER_TESTS]))
        composed = islice(_composed(conditions, bases[0]), _MOST_VALUES)
        found = dict.fromkeys(chain(bases[:1], composed, map(str, exact), numbers, bases))
        return [text for text in found if text.strip() and len(text) <= (limit or math.inf)]

    def _count(self, condition: Condition, node_id: str, turn: int) -> Value:
        if condition.selector[0] != "conversation":
            return turn
        counter, after = self._counters[condition.selector[1]]
        return _plain(counter.first + counter.step * (max(turn, 1) - (node_id not in after)))

    def _file_is_sent(self, selector: Sequence[str]) -> bool | None:
        """None if it is no file. Only a required file is sent, since the user has to supply it."""
        if list(selector) == ["sys", "files"] or selector[1:] == ["sys.files"]:
            return False
        node = self._dsl.graph.by_id.get(selector[0]) if len(selector) == 2 else None
        item = self._inputs.get(selector[1]) if node and node.is_start else None
        return item.required if item and item.type in FILE_TYPES else None

    def _details(self, name: str | None) -> InputDetails:
        return self._dsl.details.inputs.get(name or "") or InputDetails()

    def _limit(self, name: str | None) -> int | None:
        return self._details(self._query_input if name == MESSAGE else name).limit


def _is_literal(condition: Condition) -> bool:
    """A value that was masked or cut short is not the one that the app compares with."""
    text = str(condition.value)
    return condition.value is not None and not (
        "{{#" in text or MASK in text or (len(text) > 199 and "…" in text)
    )


def _composed(conditions: Sequence[Condition], base: str) -> Iterator[str]:
    def parts(*tests: str) -> list[str]:
        return list(dict.fromkeys(str(c.value) for c in conditions if c.operator in tests))

    inside = parts("contains", "not contains")
    # Each word alone and all together, before the many mixes.
    sizes = dict.fromkeys([0, 1, len(inside), *range(2, len(inside))])
    for chosen in chain.from_iterable(combinations(inside, size) for size in sizes):
        for start, end in product(["", *parts("start with")], ["", *parts("end with")]):
            yield " ".join(filter(None, [start, *chosen, base, end]))
            yield " ".join(filter(None, [start, *chosen, end]))


def _numbers(conditions: Sequence[Condition]) -> list[Value]:
    limits = sorted({number for c in conditions if (number := as_number(c.value)) is not None})
    near = (limit + offset for limit in limits for offset in (0, 1, -1))
    return list(map(_plain, chain(near, ((low + high) / 2 for low, high in pairwise(limits)))))


def _plain(number: float) -> Value:
    return int(number) if number.is_integer() else number


def _after(graph: Graph, node_id: str) -> set[str]:
    found: set[str] = set()
    waiting = [node_id]
    while waiting:
        targets = {edge.target for edge in graph.edges_from[waiting.pop()]} - found
        found |= targets
        waiting += targets
    return found
