"""The same replies, read by the `openai` target and by the model's client, whole and streamed."""

import gzip
import json

import openai
import pytest
from aiohttp import web

from simulator.core.money.budget import Budget
from simulator.core.text.reasoning import without_reasoning
from simulator.errors import ModelError, RunError
from tests.support.models import FakeModel
from tests.support.servers import completion, serve
from tests.support.turns import one_turn
from tests.support.virtual import in_virtual_time

OPENAI = {"type": "openai", "model": "m"}
HELLO = [{"role": "user", "content": "hello"}]
USAGE = {"prompt_tokens": 30, "completion_tokens": 10}
PRICE = {"input": 1e6, "output": 2e6}
TOOL = [{"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}]
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
both_ways = pytest.mark.parametrize("stream", [False, True])


def events(*values, end="\n"):
    return "".join(f"data: {json.dumps(value)}{end}{end}" for value in values).encode()


def answering(message, finish="stop", usage=USAGE):
    def answer(body):
        if not body.get("stream"):
            choice = {"message": message, "finish_reason": finish}
            return web.json_response({"choices": [choice], "usage": usage})
        chunks = [{"choices": [{"delta": message}]}, {"choices": [{"delta": {}, "finish_reason": finish}]}]
        stream = events(*chunks, {"choices": [], "usage": usage}) + b"data: [DONE]\n\n"
        return web.Response(body=stream, content_type="text/event-stream")

    return answer


async def as_bot(answer, stream=True, **target):
    return await one_turn(FakeModel(answer).handle, **OPENAI, stream=stream, **target)


async def as_model(answer, stream=False, budget=None, **settings):
    async with FakeModel(answer).connected(budget, params={"stream": stream}, **settings) as model:
        return await model.complete(HELLO)


@both_ways
@pytest.mark.parametrize(
    "message",
    [
        {"content": [THINKING, {"type": "text", "text": "H"}, {"type": "reference"}, {"text": "i"}]},
        {"content": "Hi", "reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm"}]},
        {
            "content": "Hi",
            "reasoning_details": [{"summary": "hm"}, {"type": "reasoning.encrypted", "data": "x"}],
        },
        {"content": "Hi", "reasoning_content": "hm", "tool_calls": [], "refusal": None, "role": None},
        {"content": "Hi", "reasoning": {"content": "hm"}},
        {"content": "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Hi"},
    ],
)
@in_virtual_time
async def test_reasoning_is_never_the_message(message, stream):
    turn = await as_bot(answering(message), stream)
    assert (turn.error, turn.bot_message, turn.reasoning) == (None, "Hi", "hm")
    # A chat window shows channels that are left in the text.
    is_shown = "<|channel|>" in str(message["content"])
    assert [tag.name for tag in turn.tags or ()] == ["shown_reasoning"] * is_shown
    assert without_reasoning((await as_model(answering(message), stream)).text) == "Hi"


@both_ways
@pytest.mark.parametrize(
    ("more", "finish", "named"),
    [
        ({}, "abort", "abort"),
        ({}, "error", "error"),
        ({}, "insufficient_system_resource", "insufficient_system_resource"),
        ({}, "content_filter", "content_filter"),
        ({}, "SAFETY", "safety"),
        ({"content": None, "refusal": "I cannot."}, "stop", "refusal"),
        ({"tool_calls": TOOL}, "tool_calls", "tool_calls"),
        ({"tool_calls": TOOL}, "stop", "tool_calls"),
    ],
)
@in_virtual_time
async def test_half_a_message_fails_by_name_and_is_billed(more, finish, named, stream):
    answer, budget = answering({"content": "Let me"} | more, finish), Budget()
    turn = await as_bot(answer, stream, price=PRICE)
    assert (turn.error, turn.bot_message, turn.bot_tokens, turn.bot_cost) == ("bot_error", None, 40, 50)
    assert named in turn.detail and [(tag.name, tag.value) for tag in turn.tags] == [("finish_reason", named)]
    with pytest.raises((ModelError, RunError), match=named):
        await as_model(answer, stream, budget)
    assert budget.model.tokens == 40 * budget.model.calls >= 120 and not budget.model.unreported_calls


@both_ways
@pytest.mark.parametrize("finish", ["length", "MAX_TOKENS", "model_length"])
@in_virtual_time
async def test_a_reply_cut_by_its_limit_is_tagged(finish, stream):
    answer = answering({"content": "Hi"}, finish)
    turn = await as_bot(answer, stream)
    assert (turn.bot_message, [(tag.name, tag.value) for tag in turn.tags]) == (
        "Hi",
        [("finish_reason", "length")],
    )
    assert await as_model(answer, stream) == ("Hi", True)


@both_ways
@pytest.mark.parametrize(
    ("usage", "tokens", "cost"),
    [
        (USAGE | {"total_tokens": 140}, 140, 250),
        (USAGE | {"total_tokens": 0}, 40, 50),
        ({"prompt_tokens": 30.0, "completion_tokens": "10", "total_tokens": -1}, 40, 50),
        ({"prompt_tokens": 30, "completion_tokens": None, "total_tokens": 40}, 40, 50),
        ({"input_tokens": 30, "output_tokens": 10}, 40, 50),
    ],
)
@in_virtual_time
async def test_every_billed_token_counts(usage, tokens, cost, stream):
    answer, budget = answering({"content": "Hi"}, usage=usage), Budget()
    turn = await as_bot(answer, stream, price=PRICE)
    await as_model(answer, stream, budget, price=PRICE)
    assert (turn.bot_tokens, turn.bot_cost) == (budget.model.tokens, budget.model.usd) == (tokens, cost)


@pytest.mark.parametrize("body", [{"choices": []}, {"error": {"message": "upstream broke"}}])
@in_virtual_time
async def test_a_body_that_cannot_be_used_is_billed(body):
    def answer(_):
        return web.json_response(body | {"usage": USAGE})

    turn, bills = await as_bot(answer), []
    assert (bool(turn.error), turn.bot_tokens) == (True, 40)
    async with FakeModel(answer, "Hi").connected() as model:
        await model.complete(HELLO, bills.append)
    assert [bill.tokens for bill in bills] == [40, 40]


WHOLE = {"choices": [{"message": {"content": "Hi"}}]}
ODD = {"index": None, "message": {"content": "Hi"}, "delta": {"content": ""}, "finish_reason": 0}


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (json.dumps({"id": 7, "choices": [ODD, None], "usage": [], "error": None}).encode(), {}),
        (b"\n \n" + json.dumps(WHOLE | {"usage": {"prompt_tokens": float("nan")}}).encode(), {}),
        (b"\xef\xbb\xbf" + json.dumps(WHOLE).encode(), {}),
        (json.dumps(WHOLE).encode(), {"Content-Type": "text/plain"}),
        (json.dumps(WHOLE).encode(), {"Content-Type": "text/event-stream"}),
        (gzip.compress(json.dumps(WHOLE).encode()), {"Content-Encoding": "gzip"}),
    ],
    ids=range(6),
)
@in_virtual_time
async def test_a_body_that_the_package_reads(body, headers):
    def answer(_):
        return web.Response(body=body, headers={"Content-Type": "application/json"} | headers)

    async with serve(FakeModel(answer).handle) as url, openai.AsyncOpenAI(base_url=url, api_key="k") as peer:
        expected = (await peer.chat.completions.create(model="m", messages=HELLO)).choices[0].message.content
    assert expected == (await as_bot(answer, False)).bot_message == (await as_model(answer)).text == "Hi"


def piece(text=None, finish=None, **more):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish} | more]}


HI = (piece("H"), piece("i"), piece(None, "stop"))
STREAMS = [
    events(*HI, end="\r"),
    events(*HI, end="\r\n"),
    b": OPENROUTER PROCESSING\n\nretry: 5\n" + events(*HI).replace(b"data: ", b"id: 1\ndata:"),
    events(
        {"id": "", "choices": []}, {"choices": None}, piece("H", ""), piece(delta=None), piece("i", "stop")
    ),
    events(piece("H"), piece("i"), piece(None, "stop", delta=[], message=[])),
    events(piece("H"), piece("i"), piece(None, "stop", delta=None, message={"content": "Hi"})),
    events(piece("H"), piece("i"), {"choices": [], "usage": USAGE}),
    events(piece("H"), piece("i")) + b"data: [DONE] bye\n\n",
]


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/json", "text/plain"])
@pytest.mark.parametrize("body", STREAMS, ids=range(len(STREAMS)))
@in_virtual_time
async def test_a_stream_that_the_package_reads(body, content_type):
    def answer(_):
        return web.Response(body=body, content_type=content_type)

    async with serve(FakeModel(answer).handle) as url, openai.AsyncOpenAI(base_url=url, api_key="k") as peer:
        chunks = await peer.chat.completions.create(model="m", messages=HELLO, stream=True)
        deltas = [choice.delta async for chunk in chunks for choice in chunk.choices or ()]
    turn = await as_bot(answer)
    assert "".join(delta.content or "" for delta in deltas if delta) == turn.bot_message == "Hi"
    assert turn.chunks == 2


@in_virtual_time
async def test_the_model_follows_a_redirect_only_on_its_own_server():
    def redirect(to):
        return lambda _: web.Response(status=308, headers={"Location": to})

    moved, other = FakeModel(redirect("/v2/chat/completions"), "Hi"), FakeModel("Hi")
    async with moved.connected(api_key="sk-0123456789") as model:
        assert (await model.complete(HELLO)).text == "Hi"
    assert moved.keys == ["Bearer sk-0123456789"] * 2
    async with serve(other.handle) as elsewhere:
        with pytest.raises(RunError, match=r"redirected to.*llm\.url"):
            await as_model(redirect(elsewhere))
    assert other.bodies == []


@pytest.mark.parametrize(("status", "told", "tries"), [(400, "true", 2), (503, "false", 1), (503, "", 2)])
@in_virtual_time
async def test_x_should_retry_decides(status, told, tries):
    def server():
        refusal = web.json_response(
            {}, status=status, headers={"x-should-retry": told, "retry-after-ms": "5"}
        )
        return FakeModel(refusal, lambda _: completion("Hi"))

    turn = await one_turn(server().handle, **OPENAI, retries=1)
    assert turn.attempt == tries
    async with (fake := server()).connected() as model:
        try:
            await model.complete(HELLO)
        except ModelError:
            assert tries == 1
    assert [body["messages"] for body in fake.bodies].count(HELLO) == tries
