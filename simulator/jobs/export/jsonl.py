"""The `openai` and `sharegpt` formats: one line for each conversation."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.language import tr
from simulator.jobs.export.files import content_part, file_address, markdown_link
from simulator.jobs.export.layout import Layout
from simulator.scenario.files.text import MAX_FILE_BYTES, MIB
from simulator.store.dialogues import Dialogue

Record = dict[str, Any]


def write_openai(dialogues: Iterable[Dialogue], path: Path, layout: Layout) -> list[str]:
    size = _write(dialogues, path, layout, _openai_record)
    if layout.with_files and size > MAX_FILE_BYTES:
        mib = size // MIB
        return [
            tr(
                "With its attachments the file has {mib:,} MiB, too much for `replay`. Replay the run.",
                mib=mib,
            )
        ]
    return []


def write_sharegpt(dialogues: Iterable[Dialogue], path: Path, layout: Layout) -> list[str]:
    _write(dialogues, path, layout, _sharegpt_record)
    return []


def _write(
    dialogues: Iterable[Dialogue], path: Path, layout: Layout, record_of: Callable[[Dialogue], Record]
) -> int:
    with path.open("wb") as file:
        for dialogue in dialogues:
            record = record_of(dialogue)
            metadata = record.pop("metadata", {})
            if layout.with_attributes:
                metadata |= {"persona": dialogue.persona, "attributes": msgspec.Raw(dialogue.attributes)}
            if failure := dialogue.failure:
                metadata |= {"error": failure.error, "detail": failure.detail}
            file.write(msgspec.json.encode(record | {"metadata": metadata} if metadata else record) + b"\n")
        return file.tell()


def _turns(dialogue: Dialogue) -> Iterator[tuple[int, str, str, Record]]:
    """Each turn's number, both texts, and further keys for the reply.

    OpenAI refuses a conversation without an assistant's message, so the error takes the place of a missing
    reply. Its weight of 0 keeps it out of training.
    """
    yield from ((*exchange, {}) for exchange in dialogue.exchanges)
    if failure := dialogue.failure:
        yield failure.turn, failure.user_message, f"[{failure.error_text}]", {"weight": 0}


def _openai_record(dialogue: Dialogue) -> Record:
    """A sent file is a content part. OpenAI has none for a reply's file, so that becomes a link."""
    messages: list[Record] = []
    names = []
    for turn, user, bot, keys in _turns(dialogue):
        sent = [file for file in dialogue.files_of(turn, "sent") if not file.input]
        names += [file.name for file in sent]
        parts = [*([{"type": "text", "text": user}] if user else []), *map(content_part, sent)]
        links = [markdown_link(file) for file in dialogue.files_of(turn, "received") if file.url not in bot]
        messages += [
            {"role": "user", "content": parts if sent else user},
            {"role": "assistant", "content": "\n".join(filter(None, [bot, *links])), **keys},
        ]
    inputs: dict[str, list[str]] = {}
    for file in dialogue.files:
        if file.input:
            inputs.setdefault(file.input, []).append(file_address(file, named=True))
    # An image part has no place for a name, nor a message for an input.
    metadata = {key: value for key, value in (("file_names", names), ("file_inputs", inputs)) if value}
    return {"messages": messages, "metadata": metadata}


def _sharegpt_record(dialogue: Dialogue) -> Record:
    messages = []
    for turn, user, bot, keys in _turns(dialogue):
        for side, text, direction, more in (("human", user, "sent", {}), ("gpt", bot, "received", keys)):
            files = [file.url for file in dialogue.files_of(turn, direction)]
            messages.append({"from": side, "value": text, **({"files": files} if files else {}), **more})
    return {"conversations": messages}
