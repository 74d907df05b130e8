"""Streams that are not SSE of JSON, and a bot's hints about trying again."""

import asyncio
import json

import pytest
from aiohttp import web

from simulator.targets.wire.frames import FrameSplitter
from tests.support.turns import one_turn, talk

HTTP = {"type": "http", "body": {"text": "{{ message }}"}, "answer": "text"}
SSE = "text/event-stream"


def sending(content_type, *pieces):
    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for piece in pieces:
            await response.write(piece.encode())
            await asyncio.sleep(0.002)
        return response

    return handler


@pytest.mark.parametrize("content_type", ["application/x-ndjson", "application/json", "text/plain"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n"])
async def test_json_lines(content_type, end):
    lines = [json.dumps({"text": text}) + end for text in ("<think>hm</think>", "a", " b")]
    turn = await one_turn(sending(content_type, *lines, '{"la', 'st": true}'), **HTTP, done="last")
    assert (turn.error, turn.bot_message, turn.reasoning, turn.chunks) == (None, "a b", "hm", 2)


async def test_one_document_on_many_lines_is_no_stream():
    turn = await one_turn(sending("application/json", '{"text":\n', '"a",\n"b": {}\n}\n'), **HTTP)
    assert (turn.bot_message, turn.ttft_ms) == ("a", None)


@pytest.mark.parametrize("answer", ["@", "text"])
@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (
            ["data: Hello\n\n", "data:  you\n\n", "data:  \n\n", "data: 1.50\n\n", "data: [DONE]\n\n"],
            "Hello you 1.50",
        ),
        (
            ["data: 42\r\r", "data:\rdata:\r\r", 'data: "歳"\r\r', "data: {\r\r", "data: null\r\r"],
            '42\n"歳"{null',
        ),
        (['event: meta\ndata: {"id": 1}\n\n', "event: status\ndata: wait\n\n", "data: a\n\n"], "a"),
        (["event: thinking\ndata: hm\n\n", "event: token\ndata: a\n\n", "event: end\ndata: bye\n\n"], "a"),
    ],
)
async def test_plain_text_events(pieces, text, answer):
    turn = await one_turn(sending(SSE, *pieces), **HTTP | {"answer": answer})
    assert (turn.error, turn.bot_message) == (None, text)
    assert turn.ttft_ms <= turn.latency_ms


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["data: connected\n\n", 'data: {"text": "a"}\n\n'], "a"),
        (["data: connected\n\n", 'data: {"other": "a"}\n\n'], None),
        (['data: {"text": "a"}\n\n', "data: upstream failed\n\n"], None),
        (["data: {broken\n\n"], None),
    ],
)
async def test_words_beside_json_are_no_answer(pieces, text):
    turn = await one_turn(sending(SSE, *pieces), **HTTP)
    assert (turn.error, turn.bot_message) == (None if text else "invalid_response", text)


def test_any_line_end_cut_anywhere():
    stream = b"data: a\r\ndata: b\r\n\r\ndata: c\r\rdata: d\n\r\ndata: e\n\n"
    for size in range(1, 12):
        splitter = FrameSplitter()
        frames = [
            frame for at in range(0, len(stream), size) for frame in splitter.feed(stream[at : at + size])
        ]
        assert frames == [b"data: a\ndata: b", b"data: c", b"data: d", b"data: e"]


@pytest.mark.parametrize(
    ("status", "headers", "body", "cause"),
    [
        (402, {"Retry-After": "0.6"}, {}, "rate_limited"),
        (429, {"retry-after-ms": "600"}, {}, "rate_limited"),
        (429, {}, [{"error": {"details": [{"retryDelay": "0.6s"}]}}], "rate_limited"),
        (503, {"Retry-After": "0.6", "x-should-retry": "true"}, {}, "http_error"),
    ],
)
async def test_a_bots_retries_wait_as_it_asks(status, headers, body, cause):
    answers = [web.json_response(body, status=status, headers=headers), web.json_response({"text": "a"})]

    async def handler(_):
        return answers.pop(0)

    first, second = (await talk(handler, **HTTP, retries=1)).requests
    assert (first.error, second.error) == (cause, None)
    assert second.sent_at - first.sent_at >= 590_000


@pytest.mark.parametrize("odd", [b"", b"\n", b"\n\n", b"event: x\ndata: 1\n\n", b"data: cut", b"data: 1\n"])
@pytest.mark.parametrize("place", [0, 20, 40])
def test_a_long_read_gives_the_same_frames_as_short_ones(odd, place):
    frames = [b"data: %100d\n\n" % number for number in range(40)]
    data = b"".join([*frames[:place], odd, *frames[place:]])
    whole, in_pieces = FrameSplitter(), FrameSplitter()
    expected = [
        frame for start in range(0, len(data), 7) for frame in in_pieces.feed(data[start : start + 7])
    ]
    assert whole.feed(data) == expected and len(expected) >= 40
    assert whole.last() == in_pieces.last()
