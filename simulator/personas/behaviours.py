"""Which behaviours a message shows, and those that code can give it. The seed alone decides which."""

import re
from collections.abc import Sequence
from functools import lru_cache

from simulator.core.records import Tag
from simulator.core.seeded import draw
from simulator.personas.editing import is_terse, mistyped, shortened
from simulator.personas.subjects import subject_of
from simulator.personas.words import KANA, UNSPACED
from simulator.protocols import Message, Person
from simulator.scenario.behaviours import Behaviours

NEED_A_MODEL = ("digress", "change_mind", "unsupported")
# Conversations among which each turn's shares are exact to 5%.
_BLOCK = 20
_QUESTION = re.compile(r"[?？؟]|(?:[でま]すか|ましたか|でしょうか)(?![らし])")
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


def behaved(
    message: Message,
    names: Sequence[str],
    person: Person,
    turn: int,
    *,
    language: str | None,
    longest: int | None,
    directed: bool,
) -> Message:
    """The message with its behaviours, and a tag for each that it shows.

    `directed`: a model wrote it, and was told to show them. Code then adds only what it sees to be missing.
    """
    text, kept = message.text, list(person.facts.values())
    shown = [name for name in names if directed and name not in ("terse", "ask_back", "typo")]

    def change(name: str, changed: str) -> None:
        nonlocal text
        if changed.strip() and changed != text and len(changed) <= (longest or len(changed)):
            text = changed
            shown.append(name)

    # Cutting a message would also cut what else it was told to show.
    for name in list(shown):
        subject, written_in = subject_of(name, person, turn), _language_of(text, language)
        if subject and written_in in ("en", "ja") and not re.search(subject.cue, text, re.IGNORECASE):
            shown.remove(name)
            change(name, _joined(text, getattr(subject, written_in)))
    if "terse" in names:
        if not is_terse(text):
            if not shown:
                change("terse", shortened(text, kept))
        elif directed:
            shown.append("terse")
    if "ask_back" in names and directed and _QUESTION.search(text):
        shown.append("ask_back")
    for name in ("impatient", "ask_back"):
        if (
            name in names
            and name not in shown
            and (added := _ADDED.get((name, _language_of(text, language))))
        ):
            change(name, _joined(text, added[int(person.draw(name, turn) * len(added))]))
    if "typo" in names:
        change("typo", mistyped(text, lambda label: person.draw("typo", label, turn), kept))
    tags = [*message.tags, *(Tag(name="behaviour", value=name) for name in shown)]
    return Message(text, message.leaving, message.files, tags)


def _language_of(text: str, language: str | None) -> str:
    if KANA.search(text):
        return "ja"
    if language:
        return {"english": "en", "japanese": "ja", "日本語": "ja"}.get(language.lower(), language.lower()[:2])
    return "ja" if UNSPACED.search(text) else "en"


def _joined(text: str, added: str) -> str:
    stop, space = ("。", "") if KANA.search(added) else (".", " ")
    return f"{text}{stop if text[-1].isalnum() else ''}{space}{added}"
