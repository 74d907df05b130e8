"""Which behaviours a message shows, and those that code can give it. The seed alone decides which."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from simulator.core.records import Tag
from simulator.core.seeded import draw
from simulator.core.text.farewells import says_goodbye
from simulator.personas.editing import is_terse, shortened
from simulator.personas.typos import mistyped
from simulator.personas.words import KANA, UNSPACED
from simulator.protocols import Message, Person
from simulator.scenario.behaviours import Behaviours

NEED_A_MODEL = ("digress", "change_mind", "unsupported")
# Conversations among which each turn's shares are exact to 5%.
_BLOCK = 20
_ADDED = {
    ("ask_back", "en"): (
        "Why do you ask?",
        "What do you need from me?",
        "Is this a real person?",
        "What happens next?",
    ),
    ("ask_back", "ja"): (
        "なんで聞くんですか？",
        "何を伝えればいいですか？",
        "これって人が答えてます？",
        "このあとどうなりますか？",
    ),
    ("impatient", "en"): (
        "Hurry up.",
        "I don't have all day.",
        "Quickly, please.",
        "This is taking too long.",
    ),
    ("impatient", "ja"): ("早くして。", "時間がないんですけど。", "急いでください。", "いつまでかかるの。"),
}


def chosen(shares: Behaviours, person: Person, turn: int) -> list[str]:
    """The shares lie end to end on a circle, so two fall on one message only if they add up to over 100%.

    A typo goes with any other, so it has a circle of its own.
    """
    point, start, names = _point(person, "behaviour", turn), 0.0, []
    for name, share in shares:
        if share and name != "typo":
            if (point - start) % 1 < share:
                names.append(name)
            start += share
    if shares.typo and _point(person, "typo", turn) < shares.typo:
        names.append("typo")
    return names


def _point(person: Person, label: str, turn: int) -> float:
    """A number in [0, 1). The people of a block get different parts of that range."""
    block, place = divmod(person.number, _BLOCK)
    return (_shuffled(person.seed, label, turn, block)[place] + person.draw(label, turn)) / _BLOCK


@lru_cache(maxsize=4096)
def _shuffled(*labels: object) -> list[int]:
    return sorted(range(_BLOCK), key=lambda place: draw(*labels, place))


def acted_out(
    line: Message, names: Sequence[str], person: Person, turn: int, language: str | None, longest: int | None
) -> Message:
    """A script's line with the behaviours that need no model."""
    if "terse" in names and not is_terse(line.text):
        line = _showing("terse", line, shortened(line.text, person.facts.values()), longest)
    for name in ("impatient", "ask_back"):
        added = _ADDED.get((name, _language_of(line.text, language)))
        if name in names and added and not says_goodbye(line.text):
            sentence = added[int(person.draw(name, turn) * len(added))]
            line = _showing(name, line, _joined(line.text, sentence), longest)
    return with_typo(line, person, turn, longest) if "typo" in names else line


def with_typo(message: Message, person: Person, turn: int, longest: int | None) -> Message:
    typed = mistyped(message.text, lambda label: person.draw("typo", label, turn), person.facts.values())
    return _showing("typo", message, typed, longest)


def _showing(name: str, message: Message, changed: str, longest: int | None) -> Message:
    if not changed.strip() or changed == message.text or len(changed) > (longest or len(changed)):
        return message
    return replace(message, text=changed, tags=[*message.tags, Tag(name="behaviour", value=name)])


def _language_of(text: str, language: str | None) -> str:
    if KANA.search(text):
        return "ja"
    if language:
        return {"english": "en", "japanese": "ja", "日本語": "ja"}.get(language.lower(), language.lower()[:2])
    return "ja" if UNSPACED.search(text) else "en"


def _joined(text: str, added: str) -> str:
    stop, space = ("。", "") if KANA.search(added) else (".", " ")
    return f"{text}{stop if text[-1].isalnum() else ''}{space}{added}"
