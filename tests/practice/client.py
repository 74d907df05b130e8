"""A plain client for the practice bot that shares no code with the product's targets."""

import json
from contextlib import asynccontextmanager

import aiohttp

from simulator.practice.server import serving
from simulator.practice.settings import BotSettings


@asynccontextmanager
async def bot_client(**settings):
    instant = BotSettings(**{"latency": 0, "chunk_delay": 0, "jitter": 0, **settings})
    async with serving(instant) as url, aiohttp.ClientSession(url + "/") as session:
        yield session


def post(session, path, key="app-flow", **body):
    return session.post(path, json=body, headers={"Authorization": f"Bearer {key}"})


def chat(session, query="hello", key="app-flow", **fields):
    body = {"inputs": {}, "user": "ann", "response_mode": "streaming", "query": query, **fields}
    return post(session, "chat-messages", key, **body)


async def events(request):
    async with request as response:
        lines = (await response.read()).split(b"\n")
    return [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]


async def status_and_body(request):
    async with request as response:
        return response.status, await response.json()


async def next_event(response):
    while not (line := await response.content.readline()).startswith(b"data: "):
        assert line, "the stream ended"
    return json.loads(line[6:])


def answer(stream):
    return "".join(event.get("answer", "") for event in stream)
