"""A Dify that a test scripts, and that remembers what it saw."""

import asyncio
import json
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.servers import serve

KEY = "app-k3y0123456789abcdefSECRET"
CLOSING = "ほなまたな！"
USAGE = {
    "prompt_tokens": 40,
    "completion_tokens": 20,
    "total_tokens": 60,
    "total_price": "0.001",
    "currency": "USD",
}


def frame(event, **fields):
    return f"data: {json.dumps({'event': event, **fields})}\n\n".encode()


async def open_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
    await response.prepare(request)
    return response


def streaming(*steps):
    """A handler that writes each bytes step, and sleeps for each number."""

    async def handler(request):
        response = await open_stream(request)
        for step in steps:
            await (response.write(step) if isinstance(step, bytes) else asyncio.sleep(step))
        return response

    return handler


class FakeDify:
    """Echoes each message, and closes the conversation in reply number `turns`."""

    def __init__(self, turns=3, delay=0.0, interfere=None, parameters=None, info=None, usage=USAGE):
        self.turns, self.delay, self.usage = turns, delay, usage
        # Called with the request and its body; a response that it returns is sent instead.
        self.interfere = interfere
        self.parameters = parameters or {"opening_statement": "", "user_input_form": []}
        self.info = info or {"name": "fake", "mode": "chat"}
        self.bodies, self.times, self.stops = [], [], []
        self.by_user = defaultdict(list)
        self.active = self.peak_active = self.peak_live = 0
        self.live = set()

    @asynccontextmanager
    async def running(self, **options):
        async with serve(self.handle, **options) as self.url:
            yield self

    def scenario(self, load=None, target=None, **keys):
        return {
            "target": {"url": self.url, "api_key": KEY, **(target or {})},
            "personas": [{"name": "scripted", "script": [f"line {number}" for number in range(20)]}],
            "stop": {"phrases": [CLOSING]},
            "load": {"think_time": 0, **(load or {})},
            **keys,
        }

    async def handle(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            said = f"Access token is invalid: {request.headers.get('Authorization')}"
            return web.json_response({"code": "unauthorized", "message": said}, status=401)
        if request.path in ("/v1/info", "/v1/parameters"):
            return web.json_response(self.info if request.path == "/v1/info" else self.parameters)
        if request.path.endswith("/stop"):
            self.stops.append((request.path, await request.json()))
            return web.json_response({"result": "success"})
        if request.path != "/v1/chat-messages":
            return web.Response(status=404, text="<title>404 Not Found</title>", content_type="text/html")
        body = await request.json()
        self.bodies.append(body)
        self.times.append(time.monotonic())
        self.live.add(body["user"])
        self.active += 1
        self.peak_active, self.peak_live = (
            max(self.peak_active, self.active),
            max(self.peak_live, len(self.live)),
        )
        try:
            if self.interfere and (response := await self.interfere(request, body)) is not None:
                return response
            return await self._answer(request, body)
        finally:
            self.active -= 1

    async def _answer(self, request, body):
        said = self.by_user[body["user"]]
        said.append(body["query"])
        await asyncio.sleep(self.delay)
        text = f"{len(said)}: {body['query']}"
        if len(said) >= self.turns:
            text += CLOSING
            self.live.discard(body["user"])
        ids = {"conversation_id": body.get("conversation_id") or str(uuid.uuid4()), "message_id": "m"}
        if body["response_mode"] == "blocking":
            return web.json_response(
                {"event": "message", "answer": text, "metadata": {"usage": self.usage}, **ids}
            )
        pieces = [frame("message", answer=piece, **ids) for piece in (text[:-3], text[-3:])]
        return await streaming(
            b"".join([*pieces, frame("message_end", metadata={"usage": self.usage}, **ids)])
        )(request)


class GatedDify(FakeDify):
    """Answers `allowed` requests and holds the rest, so that a test knows how far a run is."""

    def __init__(self, allowed):
        super().__init__(interfere=self._gate)
        self.allowed, self.held = allowed, 0

    async def _gate(self, request, body):
        if len(self.bodies) > self.allowed:
            self.held += 1
            try:
                await asyncio.sleep(600)
            finally:
                self.held -= 1

    def finished_users(self):
        return {user for user, said in self.by_user.items() if len(said) == self.turns}

    def allow(self, more=10**6):
        self.allowed = len(self.bodies) + more
