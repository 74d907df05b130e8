"""A request body that holds files. Requests share the files' bytes, and copy only a piece at a time."""

import asyncio
from collections.abc import Sequence

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from simulator.core import clock
from simulator.protocols.reply import Reply, milliseconds

_PIECE = 2**16


class LargeBody(aiohttp.Payload):
    """The reply's clock starts when the last byte has left, so that sending is no part of its timings."""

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
        for part in (memoryview(part) for part in self._parts):
            for start in range(0, len(part), _PIECE):
                if start:
                    # A fast socket takes megabytes without a wait, which would delay other replies' timing.
                    await asyncio.sleep(0)
                await writer.write(part[start : start + _PIECE])
        # A server may refuse a body before it has all of it.
        if self._reply.http_status is None:
            self._reply.sent_at = clock.now()
            self.sending_ms = milliseconds(self._reply.sent_at - began)
