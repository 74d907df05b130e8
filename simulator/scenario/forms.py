"""The base of every section, and the keys that may be written in more than one form."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Tag

from simulator.core.language import english
from simulator.scenario.values import Words

# By the type of the error, since pydantic gives its message back as plain text.
FORM_FIXES: dict[str, str] = {}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def form_of(value: Any) -> str:
    """Picks the member of a union by shape, so that an error describes the form that was meant."""
    if isinstance(value, list | tuple):
        return "<list>"
    return "<mapping>" if isinstance(value, dict | BaseModel) else "<scalar>"


def _one_item_is_a_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def by_form(expected: str) -> Discriminator:
    return choosing(form_of, english("should be {expected}", expected=expected))


def choosing(form: Callable[[Any], str | None], fix: str) -> Discriminator:
    kind = f"form_{len(FORM_FIXES)}"
    FORM_FIXES[kind] = fix
    return Discriminator(form, kind, fix)


_NULL = {"type": "null"}
LIST, MAPPING, SCALAR = Tag("<list>"), Tag("<mapping>"), Tag("<scalar>")
WordsList = Annotated[
    list[Words], BeforeValidator(_one_item_is_a_list, json_schema_input_type=list[Words] | Words)
]


def or_bare_text(schema: dict[str, Any]) -> None:
    """For the JSON Schema of a section that may be written as one line of text."""
    schema["type"] = ["object", "string"]


def as_a_file(schema: dict[str, Any]) -> None:
    """For the JSON Schema of a whole file, which may name its schema and leave any section empty."""
    for key in schema["properties"].values():
        forms = key.get("anyOf") or [{word: key.pop(word) for word in ("type", "$ref") if word in key}]
        key["anyOf"] = forms if _NULL in forms else [*forms, _NULL]
    schema["properties"]["$schema"] = {"type": "string"}
