"""Conversations as a scenario to commit. It fails while their faults stand."""

import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from simulator.analysis.retest.baseline import evenly_spread, subjects_of
from simulator.core.attachment import COPIES
from simulator.core.language import english
from simulator.core.masking.scanning import in_error, masked_by
from simulator.errors import RunError, bad_input
from simulator.jobs.export.guards import Guards
from simulator.jobs.export.masking import mask_personas
from simulator.jobs.scripts import (
    Key,
    Script,
    address_of,
    any_conversation,
    keep_targets,
    keys_of,
    scenario_around,
    scripts_of,
)
from simulator.scenario.files.text import MAX_FILE_BYTES, MAX_YAML_BYTES, MIB
from simulator.scenario.overrides import apply_overrides
from simulator.scenario.secrets import endpoints_in, withheld_keys
from simulator.scenario.target_kinds import KINDS
from simulator.store.files import cannot_write, write_atomically
from simulator.store.real_logs import real_logs_of
from simulator.store.run import Run
from simulator.store.schema import KEY

_MOST_CONVERSATIONS = 1000


def write_scenario(
    run: Run, out: Path, chosen: pl.DataFrame, ids: Sequence[str], *, only_findings: bool
) -> tuple[int, list[str]]:
    """Returns how many conversations it wrote, and warnings. With `only_findings`, no other is kept."""
    if out.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise bad_input("--out {name}: a scenario's name ends in .yaml, .yml or .json.", name=out.name)
    subjects = subjects_of(run, ids, chosen.select(KEY))
    keys, warnings = set(keys_of(subjects)), []
    if not only_findings:
        some = evenly_spread(chosen["conversation"], _MOST_CONVERSATIONS).implode()
        keys |= set(chosen.filter(pl.col("conversation").is_in(some)).select(KEY).iter_rows())
    keys = keys or any_conversation(run, subjects)
    scripts, places = scripts_of(run, keys)
    if not scripts:
        raise RunError(
            english(
                "{folder} has no findings to export. Choose with --cause or --persona, or use --all.",
                folder=run.folder,
            )
        )
    if any(len(one.cases) < one.finding.conversations for one in subjects if only_findings) or (
        not only_findings and len(keys) < len(chosen)
    ):
        warnings.append(
            english("There are too many conversations for one scenario, so an even sample is written.")
        )
    data: dict[str, Any] = scenario_around(run, subjects, scripts) | {"name": out.stem}
    keep_targets(data, {target for _, target in keys})
    guards = Guards(run, data, scripts, places)
    guards.add(subjects, only_these=bool(ids))
    files = _Files(run, out)
    _move_file_inputs(data, scripts, places, files)
    warnings += [*guards.warnings, *_without_keys(data), *_with_relative_paths(data, out.parent)]
    data |= {"thresholds": guards.thresholds} if guards.thresholds else {}
    data["personas"] = personas = [script.as_persona(files.beside) for script in scripts]
    warnings += mask_personas(personas, is_real=bool(real_logs_of(run.manifest)))
    # An earlier release stored a node's error as it came.
    titles = [f"{one.finding.id}: {masked_by(in_error, one.finding.title)}" for one in subjects]
    text = _as_text(data, out, titles).encode()
    limit = MAX_FILE_BYTES if out.suffix.lower() == ".json" else MAX_YAML_BYTES
    if len(text) > limit:
        raise bad_input(
            "--out {name}: it would be over the limit of {value} MiB for such a file. Use a "
            ".json name, or choose fewer conversations with --finding.",
            name=out.name,
            value=limit // MIB,
        )
    files.copy()
    write_atomically(out, text)
    return len(scripts), warnings


class _Files:
    """The run's copies of attachments, which go into NAME_files beside the scenario."""

    def __init__(self, run: Run, out: Path) -> None:
        self._copies, self._out = (run.folder / COPIES).absolute(), out
        self._wanted: dict[Path, str] = {}

    def beside(self, address: str) -> str:
        if not Path(address).is_relative_to(self._copies):
            return address
        path = f"{self._out.stem}_files/{Path(address).relative_to(self._copies).as_posix()}"
        return self._wanted.setdefault(Path(address), path)

    def copy(self) -> None:
        for source, path in self._wanted.items():
            if not source.is_file():
                raise bad_input("{source} is missing from the run. Restore it from a copy.", source=source)
            copy = self._out.parent / path
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise cannot_write(copy, error) from None
            write_atomically(copy, source.read_bytes())


def _move_file_inputs(
    data: dict[str, Any], scripts: list[Script], places: dict[Key, int], files: _Files
) -> None:
    """Each file of an input becomes an attribute, which holds the path of its copy."""
    for name, target in (data.get("targets") or {"default": data["target"]}).items():
        attributes: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for script in (scripts[place] for (_, own), place in places.items() if own == name):
            for filled in {file.input or "" for file in script.inputs}:
                for number, file in enumerate((f for f in script.inputs if f.input == filled), 1):
                    attributes[filled][key := f"{filled}_file_{number}"] = None
                    script.attributes[key] = files.beside(address_of(file))
        for filled, keys in attributes.items():
            target.setdefault("inputs", {})[filled] = [f"{{{{ {key} }}}}" for key in keys]
            for script in scripts:
                script.attributes |= {key: "" for key in keys if key not in script.attributes}


def _without_keys(data: dict[str, Any]) -> list[str]:
    """A key that the scenario had written out becomes a variable."""
    variables = {key: re.sub(r"[^A-Za-z0-9]+", "_", key).upper() for key in withheld_keys(data)}
    if "target.api_key" in variables and KINDS[data["target"].get("type", "dify")].platform == "dify":
        variables["target.api_key"] = "DIFY_API_KEY"
    apply_overrides(data, {key: f"${{{name}}}" for key, name in variables.items()})
    return [
        english("`{key}` is read from the variable {name}. Set it before a run.", key=key, name=name)
        for key, name in variables.items()
    ]


def _with_relative_paths(data: dict[str, Any], folder: Path) -> list[str]:
    """The DSL is not copied: it may hold keys, and it changes with the bot."""
    warnings = []
    for key, endpoint in endpoints_in(data):
        if endpoint.get("dsl") and not Path(endpoint["dsl"]).is_file():
            warnings.append(
                english(
                    "{pop} is gone, so the scenario has no `{key}.dsl`.", pop=endpoint.pop("dsl"), key=key
                )
            )
        for field in ("dsl", "ca_file"):
            if endpoint.get(field):
                endpoint[field] = Path(
                    os.path.relpath(Path(endpoint[field]).resolve(), folder.resolve())
                ).as_posix()
    return warnings


def _as_text(data: dict[str, Any], out: Path, titles: list[str]) -> str:
    if out.suffix.lower() == ".json":
        return json.dumps(data, ensure_ascii=False, indent=2) + "\n"
    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    for line in ["This scenario fails while these findings stand:", *titles] if titles else ():
        text.write(f"# {''.join(letter if letter.isprintable() else ' ' for letter in line)}\n")
    yaml.dump(_quoted(data), text)
    return text.getvalue()


def _quoted(value: Any) -> Any:
    """In quotes, a message such as `no` or `0123` stays text."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_quoted, value))
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value
