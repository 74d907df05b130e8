"""Validates plain data against a model, and describes each mistake with its key and its fix."""

import re
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from simulator.core.language import about, english, english_template, joined
from simulator.errors import InputError, did_you_mean
from simulator.scenario.forms import FORM_FIXES

Model = TypeVar("Model", bound=BaseModel)
_MOST_PROBLEMS = 8
_MOST_READ = 1000
_UNION_MEMBER = re.compile(r"<\w+>|\[key\]")
_RUN_ON = re.compile("[:=：]")
_FIXES = {
    "missing": english("is required. Add it"),
    "model_type": english("should be a mapping of keys. Indent its keys on the lines below"),
    "dict_type": english("should be a mapping, such as {{key: value}}"),
    "list_type": english("should be a list, such as [a, b]"),
    "tuple_type": english("should be two numbers, such as [18, 79]"),
    **dict.fromkeys(
        ("int_type", "int_parsing", "int_from_float"), english("should be a whole number, such as 1000")
    ),
    **dict.fromkeys(
        ("float_type", "float_parsing", "finite_number"), english("should be a number, such as 2 or 0.5")
    ),
    **dict.fromkeys(("bool_type", "bool_parsing"), english("should be true or false")),
    "string_type": english("should be text. Put it in quotes"),
    "string_unicode": english("holds half of a surrogate pair. Remove that character"),
    "too_short": english("is empty. Add an item, or remove the key"),
}
_BOUNDS = {
    "greater_than": english_template("should be greater than {limit}"),
    "greater_than_equal": english_template("should be greater than or equal to {limit}"),
    "less_than": english_template("should be less than {limit}"),
    "less_than_equal": english_template("should be less than or equal to {limit}"),
}


def validate(model: type[Model], data: Any, where: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = list(dict.fromkeys(_explain(model, problem) for problem in error.errors()[:_MOST_READ]))
        raise problems_in(where, problems) from None


def problems_in(where: str, problems: list[str]) -> InputError:
    lines = [about(where, problem) for problem in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        lines.append(english("...and more."))
    return InputError(joined(lines, "\n"))


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = [part for part in problem["loc"] if not _UNION_MEMBER.fullmatch(str(part))]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if (problem["input"] is None or problem["type"] == "extra_forbidden") and _RUN_ON.search(key):
        # `{api_key:abc}` is one key to YAML, and what follows the colon may be secret.
        fix = english("runs into its value. Write `key: value`, with a space after the colon.")
        return about(_RUN_ON.split(key)[0], fix)
    fix = (
        english("unknown key.") + _hint(model, path)
        if problem["type"] == "extra_forbidden"
        else _fix(problem)
    )
    return about(key, fix) if key else fix


def _fix(problem: ErrorDetails) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    if problem["input"] is None:
        return english("has no value. Give it one, or remove it.")
    if kind in _BOUNDS:
        return _BOUNDS[kind].format(limit=problem["msg"].split()[-1]) + "."
    if kind == "literal_error":
        known = context["expected"].split("'")[1::2]
        return english("should be {expected}.", expected=context["expected"]) + did_you_mean(
            str(problem["input"]), known
        )
    if kind == "value_error":
        return str(context["error"]) + "."
    said = problem["msg"].replace("Input should", "should").replace(" after validation", "")
    return joined(((_FIXES | FORM_FIXES).get(kind, said), "."), "")


def _hint(model: type[BaseModel], path: list[Any]) -> str:
    schema = _schema(model)
    *parents, name = path
    known = _keys_at(schema, schema, parents)
    sections = [f"`{key}.{name}`" for key in schema["properties"] if name in _keys_at(schema, schema, [key])]
    if str(name) != str(name).strip():
        return " " + english("It has a full-width or no-break space. Indent with ordinary spaces.")
    if parents and name in schema["properties"]:
        return " " + english("`{name}` belongs at the top level: remove its indent.", name=name)
    if sections and not parents:
        return " " + english("Did you mean {sections}?", sections=" or ".join(sections))
    own_facts = (" " + english("Facts of your own go under `attributes`.")) if "attributes" in known else ""
    return (
        did_you_mean(str(name), known)
        or (" " + english("The keys here are: {known}.", known=", ".join(known)))
    ) + own_facts


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema()


def _keys_at(root: dict[str, Any], node: Any, path: list[Any]) -> list[str]:
    """The keys that the JSON Schema allows at `path`."""
    if not isinstance(node, dict):
        return []
    if "$ref" in node:
        return _keys_at(root, root["$defs"][node["$ref"].rpartition("/")[2]], path)
    if options := node.get("anyOf") or node.get("oneOf"):
        return [key for option in options for key in _keys_at(root, option, path)]
    if not path:
        return [key for key in node.get("properties", ()) if key != "$schema"]
    child = node.get("properties", {}).get(path[0]) or node.get("items") or node.get("additionalProperties")
    return _keys_at(root, child, path[1:])
