"""The base of every section, and the keys that may be written in more than one form."""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, GetJsonSchemaHandler, Tag

from simulator.core.language import english
from simulator.scenario.values import Words

# By the type of the error, since pydantic gives its message back as plain text.
FORM_FIXES: dict[str, str] = {}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, source: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema, described = handler(source), docstrings(cls)
        keys = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            if name in described and (key := field.alias or name) in keys:
                keys[key].setdefault("description", described[name])
        return schema


@cache
def docstrings(section: type[Section]) -> dict[str, str]:
    """By key. pydantic can read them too, but only at import, where that is a twentieth of a short run."""
    found = {}
    for base in reversed(section.__mro__):
        if issubclass(base, Section):
            for key, below in pairwise(_classes_in(base.__module__).get(base.__name__, ())):
                match key, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


@cache
def _classes_in(module: str) -> dict[str, list[ast.stmt]]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (OSError, TypeError):  # installed without its source
        return {}
    return {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}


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
