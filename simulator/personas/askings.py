"""The questions of a sheet as scripts: one conversation for each question, form and time."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from simulator.core.seeded import draw
from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import HIRAGANA, JAPANESE
from simulator.personas.typos import Draw, mistyped
from simulator.scenario.model import PersonaSpec
from simulator.scenario.questions import Asking, AskSettings, Form, Question
from simulator.scenario.steps import ScriptStep
from simulator.scenario.template import as_template

_UNNAMED = "questions"
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
_JAPANESE = lazy_regex(f"[{JAPANESE}]")
_AFTER_A_PARTICLE = lazy_regex(f"(?<=[^{HIRAGANA}][はがをにでの])(?=[^{HIRAGANA}])")


class Wording(Struct):
    """What a model wrote for one question."""

    reworded: list[str] = []
    # The message that names the subject, and the one that asks without it.
    follow_up: list[str] = []


def scripts_for(
    questions: Sequence[Question], ask: AskSettings, seed: int, wordings: Mapping[str, Wording] | None
) -> list[PersonaSpec]:
    """Every question comes once before any comes again, so a short run covers the most.

    Without `wordings`, the question stands in for the model's words. That is enough for a check.
    """
    return [
        PersonaSpec(
            name=question.topic or _UNNAMED,
            attributes=question.attributes,
            script=[
                *map(as_template, messages[:-1]),
                ScriptStep(say=as_template(messages[-1]), question=Asking(**dict(question), form=form)),
            ],
        )
        for time in range(ask.times)
        for form in ask.forms
        for question, messages in _messages(questions, form, time, seed, wordings)
        if messages
    ]


def _messages(
    questions: Sequence[Question], form: Form, time: int, seed: int, wordings: Mapping[str, Wording] | None
) -> Iterator[tuple[Question, list[str]]]:
    # By id, so that sorting the sheet, or adding a row, leaves nearly all pairs as they were.
    ring = sorted(questions, key=lambda one: draw(seed, time, one.id)) if form == "after_another" else []
    before = {question.id: ring[place - 1].ask for place, question in enumerate(ring)}
    for question in questions:
        ask = question.ask
        if form == "as_written":
            yield question, [ask]
        elif form == "retyped":
            yield question, [retyped(ask, partial(draw, seed, time, question.id))]
        elif form == "after_another":
            yield question, [before[question.id], ask]
        else:
            words = Wording([ask], [ask, ask]) if wordings is None else wordings[ask]
            turn = time % (len(words.reworded) or 1)
            yield question, words.follow_up if form == "follow_up" else words.reworded[turn : turn + 1]


def retyped(text: str, chance: Draw) -> str:
    """The same words from another keyboard: other spaces, another width or case, or a typo."""
    if _JAPANESE.search(text):
        narrow = unicodedata.normalize("NFKC", text)
        choices = [
            _AFTER_A_PARTICLE.sub("　", text),
            narrow if narrow != text else text.translate(_FULL_WIDTH),
        ]
    else:
        choices = [text.replace(" ", "  ", 1).replace("?", " ?"), text.lower().rstrip("?.")]
    changed = [choice for choice in (*choices, mistyped(text, chance)) if choice.strip() and choice != text]
    return changed[int(chance("how") * len(changed))] if changed else f"{text} "
