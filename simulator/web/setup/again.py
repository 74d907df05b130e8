"""A run's scenario, made fit to run again: each file that it needs is one that the folder keeps."""

import copy
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.language import tr, translate
from simulator.errors import InputError
from simulator.scenario.files.documents import parse_yaml
from simulator.scenario.files.dsl import parse_dsl
from simulator.scenario.files.dsl_package import is_wrapped, unwrapped
from simulator.scenario.files.text import MAX_YAML_BYTES, read_bytes, read_text
from simulator.scenario.loading import paths_in
from simulator.scenario.secrets import JsonPath, map_values
from simulator.scenario.values import Data, at
from simulator.store.copies import copies_in
from simulator.store.folder import RunFolder
from simulator.web.workspace import Workspace

_MAY_NAME_FILES = {"files", "inputs", "attributes"}


def scenario_again(workspace: Workspace, folder: RunFolder) -> tuple[Data, list[str]]:
    """What lies outside the folder, or in a run, is copied to the uploads. The notes say what is left out."""
    notes = []
    data = copy.deepcopy(folder.read_manifest().scenario)
    attached = {
        written: _stored(workspace, own)
        for key, own in copies_in(folder.path).items()
        if not _stays(workspace, written := key.partition(":")[2]) and own.is_file()
    }
    for holder, key in paths_in(data):
        file = Path(holder[key])
        if _stays(workspace, file):
            continue
        if key == "personas":
            holder[key] = _own_personas(workspace, folder, attached, has_questions="questions" in data)
        elif key == "dsl":
            # The app can be tested without it.
            del holder[key]
            try:
                holder[key] = _stored_dsl(workspace, file)
            except InputError as error:
                notes.append(_without_dsl(file, error))
        elif file.is_file() and not file.name.startswith("."):
            holder[key] = _stored(workspace, file)
    return _with_paths(data, attached), notes


def store_dsl(workspace: Workspace, name: str, content: bytes, document: Data) -> str:
    """Without the keys that the export holds."""
    for key in sorted(parse_dsl(document, name).keys, key=len, reverse=True):
        content = content.replace(key.encode(), b"redacted")
    return workspace.store(name, content)


def _without_dsl(file: Path, error: InputError) -> str:
    said = tr(
        "The DSL file {name} is left out, so the results will not show which branches were missed. "
        "Export it from Dify again, and drop it on the form.",
        name=file.name,
    )
    why = translate(str(error)).replace(str(file), file.name) if file.exists() else tr("The file is gone.")
    return f"{said}\n{why}"


def _stays(workspace: Workspace, path: str | Path) -> bool:
    try:
        file = workspace.path(str(path))
    except InputError:
        return False
    return file.exists() and not any((above / "run.json").exists() for above in file.parents)


def _stored(workspace: Workspace, file: Path) -> str:
    return str(workspace.path(workspace.store(file.name, file.read_bytes())))


def _stored_dsl(workspace: Workspace, file: Path) -> str:
    content, name = read_bytes(file), f"{file.stem}.yml"
    text = unwrapped(content, name) if is_wrapped(content) else read_text(file, MAX_YAML_BYTES)
    return str(workspace.path(store_dsl(workspace, name, text.encode(), parse_yaml(text, name))))


def _own_personas(
    workspace: Workspace, folder: RunFolder, attached: dict[str, str], *, has_questions: bool
) -> str:
    people = msgspec.json.decode(read_text(folder.persona_file))
    if has_questions:
        # Their scripts follow the personas, and the next run writes them again.
        people = [one for one in people if not any(at(step, "question") for step in one.get("script", ()))]
    content = msgspec.json.encode(_with_paths(people, attached))
    return str(workspace.path(workspace.store(folder.persona_file.name, content)))


def _with_paths(data: Any, paths: dict[str, str]) -> Any:
    def moved(keys: JsonPath, value: Any) -> Any:
        return paths.get(value, value) if _MAY_NAME_FILES.intersection(keys) else value

    return map_values(data, (), moved)
