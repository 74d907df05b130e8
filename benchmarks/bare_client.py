"""The baseline: aiohttp and msgspec on uvloop. It joins each reply and keeps only its first-token time.

A chatflow's node events are parsed too. Where a model plays the people, it is asked for each message.
Arguments: the URL, the workload as JSON, the file to write the percentiles to, and `openai` to ask the model
through that package.
"""

import asyncio
import json
import ssl
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import uvloop

from benchmarks.workload import API_KEY, CA_FILE, PERSONA, Workload, chat_request, model_url, percentiles_ms

AskModel = Callable[[bytes], Awaitable[bytes]]


class Node(msgspec.Struct):
    node_id: str = ""
    node_type: str = ""
    title: str = ""
    status: str = ""
    elapsed_time: float = 0.0


class Event(msgspec.Struct):
    event: str
    answer: str = ""
    conversation_id: str = ""
    data: Node | None = None


class TimedBody(aiohttp.BytesPayload):
    """The clock starts as the request is written, as doppelsim's does."""

    async def write_with_length(self, writer: Any, content_length: int | None) -> None:
        self.sent = time.perf_counter()
        await super().write_with_length(writer, content_length)


decode = msgspec.json.Decoder(Event).decode
first_token_times: list[float] = []


async def take_turn(session: aiohttp.ClientSession, url: str, body: TimedBody) -> tuple[str, str]:
    pieces: list[str] = []
    partial = b""
    async with session.post(url, data=body) as response:
        async for data in response.content.iter_any():
            *lines, partial = (partial + data).split(b"\n")
            for line in lines:
                if line.startswith(b"data: "):
                    event = decode(line[6:])
                    if event.answer:
                        if not pieces:
                            first_token_times.append(time.perf_counter() - body.sent)
                        pieces.append(event.answer)
    return "".join(pieces), event.conversation_id


def through_aiohttp(session: aiohttp.ClientSession, url: str) -> AskModel:
    async def ask(request: bytes) -> bytes:
        async with session.post(f"{url}/chat/completions", data=request) as response:
            return await response.read()

    return ask


def through_openai(url: str, tls: ssl.SSLContext) -> AskModel:
    """The package's cheapest way: its aiohttp transport, and no models for the request or the answer."""
    import openai

    http_client = openai.DefaultAioHttpClient(verify=tls)
    client = openai.AsyncOpenAI(
        base_url=url, api_key=API_KEY, max_retries=0, timeout=None, http_client=http_client
    )
    return lambda request: client.post("/chat/completions", content=request, cast_to=bytes)


async def run(url: str, workload: Workload, folder: Path, use_openai: bool) -> None:
    conversations, script = iter(range(workload.conversations)), workload.script
    tls = ssl.create_default_context(cafile=folder / CA_FILE) if workload.tls else None
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls or True),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"},
    )
    ask = (
        through_openai(model_url(url), tls)
        if use_openai and tls
        else through_aiohttp(session, model_url(url))
    )
    started = time.perf_counter()

    async def user() -> None:
        for number in conversations:
            conversation_id, answer = "", "Hello."
            history = [{"role": "system", "content": PERSONA}] if workload.played else []
            for query in script:
                due = time.perf_counter() + (workload.think if conversation_id else 0)
                if workload.played:
                    history.append({"role": "user", "content": answer})
                    completion = await ask(msgspec.json.encode({"model": "benchmark", "messages": history}))
                    history.append(msgspec.json.decode(completion)["choices"][0]["message"])
                    query = msgspec.json.decode(history[-1]["content"])["message"]
                if (wait := due - time.perf_counter()) > 0:
                    await asyncio.sleep(wait)
                body = TimedBody(msgspec.json.encode(chat_request(query, f"user-{number}", conversation_id)))
                answer, conversation_id = await take_turn(session, f"{url}/chat-messages", body)

    async with session, asyncio.TaskGroup() as users:
        for index in range(workload.concurrency):
            # One at a time: a burst of task creation would delay the first users and start them together.
            if (wait := started + workload.start_offset(index) - time.perf_counter()) > 0:
                await asyncio.sleep(wait)
            users.create_task(user())


if __name__ == "__main__":
    result = Path(sys.argv[3])
    uvloop.run(run(sys.argv[1], Workload.from_json(sys.argv[2]), result.parent, "openai" in sys.argv[4:]))
    result.write_text(json.dumps(percentiles_ms(first_token_times)))
