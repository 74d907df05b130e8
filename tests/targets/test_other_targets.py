"""The `openai` and `http` targets."""

import json
from pathlib import Path

import pytest
from aiohttp import web

from simulator.errors import RunError
from tests.support.dify import streaming
from tests.support.servers import completion, serve
from tests.support.turns import one_turn, rows_of, talk
from tests.targets.test_dify import check, closed_port_url

AWKWARD = 'a "quote", a \\ and\na {{ name }} 😀 </x>'
OPENAI = {"type": "openai", "model": "m"}
HTTP = {"type": "http", "body": {"text": "{{ message }}"}, "answer": "text"}


def data(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def delta(finish=None, **fields):
    return data({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


async def test_openai_reads_a_recorded_stream_and_prices_it():
    recorded = json.loads((Path(__file__).parents[1] / "data" / "llama_cpp_stream.json").read_text())
    turn = await one_turn(
        streaming(recorded["response"]["body"].encode()), **OPENAI, price={"input": 1, "output": 10}
    )
    assert (turn.bot_message, turn.chunks, turn.bot_prompt_tokens, turn.bot_tokens) == ("Hey!", 2, 36, 39)
    assert (turn.bot_cost, turn.bot_currency) == (pytest.approx(66e-6), "USD")


async def test_openai_sends_the_system_prompt_and_the_history_without_reasoning():
    bodies = []

    async def handler(request):
        bodies.append(await request.json())
        return completion(f"<think>hm</think>re {len(bodies)}")

    await talk(handler, "ab", **OPENAI, stream=False, system="Serve {{ name }}.", params={"temperature": 0.5})
    assert bodies[1] == {
        "model": "m",
        "stream": False,
        "temperature": 0.5,
        "messages": [
            {"role": "system", "content": "Serve Aki."},
            {"role": "user", "content": "a"},
            {"role": "assistant", "content": "re 1"},
            {"role": "user", "content": "b"},
        ],
    }


@pytest.mark.parametrize(
    ("steps", "error", "text", "reasoning"),
    [
        ([delta(reasoning_content="r"), delta(content="a"), b"data: [DONE]\n\n"], None, "a", "r"),
        ([delta(reasoning="r"), delta("length")], "empty_reply", None, "r"),
        ([delta(content="a"), data({"error": {"message": "overloaded"}})], "bot_error", None, None),
        ([delta(content="a")], "invalid_response", None, None),
    ],
)
async def test_openai_streams(steps, error, text, reasoning):
    turn = await one_turn(streaming(*steps), **OPENAI)
    assert (turn.error, turn.bot_message, turn.reasoning) == (error, text, reasoning)


@pytest.mark.parametrize(
    ("models", "chat", "message"),
    [(200, 500, None), (404, 405, None), (401, 401, "api_key"), (404, 404, "/v1")],
)
async def test_openai_preflight(models, chat, message):
    async def handler(request):
        assert "messages" not in await request.text()
        return web.json_response({}, status=models if request.path == "/v1/models" else chat)

    async with serve(handler) as url:
        if message:
            with pytest.raises(RunError, match=message):
                await check(url, **OPENAI)
        else:
            assert await check(url, **OPENAI) is None


async def test_http_fills_the_structure_and_keeps_a_session_and_cookies_per_conversation():
    seen = []

    async def handler(request):
        body = await request.json()
        seen.append((body, request.cookies.get("visit"), request.headers["X-Who"], request.query["q"]))
        response = web.json_response(
            {"reply": [{"text": body["text"]}, {"text": "more?"}], "sid": body["user"]}
        )
        response.set_cookie("visit", body["user"])
        return response

    body = {
        "text": "{{ message }}",
        "user": "{{ user }}",
        "in": [{"sid": "{{ session_id }}", "age": "{{ age }}"}],
    }
    async with serve(handler) as url:
        target = {"type": "http", "url": url + "?q={{ message }}", "body": body, "answer": "reply[].text"}
        target |= {"session_id": "sid", "headers": {"X-Who": "{{ mood }}"}}
        persona = {
            "script": ["{{ odd }}", "b&c=d"],
            "attributes": {"age": 34, "odd": AWKWARD, "mood": "良\r\nX: 1"},
        }
        rows = await rows_of(
            {"target": target, "personas": [persona], "load": {"conversations": 3, "think_time": 0}}
        )
    for row in rows:
        first, second = (item for item in seen if item[0]["user"] == row.remote_user)
        assert first[0] == {"text": AWKWARD, "user": row.remote_user, "in": [{"sid": None, "age": 34}]}
        assert first[1:] == (None, "%E8%89%AF%0D%0AX: 1", AWKWARD)
        assert (second[0]["in"][0]["sid"], second[1], second[3]) == (row.remote_id, row.remote_user, "b&c=d")
        assert (row.requests[0].bot_message, row.requests[0].ttft_ms) == (AWKWARD + "\nmore?", None)
    assert len(seen) == 6


@pytest.mark.parametrize(
    ("steps", "keys", "error"),
    [
        ([data({"start": 1}), data({"text": "a"}), data({"text": "b"})], {}, None),
        ([data({"text": "a"}), data({"text": "b"}), b"data: [DONE]\n\n"], {"done": "last"}, None),
        ([data({"text": "a"}), data({"text": "b", "last": True})], {"done": "last"}, None),
        ([data({"text": "a"})], {"done": "last"}, "invalid_response"),
        ([data({"other": "a"})], {}, "invalid_response"),
        ([data({"text": ""})], {}, "empty_reply"),
        ([data({"text": "a"}), b"event: error\ndata: broke\n\n"], {}, "bot_error"),
        ([data({"problem": "broke"})], {"error": "problem"}, "bot_error"),
    ],
)
async def test_http_streams(steps, keys, error):
    turn = await one_turn(streaming(*steps), **HTTP, **keys)
    assert (turn.error, turn.bot_message) == (error, None if error else "ab")


async def test_http_never_resends_a_put_on_its_own():
    texts = []

    async def cut_the_second(request):
        texts.append((await request.json())["text"])
        if len(texts) == 2:
            request.transport.close()
        return web.json_response({"text": "ok"})

    row = await talk(cut_the_second, "ab", **HTTP, method="put")
    assert (row.termination, texts) == ("connection_error", ["a", "b"])


async def test_http_preflight_only_connects():
    with pytest.raises(RunError, match="cannot reach"):
        await check(closed_port_url(), **HTTP)
