"""Changes to single keys of a scenario, and the KEY=VALUE texts of `--set` that describe them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel

from simulator.errors import bad_input
from simulator.scenario.files.documents import parse_scalar, parse_yaml

# Values by dotted key, such as {"load.concurrency": 50}, applied in order. None removes the key.
Overrides = Mapping[str, Any]


def parse_changes(changes: Iterable[str] | None) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for change in changes or ():
        key, equals, text = (part.strip() for part in change.partition("="))
        if not equals or not key or ":" in key:
            # The argument is not echoed: it may be a key whose name was left off.
            raise bad_input("--set takes KEY=VALUE, such as --set load.concurrency=50.")
        # A repeated key moves to the end, since the order of the changes matters.
        overrides.pop(key, None)
        overrides[key] = _value_of(key, text)
    return overrides


def key_parts(key: str) -> list[str]:
    return key.replace("[", ".").replace("]", "").split(".")


def apply_overrides(data: dict[str, Any], overrides: Overrides) -> None:
    for key, value in overrides.items():
        parts = key_parts(key)
        holder: Any = data
        while parts:
            step: Any = _take_step(holder, parts, key)
            if not parts and value is None and isinstance(holder, dict):
                holder.pop(step, None)
            elif not parts:
                holder[step] = plain_copy(value)
            else:
                holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[step]


def plain_copy(value: Any) -> Any:
    """Copies what YAML aliases share, so that an override changes one place only."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_copy(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value


def _value_of(key: str, text: str) -> Any:
    if text and (key.endswith((".api_key", ".url")) or ".headers." in key or text.startswith("{{")):
        return text
    # Only these go through YAML, which would cut other text at ` #` and split it at `: `.
    return parse_yaml(text, f"--set {key}") if text.startswith(tuple("[{\"'")) else parse_scalar(text)


def _take_step(holder: Any, parts: list[str], key: str) -> str | int:
    """Removes the next key or index from `parts`. A name such as `v1.2` spans two of them."""
    if isinstance(holder, dict):
        length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in holder), 1)
        return ".".join(parts.pop(0) for _ in range(length))
    if (
        isinstance(holder, list)
        and parts[0].isdecimal()
        and len(parts[0]) < 9
        and int(parts[0]) < len(holder)
    ):
        return int(parts.pop(0))
    raise bad_input(
        "--set {key}: the scenario has no {dumps} there. Set the whole value.",
        key=key,
        dumps=json.dumps(parts[0]),
    )
