"""The lines of a script: a message, a list of choices, or a step with keys."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, model_validator

from simulator.scenario.forms import LIST, MAPPING, SCALAR, Section, WordsList, by_form, form_of
from simulator.scenario.values import Words

_Text = Annotated[Words, SCALAR]
_Choices = Annotated[list[Words], Field(min_length=1), LIST]
_QUOTE = "Put it in quotes if it has `: ` or starts with `{{`"


class ScriptStep(Section):
    """A message, with what goes with it."""

    say: Annotated[_Text | _Choices, by_form(f"a message or a list of choices. {_QUOTE}")] | None = None
    """The message; of a list, one is drawn."""
    files: WordsList = []
    """Paths or URLs of files to send with it."""

    @model_validator(mode="after")
    def _sends_something(self) -> Self:
        if not (self.say or self.files):
            raise ValueError("sends nothing. Add `say`")
        return self


def _form_of_line(value: Any) -> str | None:
    # YAML reads an unquoted `Note: hello` as a mapping too.
    is_text = isinstance(value, dict) and not value.keys() & ScriptStep.model_fields.keys()
    return None if is_text else form_of(value)


ScriptLine = Annotated[
    _Text | _Choices | Annotated[ScriptStep, MAPPING],
    Discriminator(
        _form_of_line,
        custom_error_type="form",
        custom_error_message=f"should be a message, a list of choices or a step with `say`. {_QUOTE}",
    ),
]


def texts_of(line: str | list[str] | ScriptStep) -> list[str]:
    """The messages that a line may send. A step with only files has one, which is empty."""
    said = (line.say or "") if isinstance(line, ScriptStep) else line
    return [said] if isinstance(said, str) else said


def files_of(line: str | list[str] | ScriptStep) -> list[str]:
    return line.files if isinstance(line, ScriptStep) else []
