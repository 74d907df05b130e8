"""Server-sent events from bytes that may be split anywhere, and the JSON inside them."""

import json
from typing import Any, TypeVar

import msgspec

from simulator.errors import BotError
from simulator.protocols.reply import MAX_BYTES, too_large

Shape = TypeVar("Shape")
_CARRIAGE_RETURN = ord("\r")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class FrameSplitter:
    """Splits bytes, not text: raw U+2028 and U+0085 inside a frame are no line breaks."""

    __slots__ = ("_unfinished",)

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The frames that `data` completes."""
        if _CARRIAGE_RETURN in data:
            data = data.replace(b"\r", b"")
        if unfinished := self._unfinished:
            # Searching only the new bytes keeps a huge frame linear.
            searched = len(unfinished) - 1
            unfinished += data
            end = unfinished.find(b"\n\n", searched)
            if (len(unfinished) if end < 0 else end) > MAX_BYTES:
                raise too_large("frame")
            if end < 0:
                return []
            data = bytes(unfinished)
            unfinished.clear()
        frames = data.split(b"\n\n")
        if rest := frames.pop():
            unfinished += rest
        return frames

    def last(self) -> list[bytes]:
        """A closing frame that lacks its blank line."""
        return [bytes(self._unfinished)] if self._unfinished else []


def field_of(frame: bytes, name: bytes = b"data") -> bytes:
    """One field of a frame, its lines joined; empty for a ping or a comment."""
    prefix = name + b":"
    lines = frame.removeprefix(_BYTE_ORDER_MARK).split(b"\n")
    return b"\n".join(line[len(prefix) :] for line in lines if line.startswith(prefix)).strip()


def decode(data: bytes, shape: type[Shape]) -> Shape:
    """Only the fields of `shape` are built. Anything that is not such JSON is an `invalid_response`."""
    try:
        try:
            return msgspec.json.decode(data, type=shape, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Servers also write NaN, and halves of a surrogate pair, which only the slower parser takes.
            return msgspec.convert(json.loads(data, parse_constant=lambda _: None), shape, strict=False)
    except (ValueError, RecursionError):
        raise BotError(f"Not the JSON expected: {excerpt(data)}", "invalid_response") from None


def excerpt(data: bytes) -> str:
    # Longer than a stored detail, so that keys are masked before the visible cut is made.
    return data[:4096].decode(errors="replace") or "(nothing)"


def error_text(error: Any) -> str:
    """The code and message of an error object, as Dify or OpenAI writes it."""
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    if isinstance(error, dict) and error.get("message"):
        code = error.get("code") or error.get("type")
        return f"{code}: {error['message']}" if code else str(error["message"])
    return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
