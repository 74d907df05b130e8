"""From a path, a dict or a Scenario, with `--set` changes, to a checked Scenario."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel

from simulator.errors import InputError
from simulator.scenario.documents import check_size, parse_scalar, parse_yaml, read_document
from simulator.scenario.model import Scenario
from simulator.scenario.secrets import endpoints_in
from simulator.scenario.sense import problems_of
from simulator.scenario.validation import problems_in, validate

ScenarioSource = str | os.PathLike[str] | Mapping[str, Any] | Scenario


def source_path(source: ScenarioSource) -> Path | None:
    return None if isinstance(source, Mapping | Scenario) else Path(source)


def scenario_data(source: ScenarioSource) -> dict[str, Any]:
    """A private copy of the scenario as plain data, not yet validated."""
    if isinstance(source, Scenario):
        return source.as_data()
    if isinstance(source, Mapping):
        data: Any = dict(source)
        check_size(data, "scenario")
    else:
        data = read_document(Path(source))
        if not isinstance(data, dict):
            raise InputError(f"{source}: a scenario is a mapping with `target` and `personas`. See `init`.")
        data.setdefault("name", Path(source).stem)
    data.pop("$schema", None)
    return {key: _unshared(value) for key, value in data.items() if value is not None}


def load_scenario(source: ScenarioSource, changes: Iterable[str] = (), path: Path | None = None) -> Scenario:
    """`changes` are KEY=VALUE texts. `path` is the file that data given as `source` came from."""
    path = path or source_path(source)
    where = str(path or "scenario")
    data = scenario_data(source)
    for change in changes:
        _apply(data, change)
    check_size(data, where)
    scenario = validate(Scenario, data, where)
    if problems := list(problems_of(scenario)):
        raise problems_in(where, problems)
    return _anchored(scenario, path.parent if path else Path())


def _unshared(value: Any) -> Any:
    """Copies what YAML aliases share, so that `--set` changes one place only."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: _unshared(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_unshared(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value


def _apply(data: dict[str, Any], change: str) -> None:
    key, equals, text = change.partition("=")
    key, text = key.strip(), text.strip()
    if not equals or not key or ":" in key:
        # The argument is not echoed: it may be a key whose name was left off.
        raise InputError("--set takes KEY=VALUE, such as --set load.concurrency=50.")
    value = _value_of(key, text)
    parts = key.replace("[", ".").replace("]", "").split(".")
    holder: Any = data
    while parts:
        step: Any = _take_step(holder, parts, key)
        if not parts and value is None and isinstance(holder, dict):
            holder.pop(step, None)
        elif not parts:
            holder[step] = value
        else:
            holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[step]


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
    raise InputError(f"--set {key}: the scenario has no {json.dumps(parts[0])} there. Set the whole value.")


def _anchored(scenario: Scenario, folder: Path) -> Scenario:
    """Makes paths absolute, so that they mean the same in a worker and on a resume."""
    data = scenario.as_data()
    places = [
        (data, "personas"),
        (data, "replay"),
        *((section, "ca_file") for _, section in endpoints_in(data)),
    ]
    paths = [(holder, key) for holder, key in places if isinstance(holder.get(key), str)]
    for holder, key in paths:
        written = Path(holder[key].replace("\\", "/"))
        holder[key] = str(
            (folder / (written.expanduser() if written.parts[:1] == ("~",) else written)).absolute()
        )
    return Scenario.model_validate(data) if paths else scenario
