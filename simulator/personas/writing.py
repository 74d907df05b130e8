"""Writes many distinct personas from a source, such as one sentence.

Asked directly for a hundred people, a model writes the same ten. So it first names the ways in which
they differ; those are spread over combinations, and it writes one person for each.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import chain, count
from typing import Any, NamedTuple
from zlib import crc32

from simulator.core.language import english
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.errors import ModelError
from simulator.llm.client import ChatModel
from simulator.llm.structured import TEXT, StructuredModel, list_of, object_of, objects_with
from simulator.personas.prompt import language_name
from simulator.personas.sources import Role, Source, new_name
from simulator.plan.sampling import StratifiedSampler
from simulator.scenario.template import fold

Traits = dict[str, str]

BATCH = 5
_MOST_AXES, _MOST_VALUES = 8, 12
_MOST_ROUNDS, _MOST_EMPTY_ROUNDS = 6, 2
_ALIKE = 0.75
_SKETCH_BITS = 4096
# In a persona table these headers are not attributes.
_RESERVED = re.compile(r"name|description|goal|opening|weight|attributes|script.*|名前|説明|目的|重み")
_GENERAL_AXES = {
    "age": ["18-24", "25-34", "35-49", "50-64", "65 or older"],
    "temper": ["easy-going", "impatient", "anxious", "sceptical"],
    "familiarity": ["first time", "occasional", "regular"],
    "typing": ["terse", "rambling", "formal", "careless"],
}
_AXES_INSTRUCTIONS = (
    "You plan test users for a chatbot. Name 4 to 6 axes on which the people described differ in ways that "
    "change what they type, such as situation, need, temper and writing style. Give each axis 3 to 6 short "
    'values. Answer in JSON: {"axes": [{"name": "...", "values": ["...", "..."]}]}'
)
_AXES_BESIDE_ROLES = (
    "What each person wants and fills in is settled already. Name only axes that fit any need."
)
_PEOPLE_INSTRUCTIONS = (
    "You write test users for a chatbot: one person for each numbered line of traits. Give each a name, a "
    "description of two or three sentences with concrete details of their life and of how they type, and "
    "the goal that brings them to the chatbot. Make them unlike each other. Answer in JSON: "
    '{"personas": [{"number": 1, "name": "...", "description": "...", "goal": "..."}]}'
)
_AXES = object_of(axes=list_of(object_of(name=TEXT, values=list_of(TEXT))))
_PEOPLE = object_of(
    personas=list_of(object_of(number={"type": "integer"}, name=TEXT, description=TEXT, goal=TEXT))
)


class _Wanted(NamedTuple):
    place: int  # in the file, if nobody were missing
    traits: Traits
    role: Role


class Writer:
    """`personas` holds what has been written so far, however `write` ends."""

    def __init__(self, model: ChatModel, budget: Budget) -> None:
        self.personas: list[dict[str, Any]] = []
        self.near_duplicates = 0
        self.last_failure: str | None = None
        self.used_general_axes = False
        self._structured, self._budget, self._settings = StructuredModel(model), budget, model.settings
        self._names: set[str] = set()

    def _admission(self, calls: int) -> Admission:
        at_once = min(self._settings.concurrency or calls, calls)
        return Admission.for_calls(self._budget, self._settings.price, at_once)

    async def _ask(self, instructions: str, request: str, schema: dict[str, Any]) -> str:
        try:
            return await self._structured.ask(instructions, request, schema)
        except ModelError as error:
            self.last_failure = str(error)
            return ""

    def _note_unusable(self, answer: str) -> None:
        if answer:
            self.last_failure = english(
                "An answer held no whole persona. If it was cut short, raise the token limit."
            )


class PersonaWriter(Writer):
    def __init__(
        self, model: ChatModel, budget: Budget, source: Source, language: str | None, seed: int
    ) -> None:
        super().__init__(model, budget)
        self._seed = seed
        written_in = language_name(language) if language else "the language of that sentence"
        self._brief = f"The people: {source.brief}\nWrite every text in {written_in}."
        self._roles = source.roles or [Role("")]
        self._filled: set[int] = set()
        self._sketches: list[tuple[int, int]] = []

    async def write(self, wanted: int, on_progress: Callable[[int, int], None]) -> None:
        combinations = _combinations(await self._axes(), self._seed)
        admission, empty_rounds = self._admission(-(-wanted // BATCH)), 0
        for _ in range(_MOST_ROUNDS):
            before = len(self.personas)
            left = [
                _Wanted(place, next(combinations), self._roles[place % len(self._roles)])
                for place in range(wanted)
                if place not in self._filled
            ]
            batches = [left[start : start + BATCH] for start in range(0, len(left), BATCH)]
            await self._round(
                batches, admission, lambda drafts: on_progress(len(self.personas) + drafts, wanted)
            )
            empty_rounds += len(self.personas) == before
            if len(self.personas) == wanted or empty_rounds == _MOST_EMPTY_ROUNDS:
                return

    async def _round(
        self, batches: list[list[_Wanted]], admission: Admission, on_drafts: Callable[[int], None]
    ) -> None:
        drafts: list[list[tuple[int, dict[str, Any]]]] = [[] for _ in batches]

        async def draft(place: int) -> None:
            async with admission.call():
                drafts[place] = await self._batch(batches[place])
            on_drafts(sum(map(len, drafts)))

        try:
            await all_finished(map(draft, range(len(batches))))
        finally:
            # In the order asked, so that the file does not depend on which answer came first.
            for place, persona in chain.from_iterable(drafts):
                self._keep_if_new(place, persona)

    async def _axes(self) -> dict[str, list[str]]:
        settled = {fold(name) for role in self._roles for name in role.attributes}
        has_notes = any(role.note for role in self._roles)
        request = f"{self._brief}\n{_AXES_BESIDE_ROLES}" if has_notes else self._brief
        for _ in range(2):
            axes: dict[str, list[str]] = {}
            for axis in objects_with("values", await self._ask(_AXES_INSTRUCTIONS, request, _AXES)):
                name = fold(one_safe_line(axis.get("name")))
                given = axis["values"] if isinstance(axis["values"], list) else []
                values = list(dict.fromkeys(filter(None, map(one_safe_line, given))))
                is_free = name and name not in settled and not _RESERVED.fullmatch(name)
                if is_free and len(values) > 1 and len(axes) < _MOST_AXES:
                    axes[name] = values[:_MOST_VALUES]
            if len(axes) > 1:
                return axes
        self.used_general_axes = True
        return {name: values for name, values in _GENERAL_AXES.items() if name not in settled}

    async def _batch(self, batch: list[_Wanted]) -> list[tuple[int, dict[str, Any]]]:
        lines = "\n".join(
            f"{number}. "
            + "; ".join(f"{axis}: {value}" for axis, value in traits.items())
            + (f". The person and the goal must fit this: {role.note}" if role.note else "")
            for number, (_, traits, role) in enumerate(batch, 1)
        )
        answer = await self._ask(_PEOPLE_INSTRUCTIONS, f"{self._brief}\n\n{lines}", _PEOPLE)
        unused = dict(enumerate(batch, 1))
        people = []
        for place, written in enumerate(objects_with("description", answer), 1):
            number = written.get("number")
            asked = unused.pop(number if isinstance(number, int) and number in unused else place, None)
            person = {key: one_safe_line(written.get(key)) for key in ("name", "description", "goal")}
            if asked and any(map(str.isalpha, person["description"])):
                role = asked.role
                person |= {"goal": f"{person['goal']}\n{role.goal}".strip(), "opening": role.opening or ""}
                attributes = {"attributes": asked.traits | role.attributes}
                keys = {**person, "off_topic": role.off_topic}
                people.append(
                    (asked.place, {key: value for key, value in keys.items() if value} | attributes)
                )
        if not people:
            self._note_unusable(answer)
        return people

    def _keep_if_new(self, place: int, persona: dict[str, Any]) -> None:
        given = persona.pop("name", "")
        # Under another name it is still the same person.
        sketch = _trigram_bits(persona["description"].replace(given, ""))
        size = sketch.bit_count()
        for other, other_size in self._sketches:
            shared = (sketch & other).bit_count()
            if shared >= _ALIKE * (size + other_size - shared):
                self.near_duplicates += 1
                return
        self._sketches.append((sketch, size))
        self._filled.add(place)
        self.personas.append({"name": new_name(given, self._names), **persona})


async def all_finished(calls: Iterable[Awaitable[None]]) -> None:
    """A fatal error waits for the other calls, which are being paid for."""
    for error in filter(None, await asyncio.gather(*calls, return_exceptions=True)):
        raise error


def _combinations(axes: dict[str, list[str]], seed: int) -> Iterator[Traits]:
    """Every value gets its share, independently of the other axes."""
    samplers = {
        axis: StratifiedSampler([1.0] * len(values), f"{seed}/{axis}") for axis, values in axes.items()
    }
    for number in count():
        yield {axis: values[samplers[axis].choice(number)] for axis, values in axes.items()}


def _trigram_bits(text: str) -> int:
    """The text's character trigrams as a set of bits, which needs no word boundaries and compares fast."""
    letters = "".join(filter(str.isalnum, text.casefold()))
    trigrams = (letters[start : start + 3] for start in range(max(1, len(letters) - 2)))
    return sum({1 << crc32(trigram.encode()) % _SKETCH_BITS for trigram in trigrams})


def one_safe_line(value: object) -> str:
    """One line that `run` will not take for a template, nor a spreadsheet for a formula; or ""."""
    if not isinstance(value, str | int | float):
        return ""
    line = "".join(filter(str.isprintable, " ".join(str(value).split())))
    line = re.sub(r"([{}])\1+", r"\1", line).lstrip("=+-@＝＋－＠ ")
    return line if any(map(str.isalnum, line)) else ""
