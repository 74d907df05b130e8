"""The baseline: aiohttp and msgspec on uvloop. It joins each reply and keeps only its first-token time.

Arguments: the URL, the workload as JSON, and the file to write the percentiles to.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp
import msgspec
import uvloop

from benchmarks.workload import API_KEY, Workload, chat_request, percentiles_ms


class Event(msgspec.Struct):
    event: str
    answer: str = ""
    conversation_id: str = ""


decode = msgspec.json.Decoder(Event).decode
first_token_times: list[float] = []


async def take_turn(session: aiohttp.ClientSession, url: str, body: bytes) -> tuple[str, str]:
    pieces: list[str] = []
    partial = b""
    sent = time.perf_counter()
    async with session.post(url, data=body) as response:
        async for data in response.content.iter_any():
            *lines, partial = (partial + data).split(b"\n")
            for line in lines:
                if line.startswith(b"data: "):
                    event = decode(line[6:])
                    if event.answer:
                        if not pieces:
                            first_token_times.append(time.perf_counter() - sent)
                        pieces.append(event.answer)
    return "".join(pieces), event.conversation_id


async def run(url: str, workload: Workload) -> None:
    conversations, script = iter(range(workload.conversations)), workload.script
    started = time.perf_counter()

    async def user() -> None:
        for number in conversations:
            conversation_id = ""
            for query in script:
                if conversation_id and workload.think:
                    await asyncio.sleep(workload.think)
                body = msgspec.json.encode(chat_request(query, f"user-{number}", conversation_id))
                _, conversation_id = await take_turn(session, f"{url}/chat-messages", body)

    async with (
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"},
        ) as session,
        asyncio.TaskGroup() as users,
    ):
        for index in range(workload.concurrency):
            # One at a time: a burst of task creation would delay the first users and start them together.
            if (wait := started + workload.start_offset(index) - time.perf_counter()) > 0:
                await asyncio.sleep(wait)
            users.create_task(user())


if __name__ == "__main__":
    uvloop.run(run(sys.argv[1], Workload.from_json(sys.argv[2])))
    Path(sys.argv[3]).write_text(json.dumps(percentiles_ms(first_token_times)))
