"""Every recorded Dify exchange, replayed over a socket and cut at arbitrary bytes."""

import asyncio
import json
import random
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.dify import frame, streaming
from tests.support.turns import talk

RECORDINGS = Path(__file__).parents[1] / "data" / "dify"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text("utf-8"))


def exchange_named(name):
    file, index = name.split("#")
    return json.loads((RECORDINGS / file).read_text("utf-8"))["exchanges"][int(index)]


async def play(recorded, request, seed):
    response = web.StreamResponse(status=int(recorded["status_line"].split()[1]))
    response.headers["Content-Type"] = dict(recorded["headers"])["Content-Type"]
    await response.prepare(request)
    body, chance = recorded["body"].encode(), random.Random(seed)
    while body:
        size = chance.choice((1, 2, 5, 40, 300, 2000))
        await response.write(body[:size])
        body = body[size:]
        for _ in range(3):
            await asyncio.sleep(0)
    if recorded["ended"] == "server cut the connection":
        request.transport.close()
    elif recorded["ended"] == "client timeout":
        await asyncio.sleep(30)
    return response


async def replayed(name):
    exchange = exchange_named(name)
    sent = json.loads(exchange["request"]["body"])
    # A follow-up needs a first turn that hands out the conversation id which the recording asked for.
    earlier = [sent["conversation_id"]] if sent.get("conversation_id") else []
    script = ["first"] * len(earlier) + ["recorded"]

    async def handler(request):
        if earlier:
            ids = {"conversation_id": earlier.pop()}
            return await streaming(frame("message", answer="hi", **ids), frame("message_end", **ids))(request)
        return await play(exchange["response"], request, name)

    return await talk(
        handler,
        script,
        type="dify-workflow" if "/workflows/" in exchange["request"]["line"] else "dify",
        stream=sent.get("response_mode") == "streaming",
        timeout=0.5 if exchange["response"]["ended"] == "client timeout" else 30,
    )


@pytest.mark.parametrize("name", EXPECTED)
async def test_gives_the_expected_cause_and_text(name):
    row = await replayed(name)
    outcome = "reply" if row.termination == "script_end" else row.termination
    assert {"outcome": outcome, "bot_message": row.requests[-1].bot_message} == EXPECTED[name]


@pytest.mark.parametrize(
    "name",
    [
        "0.15.4/chat_streaming_think_tags.json#0",
        "1.15.0/chat_streaming_think_tags.json#0",
        "1.15.0/chatflow_streaming_reasoning_separated.json#0",
    ],
)
async def test_reasoning_is_kept_apart(name):
    (turn,) = (await replayed(name)).requests
    assert (turn.reasoning, turn.chunks) == ("考え中", 1)
    assert turn.first_reasoning_ms <= turn.ttft_ms


@pytest.mark.parametrize("name", ["chatflow_streaming_first_turn", "workflow_run_streaming"])
async def test_usage_and_nodes(name):
    (turn,) = (await replayed(f"1.15.0/{name}.json#0")).requests
    assert (turn.bot_prompt_tokens, turn.bot_completion_tokens, turn.bot_tokens) == (40, 20, 60)
    assert (turn.bot_cost, turn.bot_currency) == (0.000018, "USD")
    assert [(node.type, node.status) for node in turn.nodes[:2]] == [
        ("start", "succeeded"),
        ("llm", "succeeded"),
    ]
    assert 0.1 < turn.nodes[0].elapsed_ms < 1
    assert turn.queue_ms <= turn.ttft_ms <= turn.latency_ms


async def test_a_blocking_reply_has_no_first_token():
    (turn,) = (await replayed("0.15.4/chat_blocking_first_turn.json#0")).requests
    assert (turn.ttft_ms, turn.chunks, turn.queue_ms, turn.bot_cost) == (None, None, None, 0.0)
