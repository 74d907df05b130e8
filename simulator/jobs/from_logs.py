"""Personas from real logs: one for each group of similar conversations.

Code decides the groups, weights, examples and manner. The model only says who one user is and what they want.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import polars as pl

from simulator.analysis.realism.features import MOST_CONVERSATIONS, is_japanese
from simulator.analysis.realism.groups import Group, groups_of
from simulator.core.language import english, in_language, tr, tr_plural
from simulator.core.masking.personal_data import StandIns, masked
from simulator.core.masking.scanning import mask_values
from simulator.core.money.budget import Budget
from simulator.llm.client import ChatModel
from simulator.llm.structured import TEXT, list_of, object_of, objects_with
from simulator.personas.prompt import language_name
from simulator.personas.sources import new_name
from simulator.personas.writing import Writer, all_finished, one_safe_line
from simulator.scenario.files.logs.model import Logged, problem
from simulator.scenario.files.text import log_encoding_notice
from simulator.scenario.log_columns import USUAL_NAMES, LogColumnNames
from simulator.scenario.template import as_template, fold
from simulator.scenario.values import plain
from simulator.store.chat_logs import read_logs

MOST_FROM_LOGS = 500
_EXAMPLES, _FACTS, _TRIES = 8, 5, 2
_SHOWN_TURNS, _MESSAGE_CHARS, _REPLY_CHARS, _FACT_CHARS = 8, 400, 100, 40
_INSTRUCTIONS = (
    "You read a chat between a user and a chatbot, and describe the user. Give a made-up first name, one "
    "sentence on how the user behaves (how they begin, what they do after a bad reply, any habit of typing), "
    "and one short sentence on what the user wants from the chatbot. "
    "List the facts that the user gave about their own case, such as an order number or a product, copied "
    "exactly; the list may be empty. Answer in JSON: "
    '{"name": "...", "description": "...", "goal": "...", "facts": [{"name": "...", "value": "..."}]}'
)
_SCHEMA = object_of(name=TEXT, description=TEXT, goal=TEXT, facts=list_of(object_of(name=TEXT, value=TEXT)))


class RealUser(NamedTuple):
    """The most typical user of a group. Every text is masked."""

    chat: str  # what the model reads
    said: str
    manner: str
    examples: list[str]
    attributes: dict[str, Any]
    weight: int


def users_in(
    path: Path, encoding: str | None, most: int, seed: int, names: LogColumnNames = USUAL_NAMES
) -> tuple[list[RealUser], str | None, list[str]]:
    """Also gives `ja` for Japanese logs, and the warnings about them."""
    logs = read_logs(path, encoding, names)
    spoken = [one for one in logs.conversations if any(turn.text.strip() for turn in one.turns)]
    if not spoken:
        raise problem(logs.path, english("holds no conversation with a user message. Choose another."))
    sample = Random(seed).sample(spoken, min(len(spoken), MOST_CONVERSATIONS))
    texts = [[turn.text for turn in one.turns if turn.text.strip()] for one in sample]
    language = "ja" if is_japanese(pl.Series([one[0] for one in texts])) else None
    with in_language(language or "en"):
        users = [_real_user(group, sample) for group in groups_of(texts, most, abs(seed))]
    return users, language, [*filter(None, [log_encoding_notice(path, encoding)]), *logs.warnings]


def _real_user(group: Group, conversations: list[Logged]) -> RealUser:
    typical = conversations[group.members[0]]
    lines = []
    for text, reply in islice(_masked_turns(typical), _SHOWN_TURNS):
        lines += [f"User: {_shown(text, _MESSAGE_CHARS)}", f"Chatbot: {_shown(reply, _REPLY_CHARS)}"]
    messages = (text.strip() for member in group.members for text, _ in _masked_turns(conversations[member]))
    examples = dict.fromkeys(islice(filter(None, messages), 10 * _EXAMPLES))
    given = typical.attributes if isinstance(typical.attributes, dict) else {}
    attributes = {name: value for name, value in given.items() if _is_plain_value(value)}
    return RealUser(
        "\n".join(line for line in lines if not line.endswith(": ")),
        plain("\n".join(line.removeprefix("User: ") for line in lines[::2])).casefold(),
        " ".join(_manner(group)),
        [as_template(text[:_MESSAGE_CHARS]) for text in islice(examples, _EXAMPLES)],
        mask_values(attributes, masked, by_name=True),
        len(group.members),
    )


def _masked_turns(conversation: Logged) -> Iterator[tuple[str, str]]:
    """Masked before they are cut, since half of a number would not be found."""
    stand_ins = StandIns(numbered=False)
    return ((stand_ins.masked(turn.text), stand_ins.masked(turn.reply)) for turn in conversation.turns)


def _shown(text: str, most: int) -> str:
    return " ".join(text.split())[:most]


def _is_plain_value(value: Any) -> bool:
    """A `data:` URL is a real user's file."""
    return isinstance(value, str | int | float) and not str(value).startswith("data:")


def _manner(group: Group) -> Iterator[str]:
    manner, length = group.manner, max(1, round(group.manner["length"]))
    if group.unit == "words":
        yield tr_plural("Writes about {n:,} word at a time.", "Writes about {n:,} words at a time.", length)
    else:
        yield tr("Writes about {n:,} characters at a time.", n=length)
    if "politeness" in manner:
        yield tr("Writes politely.") if manner["politeness"] >= 0.5 else tr("Writes casually.")
    if manner["end_punctuation"] < 0.5:
        yield tr("Seldom ends with punctuation.")
    if manner["questions"] >= 0.5:
        yield tr("Mostly asks questions.")
    yield tr_plural(
        "Leaves after about {n:,} message.", "Leaves after about {n:,} messages.", int(manner["turns"])
    )


class LogPersonaWriter(Writer):
    def __init__(
        self, model: ChatModel, budget: Budget, users: list[RealUser], brief: str, language: str | None
    ) -> None:
        super().__init__(model, budget)
        self._users = users
        written_in = language_name(language) if language else "the user's language"
        about = f"\nThe users: {brief}" if brief.strip() else ""
        self._instructions = f"{_INSTRUCTIONS}{about}\nWrite every text in {written_in}."

    async def write(self, wanted: int, on_progress: Callable[[int, int], None]) -> None:
        admission = self._admission(wanted)
        answers: dict[int, dict[str, Any]] = {}

        async def describe(place: int) -> None:
            for _ in range(_TRIES):
                async with admission.call():
                    text = await self._ask(self._instructions, self._users[place].chat, _SCHEMA)
                # An answer that was cut short in its facts is whole without them.
                closed = text.partition('"facts"')[0] + '"facts": []}'
                found = (one for version in (text, closed) for one in objects_with("goal", version))
                if answer := next((one for one in found if _line(one["goal"])), None):
                    answers[place] = answer
                    on_progress(len(answers), wanted)
                    break
                self._note_unusable(text)

        try:
            await all_finished(map(describe, range(wanted)))
        finally:
            self.personas += (self._persona(self._users[place], answers[place]) for place in sorted(answers))

    def _persona(self, user: RealUser, answer: dict[str, Any]) -> dict[str, Any]:
        persona = {
            "name": new_name(_line(answer.get("name")) or "persona", self._names),
            "description": f"{_line(answer.get('description'))} {user.manner}".strip(),
            "goal": _line(answer["goal"]),
            "weight": user.weight,
            "attributes": user.attributes,
            "facts": dict(islice(_stated_facts(answer.get("facts"), user), _FACTS)),
            "examples": user.examples,
        }
        return {key: value for key, value in persona.items() if value}


def _stated_facts(facts: Any, user: RealUser) -> Iterator[tuple[str, str]]:
    """Only what the user really wrote, so that a model cannot make a fact up."""
    if isinstance(facts, dict):
        facts = [{"name": name, "value": value} for name, value in facts.items()]
    for fact in facts if isinstance(facts, list) else ():
        name, value = (_line(fact.get(key)) if isinstance(fact, dict) else "" for key in ("name", "value"))
        if (
            name
            and 0 < len(value) <= _FACT_CHARS
            and plain(value).casefold() in user.said
            and fold(name) != fold(value)
        ):
            yield name, value


def _line(value: object) -> str:
    return masked(one_safe_line(value))
