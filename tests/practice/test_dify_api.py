import itertools
import json

import aiohttp
import pytest

from simulator.practice import dify_api, wire
from tests.practice.client import answer, bot_client, chat, events, next_event, post, status_and_body

NODE = ["node_started", "node_finished"]
FLOW_START = ["workflow_started", *NODE, *NODE, "node_started"]


def order(stream):
    return [name for name, _ in itertools.groupby(event["event"] for event in stream)]


@pytest.mark.parametrize(
    ("key", "mode", "expected"),
    [
        ("app-chat", "chat", ["message", "message_end"]),
        ("my-agent", "agent-chat", ["agent_thought", "agent_message", "agent_thought", "message_end"]),
        (
            "anything",
            "advanced-chat",
            [*FLOW_START, "message", "node_finished", *NODE, "message_end", "workflow_finished"],
        ),
    ],
)
async def test_the_key_selects_the_app(key, mode, expected):
    async with bot_client() as session:
        _, info = await status_and_body(session.get("info", headers={"Authorization": f"Bearer {key}"}))
        stream = await events(chat(session, key=key, inputs={"nickname": "Zoë"}))
    assert info["mode"] == mode
    assert order(stream) == expected
    assert answer(stream) == "Thanks for stopping by, Zoë! This won't take long. To start, how old are you?"
    usage = next(event for event in stream if event["event"] == "message_end")["metadata"]["usage"]
    assert isinstance(usage["total_price"], str)
    assert usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"]


async def test_a_conversation_continues_across_modes_for_its_own_user_only():
    async with bot_client(lang="ja", turns=2) as session:
        known = {"conversation_id": (await events(chat(session)))[0]["conversation_id"]}
        stranger, _ = await status_and_body(chat(session, user="bob", **known))
        _, body = await status_and_body(chat(session, "34です", response_mode="blocking", **known))
    assert stranger == 404
    assert body["answer"].endswith("ほなまたな！")
    assert body["conversation_id"] == known["conversation_id"]


async def test_the_longest_idle_conversation_is_forgotten(monkeypatch):
    monkeypatch.setattr(dify_api, "REMEMBERED_CONVERSATIONS", 2)
    async with bot_client() as session:
        busy, idle = [(await events(chat(session)))[0]["conversation_id"] for _ in range(2)]
        await events(chat(session, conversation_id=busy))
        await events(chat(session))
        assert answer(await events(chat(session, conversation_id=busy)))
        assert (await status_and_body(chat(session, conversation_id=idle)))[0] == 404


async def test_the_workflow_follows_its_history_input():
    history = json.dumps([{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Age?"}])
    body = {"user": "ann", "inputs": {"query": "34", "history": history}}
    async with bot_client(turns=2) as session:
        stream = await events(post(session, "workflows/run", "workflow", response_mode="streaming", **body))
        _, blocking = await status_and_body(post(session, "workflows/run", "workflow", **body))
    text = "".join(event["data"]["text"] for event in stream if event["event"] == "text_chunk")
    assert text.endswith("See you next time!")
    assert stream[-1]["data"]["outputs"] == blocking["data"]["outputs"] == {"answer": text}


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"key": ""}, 401, "unauthorized"),
        ({"user": None}, 400, "invalid_param"),
        ({"query": ""}, 400, "invalid_param"),
        ({"inputs": None}, 400, "invalid_param"),
        ({"key": "app-workflow"}, 400, "not_chat_app"),
        ({"key": "app-agent", "response_mode": "blocking"}, 400, "invalid_param"),
    ],
)
async def test_refusals(fields, status, code):
    async with bot_client() as session:
        actual, body = await status_and_body(chat(session, **fields))
    assert (actual, body["status"], body["code"]) == (status, status, code)


async def test_nodes_account_for_the_latency():
    async with bot_client(latency=0.04) as session:
        stream = await events(chat(session))
    elapsed = [event["data"]["elapsed_time"] for event in stream if event["event"] == "node_finished"]
    assert 0 < sum(elapsed) <= stream[-1]["data"]["elapsed_time"] >= 0.04


async def test_requests_queue_for_a_slot_until_a_stop_frees_it_and_are_refused_past_max_active(monkeypatch):
    monkeypatch.setattr(wire, "PING_INTERVAL", 0.005)
    async with bot_client(latency=60, slots=1, max_active=2) as session, chat(session) as first:
        task_id = (await next_event(first))["task_id"]
        async with chat(session) as queued:
            assert await queued.content.readexactly(3 * len(wire.PING)) == 3 * wire.PING
            status, refusal = await status_and_body(chat(session))
            assert status == 400
            assert refusal["message"].startswith("Too many requests")
            await status_and_body(post(session, f"chat-messages/{task_id}/stop", user="ann"))
            assert b"Aborted" in await first.content.read()
            assert (await next_event(queued))["event"] == "workflow_started"


async def test_a_hung_reply_gives_up_its_slot_when_the_client_leaves():
    async with bot_client(fault_rate=1, faults=("timeout",), slots=1) as session:
        for _ in range(2):
            async with chat(session) as response:
                assert (await next_event(response))["event"] == "workflow_started"


@pytest.mark.parametrize("response_mode", ["streaming", "blocking"])
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("connection_error", (aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError)),
        ("invalid_response", (json.JSONDecodeError, aiohttp.ContentTypeError)),
    ],
)
async def test_faults_on_the_wire(fault, error, response_mode, caplog):
    read = events if response_mode == "streaming" else status_and_body
    async with bot_client(fault_rate=1, faults=(fault,)) as session:
        with pytest.raises(error):
            await read(chat(session, response_mode=response_mode))
    assert not caplog.records


async def test_faults_inside_http_200():
    async with bot_client(fault_rate=1, faults=("bot_error",)) as session:
        assert order(await events(chat(session, key="app-chat"))) == ["message", "error"]
        flow = await events(chat(session))
        assert flow[-1]["data"]["status"] == "failed"
        assert "message_end" not in order(flow)
    async with bot_client(fault_rate=1, faults=("empty_reply",)) as session:
        assert order(await events(chat(session, key="app-chat"))) == ["message_end"]
    async with bot_client(fault_rate=1, faults=("conversation_lost",)) as session:
        sent = (await events(chat(session)))[0]["conversation_id"]
        assert (await events(chat(session, conversation_id=sent)))[0]["conversation_id"] != sent
