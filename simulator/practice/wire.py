"""Writing responses, whole or as server-sent events, and the faults that break them on the wire."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from aiohttp import web

PING = b"event: ping\n\n"
PING_INTERVAL = 10.0
WIRE_FAULTS = ("connection_error", "invalid_response")


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


def blocking_response(request: web.Request, body: object, fault: str | None) -> web.Response:
    if fault == "invalid_response":
        return web.Response(text="<html><h1>Back soon</h1></html>", content_type="text/html")
    if fault == "connection_error":
        _hang_up(request)
    return json_response(body)


class EventStream:
    """Like Dify, it sends the headers only with the first frame."""

    def __init__(self, request: web.Request) -> None:
        self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        self._request = request

    async def write(self, frame: bytes) -> None:
        if not self.response.prepared:
            await self.response.prepare(self._request)
        await self.response.write(frame)

    async def send(self, event: object) -> None:
        await self.write(b"data: %b\n\n" % msgspec.json.encode(event))

    async def break_off(self, fault: str | None) -> None:
        """End with one of WIRE_FAULTS."""
        if fault == "connection_error":
            _hang_up(self._request)
        else:
            await self.write(b'data: {"event":"mess\n\n')


@asynccontextmanager
async def event_stream(request: web.Request, ping: bytes = PING) -> AsyncIterator[EventStream]:
    """A stream that pings for as long as it is open, and ignores a client's disconnect."""
    stream = EventStream(request)

    async def keep_alive() -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(PING_INTERVAL)
                await stream.write(ping)

    pinger = asyncio.create_task(keep_alive())
    try:
        with suppress(ConnectionError):
            yield stream
    finally:
        pinger.cancel()


def _hang_up(request: web.Request) -> None:
    if request.transport is not None:
        request.transport.close()
