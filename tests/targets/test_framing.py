"""HTTP framing, written by hand and cut at any byte, on both event loops and with each way of reading."""

import asyncio
import gzip
import random
import re

import pytest
import uvloop

from simulator.core.net import aiohttp_internals
from tests.support.dify import frame
from tests.support.turns import talk_to

STREAM = frame("message", answer="あ\r\n0\r\n\r\n" * 40, conversation_id="c") + frame("message_end")
TEXT = "あ\r\n0\r\n\r\n" * 40
HEAD = b"HTTP/1.1 200 OK\r\ncontent-TYPE: text/event-stream\r\nKeep-Alive: timeout=5\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"


def chunks(data, size=97, extension=b""):
    parts = (data[at : at + size] for at in range(0, len(data), size))
    return b"".join(b"%X%s\r\n%s\r\n" % (len(part), extension, part) for part in parts)


async def two_turns(response, closes, seed, earlier=0):
    """After two `earlier` good turns, a request is written without aiohttp."""
    connections, chance = [], random.Random(seed)
    good = [CHUNKED + chunks(STREAM) + END] * earlier

    async def serve(reader, writer):
        connections.append(writer)
        while head := await reader.read(2**16):
            while not re.search(rb"\r\n\r\n\{.*\}$", head, re.S):
                head += await reader.read(2**16)
            if good:
                writer.write(good.pop())
                continue
            rest = response
            while rest and not writer.is_closing():
                size = chance.choice((1, 1, 2, 3, 50, 400)) if seed else len(rest)
                writer.write(rest[:size])
                rest = rest[size:]
                for _ in range(3):
                    await asyncio.sleep(0)
            if closes:
                break
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        row = await talk_to(url, "abcd"[: 2 + earlier], timeout=10, stop={"repeats": 0})
    return row, len(connections)


@pytest.mark.parametrize(
    ("run", "earlier", "internals"),
    [(asyncio.run, 0, True), (asyncio.run, 2, True), (uvloop.run, 2, True), (uvloop.run, 0, False)],
)
@pytest.mark.parametrize(
    ("response", "closes", "ending"),
    [
        (CHUNKED + chunks(STREAM) + END, False, "script_end"),
        (CHUNKED + chunks(STREAM, 1) + END, False, "script_end"),
        (CHUNKED + chunks(STREAM, extension=b";x=1") + b"0\r\nX-Trailer: 1\r\n\r\n", False, "script_end"),
        (
            b"HTTP/1.1 103 Early Hints\r\nKeep-Alive: timeout=5\r\n\r\n" + CHUNKED + chunks(STREAM) + END,
            False,
            "script_end",
        ),
        (
            CHUNKED[:-2] + b"Content-Encoding: gzip\r\n\r\n" + chunks(gzip.compress(STREAM)) + END,
            False,
            "script_end",
        ),
        (HEAD + b"Content-Length: %d\r\n\r\n" % len(STREAM) + STREAM, False, "script_end"),
        (HEAD + b"Connection: close\r\n\r\n" + STREAM.rstrip(), True, "script_end"),
        (CHUNKED + chunks(STREAM), True, "script_end"),
        (CHUNKED + chunks(STREAM)[:-60], True, "connection_error"),
        (CHUNKED + chunks(STREAM[:200]) + b"-5\r\nxyz\r\n", False, "connection_error"),
        (CHUNKED + chunks(STREAM[:200]) + END, False, "invalid_response"),
        (CHUNKED + chunks(b"data: {broken\n\n" + STREAM) + END, False, "invalid_response"),
        (CHUNKED[:30], True, "connection_error"),
        (b"SSH-2.0-OpenSSH\r\n", False, "invalid_response"),
    ],
    ids=range(14),
)
def test_a_response_cut_anywhere_ends_the_same(
    run, earlier, internals, response, closes, ending, monkeypatch
):
    monkeypatch.setattr(aiohttp_internals, "internals_are_known", lambda: internals)
    for seed in range(3):
        row, connections = run(two_turns(response, closes, seed, earlier))
        # aiohttp calls a bad chunk size invalid if it comes with the head. The bot fails either way.
        assert row.termination in (ending, "invalid_response" if b"-5" in response else ending)
        if ending == "script_end":
            assert [turn.bot_message for turn in row.requests] == [TEXT] * (2 + earlier)
            assert connections == 1 + closes or not internals
