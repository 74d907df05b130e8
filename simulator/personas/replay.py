"""The user side of earlier conversations, as scripted personas."""

import json
from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from simulator.errors import InputError, did_you_mean
from simulator.scenario.files.documents import json_lines
from simulator.scenario.model import MAX_PERSONAS, PersonaSpec
from simulator.scenario.validation import validate
from simulator.scenario.values import plain
from simulator.store.folder import RunFolder

_UNNAMED = "replay"
_ROLES = ("user", "assistant", "system", "developer", "tool", "function")
_INSTRUCTIONS = ("system", "developer")
_EXAMPLE = '{"messages": [{"role": "user", "content": "hello"}]}'


class _Said(NamedTuple):
    role: str
    text: str
    files: list[str]


def read_replay(path: Path, encoding: str | None = None) -> list[PersonaSpec]:
    """One persona for each conversation of a run folder or of an OpenAI-style JSONL file."""
    if path.is_file() and path.with_name("run.json").exists() and path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: is one file of a run. Give its folder: `replay: {path.parent}`.")
    entries = _from_run(path) if path.is_dir() else _from_jsonl(path, encoding)
    personas = [validate(PersonaSpec, data, where) for where, data in islice(entries, MAX_PERSONAS + 1)]
    if len(personas) > MAX_PERSONAS:
        raise InputError(
            f"{path}: holds more than the limit of {MAX_PERSONAS:,} conversations. "
            "Replay a JSONL file with fewer; `doppelsim export` writes one from a run."
        )
    if not personas:
        raise InputError(f"{path}: holds no conversation with a user message to replay. Choose another.")
    return personas


def _from_run(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    import polars as pl

    from simulator.store.attached import attached_files
    from simulator.store.run import Run

    folder = RunFolder(path)
    manifest = folder.read_manifest()
    # The tables of a run that is marked as running are those of an earlier segment, if any.
    if manifest.status == "running" or not folder.table_file("turns").exists():
        raise InputError(
            f"{path}: the run was killed or is still going, so its tables are not built. "
            f"Run `doppelsim report {path}` first."
        )
    run, first_target = Run(folder, manifest), pl.col("target") == manifest.targets[0]
    chosen = (
        run.scan("conversations")
        .filter(first_target, pl.col("fault").is_null() | (pl.col("fault") == "bot"))
        .select("conversation", "persona", "attributes")
    )
    scripts = (
        run.scan("turns")
        .filter(first_target, pl.col("attempt") == 1)
        .group_by("conversation")
        .agg(pl.col("user_message").sort_by("turn"))
    )
    rows = chosen.join(scripts, on="conversation").sort("conversation").head(MAX_PERSONAS + 1).collect()
    attached = attached_files(run, first_target)
    for number, name, attributes, script in rows.iter_rows():
        own = attached.get((number, manifest.targets[0]), ())
        if files := [file for file in own if file.direction == "sent" and not file.input]:
            script = [
                _step(text, [file.url for file in files if file.turn == turn])
                for turn, text in enumerate(script, 1)
            ]
        persona = {"name": name, "attributes": json.loads(attributes), "script": script}
        yield f"{path}, conversation {number}", persona


def _from_jsonl(path: Path, encoding: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for where, record in json_lines(path, encoding):
        if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
            raise InputError(f"{where}: has no `messages` list. Write each line like {_EXAMPLE}.")
        labels = record | record["metadata"] if isinstance(record.get("metadata"), dict) else record
        names = iter(labels["file_names"] if isinstance(labels.get("file_names"), list) else ())
        said = [
            _said(message, names, f"{where}: messages[{n}]") for n, message in enumerate(record["messages"])
        ]
        spoken = (message for message in said if message.role not in _INSTRUCTIONS)
        if script := [
            step for _, turn in groupby(spoken, attrgetter("role")) if (step := _joined(list(turn)))
        ]:
            name = labels.get("persona") or labels.get("name") or _UNNAMED
            attributes = labels.get("attributes") or _file_inputs(labels.get("file_inputs"))
            yield where, {"name": name, "attributes": attributes, "script": script}


def _step(text: str, files: list[str]) -> str | dict[str, Any]:
    return {"files": files, **({"say": text} if text.strip() else {})} if files else text


def _joined(messages: list[_Said]) -> str | dict[str, Any]:
    """Messages in a row are sent as one."""
    text = "\n".join(message.text for message in messages if message.text.strip())
    return _step(text, [file for message in messages for file in message.files])


def _file_inputs(inputs: Any) -> dict[str, Any]:
    """Exported files of inputs, as attributes: `receipt`, then `receipt_2` for the second of a list."""
    return {
        f"{name}_{place}" if place > 1 else name: file
        for name, files in (inputs.items() if isinstance(inputs, dict) else ())
        for place, file in enumerate(files if isinstance(files, list) else [files], 1)
    }


def _said(message: Any, names: Iterator[Any], where: str) -> _Said:
    """The role, and what was sent if the role is the user's. `names` are those of the files still to come."""
    role = plain(message.get("role", "")).lower() if isinstance(message, dict) else ""
    if role not in _ROLES:
        raise InputError(
            f"{where}: needs a `role` of user, assistant, system or tool.{did_you_mean(role, _ROLES)}"
        )
    if role != "user":
        return _Said(role, "", [])
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") if isinstance(part, dict) else part for part in parts if not _is_attachment(part)
    ]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f'{where}: needs `content` as text, or as parts like {{"type": "text", "text": "hi"}}.'
        )
    files = (_address(part, next(names, None)) for part in parts if _is_attachment(part))
    return _Said(role, "\n".join(map(str, texts)), list(filter(None, files)))


def _is_attachment(part: Any) -> bool:
    return isinstance(part, dict) and "text" not in part and part.get("type", "text") != "text"


def _address(part: dict[str, Any], name: Any) -> str | None:
    """The URL or the `data:` URL in a part. A provider's own file id can be sent nowhere else."""
    held = part.get(str(part["type"]), part.get("image_url", part))
    held = held if isinstance(held, dict) else {"url": held}
    address = held.get("url") or held.get("file_url") or held.get("file_data")
    if isinstance(held.get("data"), str) and (form := held.get("format")):
        address, name = f"data:audio/{form};base64,{held['data']}", name or f"audio.{form}"
    # A log is other people's text, so it never names a file on this machine.
    if not (isinstance(address, str) and address.lower().startswith(("http://", "https://", "data:"))):
        return None
    if address.startswith("data:") and (name := held.get("filename") or name):
        return address.replace(";", f";name={quote(str(name), safe='', errors='replace')};", 1)
    return address
