"""Server-sent events or JSON lines from bytes that may be split anywhere, and the JSON inside them."""

import re
from io import BytesIO
from typing import TypeVar

from simulator.core.language import english
from simulator.core.text.json_bodies import decode_leniently
from simulator.errors import BotError
from simulator.protocols.reply import MAX_BYTES, too_large

Shape = TypeVar("Shape")
# A shorter read has too few frames for `_one_line_frames` to save time.
_LONG_READ = 2000
_CARRIAGE_RETURN = ord("\r")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_START = rb"(?:\xef\xbb\xbf)?[\s\x1e]*+"
_EVENT_STREAM = re.compile(_START + rb"(?:data|event|id|retry)?:")
_JSON_LINE = re.compile(_START + rb'[{\["][^\r\n]*[}\]"] ?[\r\n]')
_TWO_JSON_LINES = re.compile(_JSON_LINE.pattern + rb'[\s\x1e]*+[{\["]')
_LINES_TYPE = re.compile(r"nd-?json|jsonl|json-?(?:lines|seq|stream)|stream\+json", re.IGNORECASE)


class FrameSplitter:
    """Splits bytes, not text: raw U+2028 and U+0085 inside a frame are no line breaks."""

    __slots__ = ("_after_return", "_unfinished")

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._after_return = False

    def feed(self, data: bytes) -> list[bytes]:
        """The frames that `data` completes."""
        if _CARRIAGE_RETURN in data or self._after_return:
            data = self._with_line_feeds(data)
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
        if len(data) > _LONG_READ and (frames := _one_line_frames(data)):
            return frames
        frames = data.split(b"\n\n")
        if rest := frames.pop():
            unfinished += rest
        return frames

    def last(self) -> list[bytes]:
        """A closing frame that lacks its blank line."""
        return [bytes(self._unfinished)] if self._unfinished else []

    def _with_line_feeds(self, data: bytes) -> bytes:
        """A line ends with CRLF, LF or CR, and a CRLF may be cut in two."""
        rest = data.removeprefix(b"\n") if self._after_return else data
        if data:
            self._after_return = data.endswith(b"\r")
        return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _one_line_frames(data: bytes) -> list[bytes]:
    """The frames, if all are whole and of one line. `readlines` searches seven times as fast as `split`."""
    lines = BytesIO(data).readlines()
    if 2 * lines[1::2].count(b"\n") != len(lines):
        return []
    return [line[:-1] for line in lines[::2]]


class LineSplitter(FrameSplitter):
    """Makes a frame of each line of NDJSON, so that readers need know only one form."""

    __slots__ = ()

    def feed(self, data: bytes) -> list[bytes]:
        return _as_frames(super().feed(data.replace(b"\r", b"\n").replace(b"\n", b"\n\n")))

    def last(self) -> list[bytes]:
        return _as_frames(super().last())


def _as_frames(lines: list[bytes]) -> list[bytes]:
    bare = (line.removeprefix(_BYTE_ORDER_MARK).strip(b"\x1e \t") for line in lines)
    return [line if _EVENT_STREAM.match(line) else b"data:" + line for line in bare if line]


def splitter_for(content_type: str, start: bytes | bytearray) -> FrameSplitter | None:
    """For a response that does not call itself an event stream. None while it looks like one document."""
    if _EVENT_STREAM.match(start):
        return FrameSplitter()
    labelled = _LINES_TYPE.search(content_type) and _JSON_LINE.match(start)
    return LineSplitter() if labelled or _TWO_JSON_LINES.match(start) else None


def text_of(frame: bytes) -> str:
    """The data of a frame as plain text, in which every space counts but the one after the colon."""
    lines = frame.removeprefix(_BYTE_ORDER_MARK).split(b"\n")
    data = (line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:") or line == b"data")
    return b"\n".join(data).decode(errors="replace")


def field_of(frame: bytes, name: bytes = b"data") -> bytes:
    """One field of a frame, its lines joined; empty for a ping or a comment."""
    prefix = name + b":"
    lines = frame.removeprefix(_BYTE_ORDER_MARK).split(b"\n")
    return b"\n".join(line[len(prefix) :] for line in lines if line.startswith(prefix)).strip()


def decode(data: bytes, shape: type[Shape]) -> Shape:
    """Only the fields of `shape` are built. Anything that is not such JSON is an `invalid_response`."""
    try:
        return decode_leniently(data, shape)
    except ValueError:
        raise BotError(
            english("Not the JSON expected: {data}", data=excerpt(data)), "invalid_response"
        ) from None


def excerpt(data: bytes) -> str:
    # Longer than a stored detail, so that keys are masked before the visible cut is made.
    return data[:4096].decode(errors="replace") or "(nothing)"
