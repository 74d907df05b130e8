"""From a path, a dict or a Scenario, with overrides, to a checked Scenario."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simulator.errors import bad_input
from simulator.scenario.checks import problems_of
from simulator.scenario.confinement import check_path, path_from
from simulator.scenario.files.documents import check_size, read_document
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides, apply_overrides, plain_copy
from simulator.scenario.secrets import endpoints_in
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
            raise bad_input(
                "{source}: a scenario is a mapping with `target` and `personas`. See `init`.", source=source
            )
        data.setdefault("name", Path(source).stem)
    data.pop("$schema", None)
    return {key: plain_copy(value) for key, value in data.items() if value is not None}


def load_scenario(
    source: ScenarioSource, overrides: Overrides | None = None, path: Path | None = None
) -> Scenario:
    """`path` is the file that data given as `source` came from."""
    path = path or source_path(source)
    where = str(path or "scenario")
    data = scenario_data(source)
    apply_overrides(data, overrides or {})
    check_size(data, where)
    scenario = validate(Scenario, data, where)
    if problems := list(problems_of(scenario)):
        raise problems_in(where, problems)
    return _with_absolute_paths(scenario, path.parent if path else Path())


def paths_in(data: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Each key of a valid scenario's data that names a file, with the mapping that holds it."""
    places = [
        (data, "personas"),
        (data, "questions"),
        (data, "replay"),
        (data, "reference"),
        *((entry, "table") for entry in data.get("population", {}).values() if isinstance(entry, dict)),
        *((section, key) for _, section in endpoints_in(data) for key in ("ca_file", "dsl")),
    ]
    return [(holder, key) for holder, key in places if isinstance(holder.get(key), str)]


def _with_absolute_paths(scenario: Scenario, folder: Path) -> Scenario:
    """Makes paths absolute, so that they mean the same in a worker and on a resume."""
    paths = paths_in(data := scenario.as_data())
    for holder, key in paths:
        holder[key] = str(path_from(folder, holder[key]).absolute())
        check_path(Path(holder[key]))
    return Scenario.model_validate(data) if paths else scenario
