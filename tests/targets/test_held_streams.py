"""Bots that keep a stream open after its closing event, and turns that are cancelled."""

import asyncio
import json
import time

import pytest

from simulator.core.records import Spend
from simulator.core.timing.eventloop import run_sync
from simulator.engine.state import Halt
from simulator.runner.worker import WorkerCommand
from simulator.targets.wire import background
from simulator.targets.wire.client import _Request
from tests.support.dify import CLOSING, KEY, FakeDify, frame, streaming
from tests.support.servers import serve
from tests.support.turns import rows_of, talk
from tests.support.virtual import in_virtual_time

REPLY = frame("message", answer="hi", conversation_id="c", task_id="t1") + frame("message_end")


def answering(*steps):
    return FakeDify(interfere=lambda request, body: streaming(*steps)(request))


def interrupt_when(condition):
    return lambda update: WorkerCommand(Halt("interrupted") if condition() else None)


@in_virtual_time
async def test_the_load_is_kept_and_late_nodes_are_recorded_without_keys():
    late = frame("node_finished", data={"node_id": "late", "title": KEY})
    async with answering(REPLY, 0.3, late, 60).running() as bot:
        rows = await rows_of(bot.scenario({"conversations": 3, "concurrency": 1}))
    turns = [turn for row in rows for turn in row.requests]
    assert [(turn.error, turn.nodes[0].node_id) for turn in turns] == [(None, "late")] * 9
    assert KEY not in repr(rows)
    # Each was sent while the streams before it were still open.
    assert bot.peak_active == 9
    assert all(turn.in_flight == 1 and turn.latency_ms == pytest.approx(0, abs=20) for turn in turns)


def test_a_busy_loop_drops_no_connection_whose_reply_has_ended(monkeypatch):
    feed, connections = _Request.feed, set()
    monkeypatch.setattr(_Request, "feed", lambda *given: (feed(*given), time.sleep(0.06))[0])

    async def serve_one(reader, writer):
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
        while data := await reader.read(2**16):
            connections.add(writer)
            if data.endswith(b"}"):
                writer.write(
                    head + b"Keep-Alive: timeout=9\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(REPLY), REPLY)
                )
        writer.close()

    async def converse():
        async with await asyncio.start_server(serve_one, "127.0.0.1", 0) as server:
            target = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", "api_key": KEY}
            people, load = [{"script": ["a", "b", "c"]}], {"think_time": 0.02}
            return await rows_of({"target": target, "personas": people, "load": load, "stop": {"repeats": 0}})

    (row,) = run_sync(converse())
    assert (row.turns, len(connections)) == (3, 1)


@in_virtual_time
async def test_late_usage_reaches_the_row_and_the_budget():
    chunks = [
        {"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}},
    ]
    text, usage = (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks)
    async with serve(streaming(text, 0.2, usage)) as url:
        target = {"type": "openai", "url": url, "model": "m"}
        scenario = {"target": target, "personas": [{"script": ["a", "b"]}], "load": {"think_time": 0}}
        rows = await rows_of(scenario)
    assert [turn.bot_tokens for turn in rows[0].requests] == [7, 7]
    assert rows.checkpoint.bot == Spend(14, 0.0, 2, 0)


@in_virtual_time
async def test_a_failed_workflow_still_waits_for_the_reply_that_follows_it():
    failed = frame("workflow_finished", data={"status": "failed", "error": "x"})
    row = await talk(streaming(frame("message", answer="hi"), failed, 0.1, frame("message_end")))
    assert row.termination == "script_end"


@in_virtual_time
async def test_held_streams_do_not_pile_up():
    async with answering(REPLY, 60).running() as bot:
        rows = await rows_of(bot.scenario({"conversations": 80, "concurrency": 1}))
    assert sum(row.turns for row in rows) == 240
    assert 200 <= bot.peak_active < 210


@pytest.mark.parametrize("takes", [0, 0.08], ids=["after the wait for the end", "during that wait"])
@pytest.mark.parametrize(("text", "ending"), [(CLOSING, "stop_phrase"), ("go on", "cancelled")])
@in_virtual_time
async def test_a_finished_reply_stays_finished_and_is_not_stopped(takes, text, ending):
    reply = frame("message", answer=text, task_id="t1") + frame("message_end")
    # The first update comes after 0.1 s, and a turn waits 0.05 s for the end of its stream.
    async with answering(takes, reply, 60).running() as bot:
        scenario = bot.scenario({"think_time": 0 if takes else 30})
        (row,) = await rows_of(scenario, on_update=interrupt_when(lambda: True))
    assert (row.termination, [turn.bot_message for turn in row.requests]) == (ending, [text])
    assert (len(bot.bodies), bot.stops) == (1, [])


@in_virtual_time
async def test_grace_keeps_a_finished_reply_and_stops_an_unfinished_one():
    begun = frame("message", answer=CLOSING, task_id="t1")

    async def only_the_first_ends(request, body):
        return await streaming(begun + frame("message_end") * (len(bot.bodies) == 1), 60)(request)

    async with FakeDify(interfere=only_the_first_ends).running() as bot:
        rows = await rows_of(bot.scenario({"concurrency": 2, "duration": 0.03, "grace": 0}))
    by_ending = {row.termination: row for row in rows}
    assert sorted(by_ending) == ["cancelled", "stop_phrase"]
    assert bot.stops == [("/v1/chat-messages/t1/stop", {"user": by_ending["cancelled"].remote_user})]


@in_virtual_time
async def test_stop_requests_share_one_deadline():
    posts, begun = background.BackgroundPosts(), []

    async def never_answered():
        begun.append(1)
        await asyncio.sleep(600)

    for _ in range(1000):
        posts.add(never_answered)
    await posts.close()
    assert len(begun) == 256
