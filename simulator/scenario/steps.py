"""The lines of a script: a message, a list of choices, or a step with keys."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simulator.core.language import english
from simulator.scenario.forms import LIST, MAPPING, SCALAR, Section, WordsList, by_form, choosing, form_of
from simulator.scenario.questions import Answer, Asking
from simulator.scenario.template import fill_text
from simulator.scenario.values import Text, Words, check_pattern

_Text = Annotated[Words, SCALAR]
_Choices = Annotated[list[Words], Field(min_length=1), LIST]
_QUOTE = english("Put it in quotes if it has `: ` or starts with `{{{{`")


class Expect(Section):
    """What the reply to a message must be like. An unmet expectation exits 1."""

    contains: WordsList = []
    """The reply has this text."""
    not_contains: WordsList = []
    """The reply does not have this text."""
    matches: WordsList = []
    """This regular expression is found in the reply. Letter case counts. A `{{ x }}` is plain text."""
    node: WordsList = []
    """This Dify node, by title or id, ran for this message and did not fail."""
    form: WordsList = []
    """The reply is a form with this action. A `form` step expects that by itself."""

    @field_validator("matches")
    @classmethod
    def _patterns_compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            check_pattern(pattern, fill_text(pattern, defaultdict(lambda: "1"), re.escape), "contains")
        return patterns

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.items():
            raise ValueError(english("expects nothing. Add `contains`, `not_contains`, `matches` or `node`"))
        return self

    def items(self) -> list[tuple[str, str]]:
        """Each kind with one of its values, as written."""
        return [(kind, value) for kind in type(self).model_fields for value in getattr(self, kind)]


class FormStep(Section):
    """The answer to a Dify Human Input form."""

    action: Words
    """The id or the title of the button to press."""
    inputs: dict[str, Text] = {}
    """By the input's name. One that is left out keeps its default."""


def _action_alone(value: Any) -> Any:
    return {"action": value} if isinstance(value, str) else value


class ScriptStep(Section):
    """A message, with what goes with it."""

    say: (
        Annotated[_Text | _Choices, by_form(english("a message or a list of choices. {quote}", quote=_QUOTE))]
        | None
    ) = None
    """The message; of a list, one is drawn."""
    form: (
        Annotated[FormStep, BeforeValidator(_action_alone, json_schema_input_type=FormStep | str)] | None
    ) = None
    """In place of `say`, answers a Dify form: an action's id or title, or `{action: ID, inputs: {NAME:
    TEXT}}`."""
    files: WordsList = []
    """Paths or URLs of files to send with it."""
    expect: Expect | None = None
    answer: Answer | None = None
    """The expected answer, checked like that of a question. `none` if the bot should not answer."""
    question: Asking | None = None
    """The question of a sheet that `say` stands for. doppelsim writes this."""

    @model_validator(mode="after")
    def _sends_something(self) -> Self:
        if self.say and self.form:
            raise ValueError(english("has both `say` and `form`. Give each its own step"))
        if not (self.say or self.files or self.form):
            raise ValueError(english("sends nothing. Add `say`"))
        return self


def _form_of_line(value: Any) -> str | None:
    # YAML reads an unquoted `Note: hello` as a mapping too.
    is_text = isinstance(value, dict) and not value.keys() & ScriptStep.model_fields.keys()
    return None if is_text else form_of(value)


ScriptLine = Annotated[
    _Text | _Choices | Annotated[ScriptStep, MAPPING],
    choosing(
        _form_of_line,
        english("should be a message, a list of choices or a step with `say`. {quote}", quote=_QUOTE),
    ),
]


def texts_of(line: str | list[str] | ScriptStep) -> list[str]:
    """The messages that a line may send. A step with no `say` has one, which is empty."""
    said = (line.say or "") if isinstance(line, ScriptStep) else line
    return [said] if isinstance(said, str) else said


def expectations_of(
    script: Sequence[str | list[str] | ScriptStep] | None, opening: str | None, *, implied: bool = True
) -> dict[int, Expect]:
    """By the number of the turn. It is `implied` by a `form` step that the reply before it has the form."""
    found: dict[int, Expect] = {}
    for turn, line in enumerate(script or (), 2 if opening else 1):
        if implied and (step := form_step_of(line)):
            own = found.get(turn - 1) or Expect(form=[step.action])
            found[turn - 1] = own.model_copy(update={"form": list(dict.fromkeys([*own.form, step.action]))})
        if isinstance(line, ScriptStep) and line.expect:
            found[turn] = line.expect
    return found


def form_step_of(line: str | list[str] | ScriptStep) -> FormStep | None:
    return line.form if isinstance(line, ScriptStep) else None


def questions_of(
    script: Sequence[str | list[str] | ScriptStep] | None, opening: str | None
) -> dict[int, ScriptStep]:
    """The steps whose reply is graded, by the number of the turn."""
    lines = enumerate(script or (), 2 if opening else 1)
    return {turn: s for turn, s in lines if isinstance(s, ScriptStep) and (s.question or s.answer)}


def label_of(kind: str, value: str) -> str:
    """An expectation's name in the table `checks`."""
    return f"{kind}: {value}"


def files_of(line: str | list[str] | ScriptStep) -> list[str]:
    return line.files if isinstance(line, ScriptStep) else []
