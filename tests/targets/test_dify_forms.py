"""Human Input forms: Dify's recorded exchange, and what can go wrong around it."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.support.dify import frame, open_stream
from tests.support.servers import serve
from tests.support.turns import rows_of, talk
from tests.targets.test_recordings import RECORDINGS

EXCHANGES = json.loads((RECORDINGS / "1.15.0/human_input_listen_then_submit.json").read_text("utf-8"))
PAUSED, RESUMED = (EXCHANGES["exchanges"][place]["response"]["body"] for place in (0, 3))
DRAFT = "経費申請の下書きです。内容: タクシー代2400円を申請したい"
SUBMIT = {"form": {"action": "申請する", "inputs": {"comment": "{{ age }}"}}}


class RecordedDify:
    """Like Dify, it sends events only to a stream that is open when the answer comes."""

    def __init__(self, paused=PAUSED, resumed=RESUMED, status=200, places=100, delay=0.0):
        self.paused, self.resumed, self.status, self.delay = paused, resumed, status, delay
        self.places, self.listeners, self.answers = asyncio.Semaphore(places), {}, []

    async def handle(self, request):
        async with self.places:
            if request.path.endswith("/files/upload"):
                return web.json_response({"id": "file-1"})
            if request.path.endswith("/human_input/dummyFormToken00000000"):
                self.answers.append(answer := await request.json())
                if self.status == 200:
                    self.listeners[answer["user"]].set()
                return web.json_response({"code": "human_input_form_expired"}, status=self.status)
            if request.path.endswith(("/variables", "/stop")):
                return web.json_response({"data": []})
            if request.method == "GET":
                await asyncio.sleep(self.delay)
                self.listeners[request.query["user"]] = asyncio.Event()
            stream = await open_stream(request)
            if request.method == "GET":
                await self.listeners[request.query["user"]].wait()
            await stream.write((self.resumed if request.method == "GET" else self.paused).encode())
            return stream


async def test_a_script_answers_the_recorded_form():
    dify = RecordedDify(delay=0.3)
    row = await talk(dify.handle, ["hi", SUBMIT], stop={"max_turns": 1})
    asked, answered = row.requests
    assert (row.termination, row.turns) == ("script_end", 2)
    assert dify.answers == [{"inputs": {"comment": "34"}, "action": "submit", "user": row.remote_user}]
    assert asked.bot_message == f"{DRAFT}\n\nこの内容で申請しますか？\n{DRAFT}\n\n備考: [なし]"
    assert answered.user_message == "[申請する]\ncomment: 34"
    assert answered.bot_message == "申請を受け付けました。備考: 深夜帰宅のため"
    # The run's tokens are counted once, and the wait for the stream to open is not the reply's.
    assert (asked.bot_tokens, answered.bot_tokens, answered.bot_cost) == (63, 0, None)
    assert 0 < answered.ttft_ms <= answered.latency_ms < 300
    assert [(tag.node_id, tag.value) for tag in answered.tags if tag.name == "branch"] == [("ask", "submit")]
    assert "dummyFormToken" not in repr(row)


async def test_a_run_that_ended_before_the_stream_opened_still_gives_its_reply():
    only_the_end = RESUMED.split("\n\n")[-2] + "\n\n"
    row = await talk(RecordedDify(resumed=only_the_end).handle, ["hi", SUBMIT])
    assert row.requests[-1].bot_message == "申請を受け付けました。備考: 深夜帰宅のため"


@pytest.mark.parametrize(
    ("dify", "line", "ending", "detail", "answers"),
    [
        ({}, "next message", "paused", "one of: submit, cancel", 0),
        ({"paused": PAUSED.replace('"dummyFormToken00000000"', "null")}, SUBMIT, "paused", "a human's", 0),
        ({}, {"form": "approve"}, "paused", "one of: submit, cancel", 0),
        ({}, {"form": {"action": "submit", "inputs": {"note": "x"}}}, "persona_error", "It has: comment", 0),
        ({"status": 412}, SUBMIT, "http_error", "human_input_form_expired", 1),
    ],
)
async def test_a_form_that_is_not_answered(dify, line, ending, detail, answers):
    row = await talk((dify := RecordedDify(**dify)).handle, ["hi", line])
    assert (row.termination, len(dify.answers)) == (ending, answers)
    assert detail in row.detail
    assert row.requests[0].nodes[-1].node_id == "ask"


async def test_a_form_step_with_no_form_is_an_unmet_expectation():
    plain = (frame("message", answer="hello") + frame("message_end")).decode()
    (turn,) = (await talk(RecordedDify(plain).handle, ["hi", {"form": "submit"}, "thanks"])).requests
    assert [(check.check, check.passed) for check in turn.checks] == [("form: submit", False)]


async def test_a_file_goes_into_the_forms_input(tmp_path):
    (receipt := tmp_path / "receipt.pdf").write_bytes(b"%PDF")
    dify = RecordedDify(PAUSED.replace('"paragraph"', '"file"'))
    row = await talk(dify.handle, ["hi", {"form": "submit", "files": [str(receipt)]}])
    sent = {"type": "document", "transfer_method": "local_file", "upload_file_id": "file-1"}
    assert (row.termination, dify.answers[0]["inputs"]) == ("script_end", {"comment": sent})


async def test_a_workflow_goes_on_after_its_form():
    row = await talk(RecordedDify().handle, ["hi", SUBMIT, "never sent"], type="dify-workflow")
    assert (row.termination, row.turns) == ("max_turns", 2)
    assert "申請を受け付けました" in row.requests[-1].bot_message


async def test_open_streams_never_take_all_of_difys_places():
    async with serve(RecordedDify(places=10).handle) as url:
        rows = await rows_of(
            {
                "target": {"url": url, "api_key": "app-0123456789", "timeout": 10},
                "personas": [{"script": ["hi", {"form": "submit"}]}],
                "load": {"conversations": 40, "concurrency": 40, "think_time": 0.1},
            }
        )
    assert [row.termination for row in rows] == ["script_end"] * 40
