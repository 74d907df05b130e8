"""A request body that holds files. Requests share the files' bytes, and copy only a piece at a time."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from simulator.core.timing import clock
from simulator.protocols.reply import Reply, milliseconds

_PIECE = 2**16


class LargeBody(aiohttp.Payload):
    """The reply's clock starts as the last part leaves, so that sending is no part of its timings."""

    _autoclose = True
    sending_ms: float | None = None

    def __init__(self, parts: Sequence[bytes], content_type: str, reply: Reply) -> None:
        super().__init__(parts, content_type=content_type)
        self._size = sum(map(len, parts))
        self._parts, self._reply = parts, reply

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._parts).decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        began = clock.now()
        _limit_unsent(writer)
        *parts, last = self._parts
        for part in parts:
            for start in range(0, len(part), _PIECE):
                await writer.write(memoryview(part)[start : start + _PIECE])
                # A fast socket takes megabytes without a wait, which would delay other replies' timing.
                await asyncio.sleep(0)
        await writer.drain()
        # A server may refuse a body before it has all of it.
        if self._reply.http_status is None:
            self._reply.sent_at = clock.now()
            self.sending_ms = milliseconds(self._reply.sent_at - began)
        await writer.write(last)


def _limit_unsent(writer: AbstractStreamWriter) -> None:
    """Else the system takes megabytes at once, and their time on a slow line would count as the bot's."""
    transport = getattr(writer, "transport", None)
    if hasattr(socket, "TCP_NOTSENT_LOWAT") and transport and (sock := transport.get_extra_info("socket")):
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _PIECE)
