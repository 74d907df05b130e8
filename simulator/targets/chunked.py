"""Reads a chunked event stream straight off the connection.

aiohttp wakes a task for every chunk, which costs more than all the rest of a turn and delays its timing.
`ChunkedReader` lets aiohttp see the response's head and its last, empty chunk, and keeps what lies between.
For any other kind of response it does nothing, and aiohttp reads as usual.
"""

import asyncio
import re
from collections.abc import Callable
from typing import cast

_LONGEST_HEAD, _LONGEST_SIZE_LINE = 2**16, 2**10
_LAST_CHUNK = re.compile(rb"0+[ \t]*[;\r]")
_PLAIN_EVENT_STREAM = re.compile(
    rb"HTTP/1\.1 200\b"
    rb"(?=.*\r\ntransfer-encoding: *chunked\r\n)(?=.*\r\ncontent-type: *text/event-stream)"
    rb"(?!.*\r\ncontent-encoding:)",
    re.IGNORECASE | re.DOTALL,
)


class ChunkedReader(asyncio.Protocol):
    """Put it on a connection before the request is written. It takes itself off when the response ends."""

    def __init__(self, transport: asyncio.Transport, on_data: Callable[[bytes], None]) -> None:
        self._transport, self._on_data = transport, on_data
        self._aiohttp = cast(asyncio.Protocol, transport.get_protocol())
        self._in_body = False
        # The start of the head or of a chunk's size line, until its end arrives.
        self._unfinished = b""
        # Bytes still to come of the current chunk, with the CRLF that closes it.
        self._remaining = 0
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
        if pieces:
            self._on_data(b"".join(pieces))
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

    def hang_up(self) -> None:
        """Once the response has ended, the connection may carry another request, and is left alone."""
        if self._transport.get_protocol() is self:
            self._transport.close()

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


def _size_with_extension(line: bytes) -> int:
    """0 for anything but a size followed by `;`."""
    match = re.match(rb"([0-9a-fA-F]+)[ \t]*;", line)
    return int(match[1], 16) if match else 0
