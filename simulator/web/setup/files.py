"""Saved set-ups: scenario files at the top of the folder."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from simulator.core.language import english
from simulator.errors import InputError
from simulator.scenario.files.text import MIB, read_text
from simulator.scenario.loading import scenario_data
from simulator.store.files import write_atomically
from simulator.web.setup.again import scenario_again
from simulator.web.setup.form import Form
from simulator.web.setup.purposes import Search, shown
from simulator.web.setup.reading import opened_form
from simulator.web.workspace import Workspace

Data = dict[str, Any]
SUFFIXES = (".yaml", ".yml", ".json")
_HAS_TARGET = re.compile(rb'(?m)^(?:\xef\xbb\xbf)?targets?:|"targets?"\s*:')
_CAPACITY = re.compile(r"# doppelsim capacity .* --max (\d+) --step-duration ([\d.]+)s")


def saved_files(folder: Path) -> list[Path]:
    """The newest first."""
    found = []
    for path in folder.iterdir():
        with suppress(OSError):
            is_candidate = path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
            if is_candidate and not path.is_symlink() and path.stat().st_size < 16 * MIB:
                found += [path] if _HAS_TARGET.search(path.read_bytes()) else []
    return sorted(found, key=lambda path: -path.stat().st_mtime)


def save(path: Path, scenario: Data, search: Search | None) -> None:
    """The first line is the command that runs it. A search is opened again from that line."""
    command = f"run {path.name}"
    if search:
        flags = f"--min {search.lowest} --max {search.highest} --step-duration {search.step_seconds:g}s"
        command = f"capacity {path.name} {flags}"
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(scenario, text)
    write_atomically(path, f"# doppelsim {command}\n{text.getvalue()}".encode())


def open_file(workspace: Workspace, name: str) -> Form:
    path = workspace.path(name)
    if path not in saved_files(workspace.folder):
        raise InputError(english("There is no saved set-up called {name}.", name=name[:100]))
    form = opened_form(scenario_data(path), path.name, workspace.keys, workspace.folder)
    form.values["file"] = path.stem
    return with_search(form, read_text(path))


def with_search(form: Form, text: str) -> Form:
    if found := _CAPACITY.match(text):
        form.values |= {"purpose": "capacity", "most": found[1], "step": found[2]}
    return form


def open_run(workspace: Workspace, name: str) -> Form:
    folder = workspace.run_folder(name)
    manifest = folder.read_manifest()
    data = scenario_again(workspace, folder)
    form = opened_form(data, name, workspace.keys, workspace.folder)
    if manifest.capacity:
        load, tried = data["load"], (step["concurrency"] for step in manifest.capacity["steps"])
        step = shown(round(load["duration"] - load["warm_up"], 3))
        form.values |= {"purpose": "capacity", "most": shown(max(tried, default=200)), "step": step}
    return form
