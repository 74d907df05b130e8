"""Saved set-ups: scenario files at the top of the folder."""

import io
import re
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from simulator.core.language import tr, translate
from simulator.core.shell import command_line
from simulator.errors import bad_input
from simulator.practice.variables import is_practice
from simulator.scenario.files.text import MIB, read_text
from simulator.scenario.loading import scenario_data
from simulator.scenario.values import Data
from simulator.store.files import write_atomically
from simulator.store.folder import Manifest
from simulator.web.setup.again import scenario_again
from simulator.web.setup.fields import ALWAYS, OF_SEARCH, values_of
from simulator.web.setup.form import Form, Offer
from simulator.web.setup.offers import offers_of
from simulator.web.setup.purposes import PURPOSES, Search, drop_shape, is_large
from simulator.web.setup.reading import opened_form
from simulator.web.tasks.runs import has_own_cap
from simulator.web.workspace import Workspace, file_stem

SUFFIXES = (".yaml", ".yml", ".json")
_HAS_TARGET = re.compile(rb'(?m)^(?:\xef\xbb\xbf)?targets?:|"targets?"\s*:')
_CAPACITY = re.compile(r"# doppelsim capacity .* --max (\d+) --step-duration ([\d.]+)s")
_APP = re.compile(r"# doppelsim .*\n# app: (.+)")


def saved_files(folder: Path) -> list[Path]:
    """The newest first."""
    found = []
    for path in folder.iterdir():
        with suppress(OSError):
            is_candidate = path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
            if is_candidate and not path.is_symlink() and path.stat().st_size < 16 * MIB:
                found += [path] if _HAS_TARGET.search(path.read_bytes()) else []
    return sorted(found, key=lambda path: -path.stat().st_mtime)


def save(path: Path, scenario: Data, search: Search | None, app: str = "") -> None:
    """The first line is the command that runs it, and the second names the app. Opening reads both."""
    command = command_line("run", Path(path.name))
    if search:
        flags = f"--min {search.lowest} --max {search.highest} --step-duration {search.step_seconds:g}s"
        command = command_line("capacity", Path(path.name), *flags.split())
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(scenario, text)
    named = f"# app: {app}\n" if app and app.isprintable() else ""
    write_atomically(path, f"# {command}\n{named}{text.getvalue()}".encode())


def open_file(workspace: Workspace, name: str) -> Form:
    path = workspace.path(name)
    if path not in saved_files(workspace.folder):
        raise bad_input("There is no saved set-up called {name}.", name=name[:100])
    form = opened_form(scenario_data(path), path.name, workspace.keys, workspace.folder)
    form.values["file"] = path.stem
    return with_header(form, read_text(path))


def with_header(form: Form, text: str) -> Form:
    if found := _CAPACITY.match(text):
        _show_search(form, {"highest": int(found[1]), "step_seconds": float(found[2])})
    if found := _APP.match(text):
        form.values["app_name"] = found[1].strip()
    return form


def open_run(workspace: Workspace, name: str) -> tuple[Form, list[str]]:
    """The form, and notes on what it lacks."""
    folder = workspace.run_folder(name)
    manifest = folder.read_manifest()
    data, notes = scenario_again(workspace, folder)
    if manifest.capacity:
        # It is that of the first step.
        drop_shape(data)
    # Unless the user set it, the cap of a large run was fitted to its estimate. The next run gets its own.
    is_estimated = not manifest.source and (manifest.capacity or is_large(data))
    caps = {"budget": data.pop("budget", {})} if is_estimated and not has_own_cap(folder) else {}
    form = opened_form(data, name, workspace.keys, workspace.folder)
    form.offers = offers_of(folder) + [
        Offer(
            field.name, cap, tr("{field} was {value} the last time.", field=translate(field.label), value=cap)
        )
        for field in (ALWAYS["cap_usd"], ALWAYS["cap_tokens"])
        if (cap := field.shown(caps))
    ]
    if manifest.capacity:
        _show_search(form, _search_of(manifest))
    is_saved = (workspace.folder / f"{file_stem(form['name'])}.yaml").exists()
    if not (manifest.source or is_saved or is_practice(data)):
        # The run was named after its app, and so is the next one.
        form.values |= {"app_name": form["name"], "name": ""}
    return form, notes


def _show_search(form: Form, search: Data) -> None:
    form.values |= {"purpose": "capacity", "opened_purpose": "capacity", **values_of(OF_SEARCH, search)}


def _search_of(manifest: Manifest) -> Data:
    result, load = manifest.capacity or {}, manifest.scenario["load"]
    tried = max((step["concurrency"] for step in result["steps"]), default=1)
    # An earlier release stored no ceiling. It is known only where the search reached it.
    usual = 0 if result.get("limited_by") == "max" else int(PURPOSES["capacity"].defaults["most"])
    seconds = round(load["duration"] - load["warm_up"], 3)
    return {"highest": result.get("highest") or max(tried, usual), "step_seconds": seconds}
