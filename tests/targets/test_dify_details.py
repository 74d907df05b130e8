"""Tool calls, citations, files in replies, trace ids and conversation variables."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

import simulator
from simulator.analysis.transcripts.picking import Selection, pick
from tests.support.dify import KEY, frame, streaming
from tests.support.turns import one_turn, talk
from tests.support.uploads import UploadingDify

RECORDED = Path(__file__).parents[1] / "data" / "dify"
END = frame("message_end")
PICTURE = {"type": "image", "belongs_to": "assistant", "url": "http://h/files/tools/cat.png?sign=1"}


def recorded(name):
    exchange = json.loads((RECORDED / name).read_text("utf-8"))["exchanges"][-1]
    return streaming(exchange["response"]["body"].encode())


def tagged(turn, name):
    return [json.loads(tag.value) for tag in turn.tags or () if tag.name == name]


async def test_a_recorded_tool_call_is_tagged_once_with_its_result():
    turn = await one_turn(recorded("0.15.4/agent_streaming_tool_call.json"))
    assert tagged(turn, "tool_call") == [{"tool": "current_time", "input": {}, "output": "2026"}]


async def test_recorded_citations_are_tagged():
    cited = tagged(await one_turn(recorded("1.15.0/chat_streaming_retriever_resources.json")), "citation")
    assert [(each["dataset"], each["document"]) for each in cited] == [("kb218e", "faq")] * 4


async def test_parallel_tools_and_agent_nodes_are_tagged_and_no_part_of_a_key_is_kept():
    output = "x" * 3989 + " app-0123456789"
    both = {
        "tool": "a;b",
        "tool_input": '{"a": 1, "b": 2}',
        "observation": json.dumps({"a": output, "b": "app-0123456789"}),
    }
    log = {"id": "1", "label": "CALL search", "node_id": "agent"}
    done = log | {"data": {"output": {"tool_call_input": {"q": "x"}, "tool_response": "found"}}}
    logs = [frame("agent_log", data=data) for data in (log | {"label": "ROUND 1"}, log, done, None)]
    turn = await one_turn(
        streaming(frame("agent_thought", id="t", **both), *logs, frame("message", answer="hi"), END)
    )
    assert [tuple(call.values()) for call in tagged(turn, "tool_call")] == [
        ("a", 1, "x" * 3989 + " …"),
        ("b", 2, "[redacted]"),
        ("search", {"q": "x"}, "found"),
    ]
    assert turn.tags[-1].node_id == "agent"


async def test_a_result_that_is_cut_has_its_secret_fields_masked_too():
    result = {"headers": [{"name": "Authorization", "value": "zq81kk20sj"}], "rows": ["a row"] * 1000}
    thought = frame("agent_thought", id="t", tool="a", observation=json.dumps(result))
    [call] = tagged(await one_turn(streaming(thought, frame("message", answer="hi"), END)), "tool_call")
    assert '"value": "[redacted]"' in call["output"] and call["output"].endswith("…")


async def test_replies_that_are_only_a_file_are_replies_and_no_loop():
    again = PICTURE | {"url": PICTURE["url"] + "2"}
    row = await talk(
        streaming(frame("message_file", **PICTURE), frame("message_end", files=[again])), ["draw"] * 4
    )
    turn = row.requests[0]
    assert (row.termination, row.turns, turn.bot_message, turn.ttft_ms > 0) == ("script_end", 4, "", True)
    assert [(file.direction, file.name, file.url) for file in turn.files] == [
        ("received", "cat.png", PICTURE["url"])
    ]


async def test_a_workflow_may_answer_with_a_file():
    outputs = {"result": [{"dify_model_identity": "__dify__file__", "filename": "a.pdf", "url": "/files/a"}]}
    done = frame("workflow_finished", data={"status": "succeeded", "outputs": outputs})
    turn = await one_turn(streaming(done), type="dify-workflow")
    assert (turn.error, turn.bot_message, turn.files[0].name) == (None, "", "a.pdf")


async def test_the_users_own_file_listed_at_the_end_is_no_reply(tmp_path):
    async def echo(request, body):
        own = {"upload_file_id": body["files"][0]["upload_file_id"], "url": "http://h/files/1"}
        return await streaming(frame("message_end", files=[own]))(request)

    (tmp_path / "a.png").write_bytes(b"a")
    async with UploadingDify().running() as bot:
        bot.interfere = echo
        script = [{"say": "hi", "files": str(tmp_path / "a.png")}]
        run = await simulator.arun(bot.scenario(personas=[{"script": script}]), tmp_path / "run")
    assert run.turns["error"].to_list() == ["empty_reply"]


@pytest.mark.parametrize("wanted", [True, False])
async def test_each_message_has_its_own_trace_id_only_if_asked(wanted):
    seen = []

    async def handler(request):
        seen.append(request.headers.get("X-Trace-Id"))
        assert ("traceparent" in request.headers) == wanted
        return await streaming(frame("message", answer=str(len(seen))), END)(request)

    row = await talk(handler, ["a", "b"], trace_ids=wanted)
    stored = [tag.value for turn in row.requests for tag in turn.tags or ()]
    if wanted:
        assert stored == seen and len(set(seen)) == 2 and re.fullmatch("[0-9a-f]{32}", seen[0])
    else:
        assert (stored, seen) == ([], [None, None])


class WithVariables(UploadingDify):
    """Holds each request for variables until all three conversations have sent their message."""

    def __init__(self, mode, variables):
        super().__init__(mode=mode)
        self.variables, self.asked = variables, []

    async def handle(self, request):
        if not request.path.endswith("/variables"):
            return await super().handle(request)
        self.asked.append(request.query["user"])
        for _ in range(500):
            await asyncio.sleep(0.01 * (len(self.bodies) < 3))
        return (
            web.json_response({"data": self.variables}) if len(self.bodies) == 3 else web.Response(status=500)
        )


@pytest.mark.parametrize(
    ("mode", "variables", "asked"),
    [
        ("advanced-chat", [{"name": "url", "value": f"http://h/a?sign=1 {KEY}"}], 3),
        ("advanced-chat", [], 2),
        ("chat", [], 0),
    ],
)
async def test_variables_are_read_without_holding_a_slot_and_only_where_they_can_be(
    tmp_path, mode, variables, asked
):
    async with WithVariables(mode, variables).running() as bot:
        keys = bot.scenario({"conversations": 3, "concurrency": 1}, personas=[{"script": ["hi"]}])
        run = await simulator.arun(keys, tmp_path / "run")
    assert (len(bot.asked), len(run.conversations)) == (asked, 3)
    stored = [(None, "variables", '{"url": "http://h/a?sign=[redacted] [redacted]"}')] * 3
    assert run.tags.select("turn", "name", "value").rows() == (stored if variables else [])
    assert pick(run, Selection())[0][0]["notes"] == [("variables", "url = http://h/a?… [redacted]")] * len(
        variables
    )
