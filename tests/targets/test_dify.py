import asyncio
import json
import socket

import pytest
from aiohttp import web

from simulator.errors import InputError, RunError
from simulator.runner.setup import prepare
from simulator.runner.targets import preflight
from tests.support.dify import KEY, FakeDify, frame, open_stream, streaming
from tests.support.servers import serve
from tests.support.turns import one_turn, rows_of, talk, talk_to
from tests.targets.test_recordings import exchange_named

TOO_MANY = {"code": "invalid_param", "message": "Too many requests. Please try again later.", "status": 400}
GOOD = (frame("message", answer="hi", conversation_id="c"), frame("message_end"))


def closed_port_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


@pytest.mark.parametrize("stream", [True, False])
async def test_every_turn_carries_one_user_one_conversation_and_the_inputs(stream):
    async with FakeDify().running() as bot:
        row = await talk_to(
            bot.url, "abc", api_key=KEY, stream=stream, inputs={"who": "{{ name }}/{{ age }}"}
        )
    assert [body["conversation_id"] for body in bot.bodies] == ["", row.remote_id, row.remote_id]
    for body in bot.bodies:
        assert (body["user"], body["inputs"]) == (row.remote_user, {"who": "Aki/34"})
        assert body["auto_generate_name"] is False


async def test_a_workflow_gets_the_history_or_else_one_turn():
    inputs = []

    async def workflow(request):
        inputs.append((await request.json())["inputs"])
        outputs = {"answer": f"<think>x</think>re {len(inputs)}"}
        return web.json_response({"data": {"status": "succeeded", "outputs": outputs, "total_tokens": 7}})

    row = await talk(workflow, ['a "b"', "c"], type="dify-workflow", query_input="q", history_input="h")
    assert (row.turns, row.requests[0].bot_tokens) == (2, 7)
    assert json.loads(inputs[1]["h"]) == [
        {"role": "user", "content": 'a "b"'},
        {"role": "assistant", "content": "re 1"},
    ]
    row = await talk(workflow, "ab", type="dify-workflow")
    assert (row.turns, row.termination, inputs[-1]) == (1, "max_turns", {"query": "a"})


async def test_pings_do_not_extend_the_deadline_and_dify_is_told_to_stop():
    async def pings(request, body):
        return await streaming(
            frame("message", answer="par", task_id="t1"), *[b"event: ping\n\n", 0.02] * 999
        )(request)

    async with FakeDify(interfere=pings).running() as bot:
        row = await talk_to(bot.url, api_key=KEY, timeout=0.5, retries=3)
    assert (row.termination, row.fault, len(bot.bodies)) == ("timeout", "bot", 1)
    assert bot.stops == [("/v1/chat-messages/t1/stop", {"user": row.remote_user})]


async def test_a_stream_held_open_after_its_end_is_still_a_reply():
    late_node = frame("node_finished", data={"node_id": "after"})
    row = await talk(streaming(*GOOD, 0.05, late_node, 60), "ab")
    first, second = row.requests
    assert (first.error, first.nodes[0].node_id) == (None, "after")
    assert first.latency_ms + second.late_ms < row.duration_ms / 3


async def test_an_endless_stream_ends_at_the_size_limit():
    async def endless(request):
        response = await open_stream(request)
        for _ in range(400):
            await response.write(frame("message", answer="x" * 2**17))

    turn = await one_turn(endless)
    assert (turn.error, turn.bot_message) == ("invalid_response", None)
    assert "16 MiB" in turn.detail


@pytest.mark.parametrize(
    ("status", "body", "cause", "attempts"),
    [
        (400, TOO_MANY, "rate_limited", 2),
        (429, {"code": "too_many_requests", "message": "busy"}, "rate_limited", 2),
        (429, {"code": "rate_limit_error", "message": "the model is limited"}, "rate_limited", 1),
        (400, {"code": "completion_request_error", "message": "429 Too many requests"}, "http_error", 1),
        (503, "<html><title>Service Unavailable</title>", "http_error", 1),
        (307, "", "http_error", 1),
        (200, "<html>a login page</html>", "invalid_response", 1),
        (200, {"code": "unknown", "message": "oops"}, "bot_error", 1),
    ],
)
async def test_only_what_the_bot_cannot_have_taken_is_resent(status, body, cause, attempts):
    paths = []

    async def refuse(request):
        paths.append(request.path)
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(
            status=status, text=text, headers={"Retry-After": "0.01", "Location": "/elsewhere"}
        )

    row = await talk(refuse, retries=1)
    assert [(turn.turn, turn.attempt, turn.error) for turn in row.requests] == [
        (1, attempt + 1, cause) for attempt in range(attempts)
    ]
    assert paths == ["/v1/chat-messages"] * attempts


async def test_a_failed_connect_is_resent_but_a_cut_connection_is_not():
    async def cut(request):
        await request.read()
        request.transport.close()
        return web.Response()

    assert [turn.error for turn in (await talk_to(closed_port_url(), retries=1)).requests] == [
        "connection_error"
    ] * 2
    assert [turn.error for turn in (await talk(cut, retries=1)).requests] == ["connection_error"]


async def test_an_idle_connection_that_the_server_closes_is_no_failure():
    last_used = {}

    async def drop_if_idle(request, body):
        """The worst case: the server's close crosses with our next request."""
        now = asyncio.get_running_loop().time()
        if now - last_used.get(request.transport, now) > 0.5:
            request.transport.close()
        last_used[request.transport] = now

    async with FakeDify(turns=2, interfere=drop_if_idle).running() as bot:
        rows = await rows_of(bot.scenario({"conversations": 5, "think_time": 0.6}))
    assert [row.termination for row in rows] == ["stop_phrase"] * 5
    assert len(bot.bodies) == 10


def recorded_app(version, app):
    async def handler(request):
        if request.path == "/v1/conversations" and app == "workflow":
            return web.json_response({"code": "not_chat_app", "message": "wrong route"}, status=400)
        if request.path.endswith("/stop") and app != "workflow":
            return web.json_response({"code": "not_workflow_app", "message": "wrong route"}, status=400)
        name = request.path.removeprefix("/v1/")
        assert name not in ("chat-messages", "workflows/run"), "a preflight calls no model"
        if name not in ("info", "parameters"):
            return web.json_response({})
        return web.json_response(
            text=exchange_named(f"{version}/{app}_get_{name}.json#0")["response"]["body"]
        )

    return handler


async def check(url, **target):
    scenario = {"target": {"url": url, "api_key": KEY, **target}, "personas": [{"script": ["hi"]}]}
    return (await preflight(prepare(scenario)))["default"].greeting


@pytest.mark.parametrize("version", ["0.15.4", "1.15.0"])
@pytest.mark.parametrize(
    ("app", "target", "message"),
    [
        ("chatflow_input", {}, r"target\.inputs\.nickname: the app requires"),
        ("chatflow_input", {"inputs": {"nikname": "a"}}, "not `nikname`"),
        ("chatflow_input", {"inputs": {"nickname": 3}}, "takes text"),
        ("chatflow_input", {"inputs": {"nickname": "x" * 201}}, "limit of 200"),
        ("chatflow_input", {"type": "dify-workflow"}, "Set `type: dify`"),
        ("workflow", {}, "Set `type: dify-workflow`"),
        ("workflow", {"type": "dify-workflow", "query_input": "q"}, "Name one of: query"),
    ],
)
async def test_the_preflight_names_an_input_that_does_not_fit(version, app, target, message):
    async with serve(recorded_app(version, app)) as url:
        with pytest.raises(InputError, match=message):
            await check(url, **target)


@pytest.mark.parametrize("version", ["0.15.4", "1.15.0"])
async def test_the_preflight_passes_a_fitting_scenario_and_reads_the_greeting(version):
    async with serve(recorded_app(version, "chatflow_input")) as url:
        assert (
            await check(url + "/", inputs={"nickname": "{{ name }}"}) == "こんにちは！アンケートボットです。"
        )
    async with serve(recorded_app(version, "workflow")) as url:
        assert await check(url, type="dify-workflow") is None


async def test_the_preflight_knows_that_agents_only_stream():
    async with serve(recorded_app("1.15.0", "agent")) as url:
        with pytest.raises(InputError, match="stream: true"):
            await check(url, stream=False)


async def test_the_preflight_tells_a_wrong_key_from_a_wrong_address():
    async with FakeDify().running() as bot:
        with pytest.raises(RunError, match=r"target\.api_key: the bot refused the key") as refusal:
            await check(bot.url, api_key="app-wrong-0123456789")
        assert "app-wrong" not in str(refusal.value)
        with pytest.raises(RunError, match=r"target\.url.*ends in /v1"):
            await check(bot.url + "/v1")
    with pytest.raises(RunError, match=r"target\.url: cannot reach"):
        await check(closed_port_url())


async def test_a_key_echoed_far_into_a_refusal_is_masked_before_the_cut():
    async def echo(request):
        return web.json_response({"message": f"{'x' * 180} {KEY} " * 9}, status=401)

    async with serve(echo) as url:
        with pytest.raises(RunError, match="API Access page") as refusal:
            await check(url)
    assert KEY[:6] not in str(refusal.value)


async def test_the_preflight_never_follows_a_redirect():
    paths = []

    async def redirect(request):
        paths.append(request.path)
        return web.Response(status=308, headers={"Location": "/moved"})

    async with serve(redirect) as url:
        with pytest.raises(RunError, match=r"redirects .* to /moved"):
            await check(url)
    assert paths == ["/v1/info"]
