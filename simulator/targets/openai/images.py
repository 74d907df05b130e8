"""Images as OpenAI's content parts. Each is turned into base64 once, and every request shares that."""

import base64
import secrets
from collections.abc import Sequence
from typing import Any

import msgspec

from simulator.protocols import Attachment, Reply
from simulator.targets.base import encode_json
from simulator.targets.wire.large_body import LargeBody


class _Inline:
    """Stands in a message for an image's `data:` URL, until the body is written."""

    def __init__(self, file: Attachment) -> None:
        self.data_url = f"data:{file.media_type};base64,".encode() + base64.b64encode(file.data or b"")


class Images:
    def __init__(self) -> None:
        self._inline: dict[str, _Inline] = {}
        # No message holds it by chance.
        self._placeholder = secrets.token_hex(16)

    def content(self, text: str, files: Sequence[Attachment]) -> list[dict[str, Any]]:
        images = ({"type": "image_url", "image_url": {"url": self._address(file)}} for file in files)
        return [*([{"type": "text", "text": text}] if text else []), *images]

    def body(self, fields: dict[str, Any], reply: Reply) -> bytes | LargeBody:
        if not self._inline:
            return encode_json(fields)
        found: list[bytes] = []

        def placeholder(image: _Inline) -> str:
            found.append(image.data_url)
            return self._placeholder

        text = msgspec.json.encode(fields, enc_hook=placeholder)
        if not found:
            return text
        *texts, last = text.split(self._placeholder.encode())
        pairs = zip(texts, found, strict=True)
        return LargeBody([*(part for pair in pairs for part in pair), last], "application/json", reply)

    def _address(self, file: Attachment) -> str | _Inline:
        if not file.url and file.location not in self._inline:
            self._inline[file.location] = _Inline(file)
        return file.url or self._inline[file.location]
