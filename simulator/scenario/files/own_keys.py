"""Keys of their own in a JSON persona become attributes, as the other columns of a table do."""

import json
from collections.abc import Collection
from typing import Any

from simulator.scenario.files.columns import field_of, resembles
from simulator.scenario.files.expected import add_answers, expected_column
from simulator.scenario.model import PersonaSpec
from simulator.scenario.template import fold, placeholders

# In a file, `topics` describes a person, as `hobbies` does.
_KEYS = [key for key in PersonaSpec.model_fields if key != "topics"]


def with_own_keys(data: Any, where: str, used: Collection[str] = ()) -> Any:
    """A near miss of a real key stays where it is, so that validation names the key that was meant."""
    if not isinstance(data, dict):
        return data
    persona = {key: value for key, value in data.items() if key in _KEYS}
    own, lines, answers = {}, {}, {}
    for key, value in data.items():
        if key in _KEYS or value in (None, ""):
            continue
        field = fold(key) if fold(key) in _KEYS else field_of(key)
        if isinstance(field, int) and "script" not in data:
            lines[field] = value
        elif isinstance(field, str) and field not in persona:
            persona[field] = value
        elif (line := expected_column(key)) is not None and fold(key) not in (*used, *placeholders(data)):
            answers[line] = key, value
        elif field is not None or _is_near_miss(key, data):
            persona[key] = value
        else:
            own[key.removeprefix("attributes.")] = value
    if answers and isinstance(data.get("script"), list):
        lines = dict(enumerate(data["script"], 1))
    add_answers(lines, answers, where)
    if lines:
        persona["script"] = [lines[number] for number in sorted(lines)]
    if isinstance(given := persona.get("attributes") or {}, dict):
        persona["attributes"] = {name: _as_one_value(value) for name, value in (own | given).items()}
    return persona


def _is_near_miss(key: str, data: dict[str, Any]) -> bool:
    name = fold(key[:40])
    absent = (known for known in _KEYS if known not in data)
    return not name.startswith("attributes.") and any(resembles(name, known) for known in absent)


def _as_one_value(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
