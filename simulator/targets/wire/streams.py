"""The two ways to read a stream. `stream_reader_class` picks one.

aiohttp wakes a task for every chunk, which costs more than all the rest of a turn and delays its timing. So
`ChunkedReader` takes a chunked event stream straight off the connection: aiohttp sees only its head and its
last, empty chunk. Any other response is read as `StreamReader` does.
"""

import asyncio
import re
from collections.abc import Callable
from typing import cast

import aiohttp

from simulator.core.net import aiohttp_internals

_LONGEST_HEAD, _LONGEST_SIZE_LINE = 2**16, 2**10
_LAST_CHUNK = re.compile(rb"0+[ \t]*[;\r]")
_END = b"0\r\n\r\n"
_PLAIN_EVENT_STREAM = re.compile(
    rb"HTTP/1\.1 200\b"
    rb"(?=.*\r\ntransfer-encoding: *chunked\r\n)(?=.*\r\ncontent-type: *text/event-stream)"
    rb"(?!.*\r\ncontent-encoding:)",
    re.IGNORECASE | re.DOTALL,
)


# Takes bytes as they arrive, and returns whether it wants more.
OnData = Callable[[bytes], bool]


class StreamReader:
    """Passes one response's bytes to `on_data`, through aiohttp's public interface."""

    # True from before `on_data` gets the last bytes, where that is known.
    has_ended = False

    def __init__(self, transport: asyncio.Transport, on_data: OnData) -> None:
        """Make it before the request is written."""
        self._transport, self._on_data = transport, on_data

    async def read(self, content: aiohttp.StreamReader) -> None:
        """Returns when the stream has ended, or no more is wanted."""
        while (data := await content.readany()) and self._on_data(data):
            pass


class ChunkedReader(StreamReader, asyncio.Protocol):
    """It stands in for aiohttp's protocol until the response ends. `read` then only waits for that end."""

    _in_body = False
    # The start of the head or of a chunk's size line, until its end arrives.
    _unfinished = b""
    # Bytes still to come of the current chunk, with the CRLF that closes it.
    _remaining = 0

    def __init__(self, transport: asyncio.Transport, on_data: OnData) -> None:
        super().__init__(transport, on_data)
        self._aiohttp = cast(asyncio.Protocol, transport.get_protocol())
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        if self._unfinished:
            data, self._unfinished = self._unfinished + data, b""
        if not self._in_body:
            return self._read_head(data)
        position, length = self._remaining, len(data)
        pieces = [data[: position - 2]] if position > 2 else []
        while position < length:
            start = data.find(b"\n", position) + 1
            try:
                size = int(data[position:start], 16)
            except ValueError:
                size = _size_with_extension(data[position:start])
            if size <= 0:
                break
            position = start + size + 2
            pieces.append(data[start : position - 2])
        self.has_ended = length - position == len(_END) and data.endswith(_END)
        if pieces and not self._on_data(b"".join(pieces)):
            return self._transport.close()
        if position >= length:
            self._remaining = position - length
        elif not start and length - position < _LONGEST_SIZE_LINE:
            self._remaining, self._unfinished = 0, data[position:]
        elif _LAST_CHUNK.match(data, position):
            self._hand_back(data[position:])
        else:
            self._transport.close()
        return None

    def _read_head(self, data: bytes) -> None:
        head, blank_line, body = data.partition(b"\r\n\r\n")
        if (
            not blank_line
            and len(data) < _LONGEST_HEAD
            and b"HTTP/".startswith(data[:5])
            and b"\n\n" not in data
        ):
            self._unfinished = data
        elif blank_line and _PLAIN_EVENT_STREAM.match(head + blank_line):
            self._in_body = True
            self._aiohttp.data_received(head + blank_line)
            self.data_received(body)
        else:
            self._hand_back(data)

    def _hand_back(self, data: bytes) -> None:
        self._transport.set_protocol(self._aiohttp)
        self._aiohttp.data_received(data)

    def eof_received(self) -> bool | None:
        return self._aiohttp.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._aiohttp.connection_lost(exc)

    def pause_writing(self) -> None:
        self._aiohttp.pause_writing()

    def resume_writing(self) -> None:
        self._aiohttp.resume_writing()


def stream_reader_class() -> type[StreamReader]:
    return ChunkedReader if aiohttp_internals.internals_are_known() else StreamReader


def _size_with_extension(line: bytes) -> int:
    """0 for anything but a size followed by `;`."""
    match = re.match(rb"([0-9a-fA-F]+)[ \t]*;", line)
    return int(match[1], 16) if match else 0
