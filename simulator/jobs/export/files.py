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


def content_part(file: Attached) -> dict[str, Any]:
    if file.type == "image":
        return {"type": "image_url", "image_url": {"url": file_address(file)}}
    return {
        "type": "file",
        "file": {"filename": file.name, "file_data" if file.copy else "file_url": file_address(file)},
    }


def markdown_link(file: Attached) -> str:
    return f"{'!' * (file.type == 'image')}[{file.name}]({file.url})"


def file_address(file: Attached, *, named: bool = False) -> str:
    if not file.copy:
        return file.url
    name = f";name={quote(file.name, safe='')}" * named
    return f"data:{Attachment(file.name).media_type}{name};base64,{base64.b64encode(file.read()).decode()}"
