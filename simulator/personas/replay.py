"""The user side of earlier conversations, as scripted personas."""

import json
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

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
    for number, name, attributes, script in rows.iter_rows():
        persona = {"name": name, "attributes": json.loads(attributes), "script": script}
        yield f"{path}, conversation {number}", persona


def _from_jsonl(path: Path, encoding: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for where, record in json_lines(path, encoding):
        if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
            raise InputError(f"{where}: has no `messages` list. Write each line like {_EXAMPLE}.")
        said = [_said(message, f"{where}: messages[{n}]") for n, message in enumerate(record["messages"])]
        turns = groupby(((role, text) for role, text in said if role not in _INSTRUCTIONS), lambda m: m[0])
        joined = ("\n".join(text for _, text in turn if text.strip()) for _, turn in turns)
        if script := [text for text in joined if text]:
            labels = record | record["metadata"] if isinstance(record.get("metadata"), dict) else record
            name = labels.get("persona") or labels.get("name") or _UNNAMED
            yield where, {"name": name, "attributes": labels.get("attributes") or {}, "script": script}


def _said(message: Any, where: str) -> tuple[str, str]:
    """The role, and the text if the role is the user's."""
    role = plain(message.get("role", "")).lower() if isinstance(message, dict) else ""
    if role not in _ROLES:
        raise InputError(
            f"{where}: needs a `role` of user, assistant, system or tool.{did_you_mean(role, _ROLES)}"
        )
    if role != "user":
        return role, ""
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") if isinstance(part, dict) else part for part in parts if not _is_attachment(part)
    ]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f'{where}: needs `content` as text, or as parts like {{"type": "text", "text": "hi"}}.'
        )
    return role, "\n".join(map(str, texts))


def _is_attachment(part: Any) -> bool:
    return isinstance(part, dict) and "text" not in part and part.get("type", "text") != "text"
