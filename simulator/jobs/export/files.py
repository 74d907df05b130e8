"""How each format holds attachments: inside it, or as copies in a folder beside it."""

import base64
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from simulator.core.attachment import COPIES, Attachment
from simulator.store.attached import Attached
from simulator.store.dialogues import Dialogue
from simulator.store.files import cannot_write, write_atomically


def with_copies_beside(dialogues: Iterable[Dialogue], out: Path) -> Iterator[Dialogue]:
    """Copies each file once into NAME_files, and makes its `url` the path from the export to the copy."""
    copied = set()

    def beside(file: Attached) -> Attached:
        if not file.copy:
            return file
        path = f"{out.stem}_files{file.url.removeprefix(COPIES)}"
        if path not in copied:
            copy = out.parent / path
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise cannot_write(copy, error) from None
            write_atomically(copy, file.read())
            copied.add(path)
        return file._replace(url=path)

    for dialogue in dialogues:
        yield dialogue._replace(files=list(map(beside, dialogue.files))) if dialogue.files else dialogue


def openai_record(dialogue: Dialogue) -> dict[str, Any]:
    """A sent file is a content part. OpenAI has none for a reply's file, so that becomes a link."""
    messages: list[dict[str, Any]] = []
    names = []
    for turn, user, bot in dialogue.exchanges:
        sent = [file for file in dialogue.files_of(turn, "sent") if not file.input]
        names += [file.name for file in sent]
        parts = [*([{"type": "text", "text": user}] if user else []), *map(_part, sent)]
        links = [_link(file) for file in dialogue.files_of(turn, "received") if file.url not in bot]
        messages += [
            {"role": "user", "content": parts if sent else user},
            {"role": "assistant", "content": "\n".join(filter(None, [bot, *links]))},
        ]
    inputs: dict[str, list[str]] = {}
    for file in dialogue.files:
        if file.input:
            inputs.setdefault(file.input, []).append(_address(file, named=True))
    # An image part has no place for a name, nor a message for an input.
    metadata = {key: value for key, value in (("file_names", names), ("file_inputs", inputs)) if value}
    return {"messages": messages, **({"metadata": metadata} if metadata else {})}


def sharegpt_record(dialogue: Dialogue) -> dict[str, Any]:
    messages = []
    for turn, user, bot in dialogue.exchanges:
        for side, text, direction in (("human", user, "sent"), ("gpt", bot, "received")):
            files = [file.url for file in dialogue.files_of(turn, direction)]
            messages.append({"from": side, "value": text, **({"files": files} if files else {})})
    return {"conversations": messages}


def _part(file: Attached) -> dict[str, Any]:
    if file.type == "image":
        return {"type": "image_url", "image_url": {"url": _address(file)}}
    return {
        "type": "file",
        "file": {"filename": file.name, "file_data" if file.copy else "file_url": _address(file)},
    }


def _link(file: Attached) -> str:
    return f"{'!' * (file.type == 'image')}[{file.name}]({file.url})"


def _address(file: Attached, *, named: bool = False) -> str:
    if not file.copy:
        return file.url
    name = f";name={quote(file.name, safe='')}" * named
    return f"data:{Attachment(file.name).media_type}{name};base64,{base64.b64encode(file.read()).decode()}"
