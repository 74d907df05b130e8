"""The inputs of a Dify app: one person's values, and what Dify would say against them."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from simulator.core.language import english
from simulator.errors import did_you_mean
from simulator.protocols import Attachment, Person
from simulator.scenario.attachments import Attachments
from simulator.scenario.template import fill_structure
from simulator.scenario.values import as_text
from simulator.targets.dify.app import FILE_KINDS, TEXT_KINDS, App, FormField
from simulator.targets.dify.files import file_problem


def input_value(person: Person, template: Any, kind: str | None, files: Attachments) -> Any:
    """For a file input it holds Attachments, or is None if it names no file."""
    if kind in FILE_KINDS:
        return _files(person, template, files, many=kind == "file-list")
    # Dify wants text for most kinds, so only a value inside a structure keeps its type.
    value = fill_structure(template, person.values, keep_types=not isinstance(template, str))
    if kind == "json_object" and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _files(person: Person, template: Any, files: Attachments, *, many: bool) -> Any:
    """A mapping is Dify's own description of a file, and is sent as it is."""
    found: list[Any] = []
    for item in template if isinstance(template, list) else [template]:
        filled = fill_structure(item, person.values)
        if isinstance(filled, dict):
            found.append(filled)
        elif filled is not None and str(filled).strip():
            found.append(files.of_input(person, item if isinstance(item, str) else str(item)))
    return found if found and (many or len(found) > 1) else next(iter(found), None)


def fill_from_inputs(text: str, inputs: Mapping[str, Any], app: App) -> str:
    """As Dify's own page fills `{{variable}}` in an opening statement. Other braces stay."""
    fields = {field.variable: field for field in app.form}

    def spelled(name: str) -> str | None:
        value = inputs.get(name)
        if value in (None, ""):
            value = (fields[name].default or "") if name in fields else value
        if isinstance(value, list | dict) or (name in fields and fields[name].kind in FILE_KINDS):
            return ""
        return None if value is None else str(as_text(value))

    first, *rest = text.split("{{")
    for part in rest:
        name, closing, after = part.partition("}}")
        value = spelled(name.strip()) if closing else None
        first += f"{{{{{part}" if value is None else value + after
    return first


def missing(field: FormField, app: App, given: Collection[str] = ()) -> str:
    """What to say of a required input that has no value. `given` are the names in the scenario."""
    name = field.variable
    meant = (other for other in given if not app.field(other) and did_you_mean(other, [name]))
    typo = next((" " + english("(not `{other}`)", other=other) for other in meant), "")
    if field.kind in FILE_KINDS:
        return english(
            "the app requires a file here{typo}. Give a path or a URL: `inputs: {{{name}: PATH}}`.",
            typo=typo,
            name=name,
        )
    return english(
        'the app requires this input{typo}. Add `inputs: {{{name}: "..."}}`.', typo=typo, name=name
    )


def input_problem(app: App, field: FormField, value: Any) -> str | None:
    """Values come whole, since the message is cut only after keys are masked in it."""
    kind, limit = field.kind, field.limit
    if field.required and (value is None or (value == "" and kind != "select")):
        return missing(field, app)
    if value is None or (kind == "select" and value == "" and not field.required):
        return None
    if kind in FILE_KINDS:
        return _files_problem(app, field, value if isinstance(value, list) else [value])
    shown = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    if kind in (*TEXT_KINDS, "select") and not isinstance(value, str):
        return english(
            "the app takes text here, and `{shown}` is none. Put the value in quotes.", shown=shown
        )
    if kind == "select" and field.options and value not in field.options:
        return english(
            "`{shown}` is not an option of the app. Use one of: {names}.",
            shown=shown,
            names=", ".join(map(str, field.options)),
        )
    if kind in TEXT_KINDS and limit and len(value) > limit:
        return english(
            "is longer than the app's limit of {limit} characters. Shorten it, or raise the "
            "limit in Dify. It has {count:,}: `{value}`",
            limit=limit,
            count=len(value),
            value=value,
        )
    if kind == "number" and not _is_number(value):
        return english("`{shown}` is not a number. Write one such as 30 or 2.5.", shown=shown)
    # Dify reads `yes`, `1` and the like itself, and passes any other single value on as it is.
    if kind == "checkbox" and isinstance(value, list | dict):
        return english("`{shown}` does not fit a checkbox. Write true or false.", shown=shown)
    if kind == "json_object" and value and not isinstance(value, dict):
        return english("`{shown}` is not a JSON object. Write a mapping, such as {{age: 30}}.", shown=shown)
    return None


def _files_problem(app: App, field: FormField, files: list[Any]) -> str | None:
    most = 1 if field.kind == "file" else field.limit
    if most and len(files) > most:
        return english(
            "has {count} files, and the app takes at most {most} here. Remove some.",
            count=len(files),
            most=most,
        )
    problems = (file_problem(file, field, app) for file in files if isinstance(file, Attachment))
    return next(filter(None, problems), None)


def _is_number(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int | float)
    try:
        # Dify takes a blank for no value, and reads a text with no point as a whole number.
        (float if "." in value else int)(value.strip() or "0")
    except ValueError:
        return False
    return True
