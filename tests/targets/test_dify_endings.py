"""Streams and errors of Dify versions that the recordings lack."""

import pytest
from aiohttp import web

from simulator.errors import RunError
from simulator.jobs.run import run_scenario
from tests.support.dify import FakeDify, frame, streaming
from tests.support.servers import serve
from tests.support.turns import one_turn
from tests.targets.test_recordings import replayed


@pytest.mark.parametrize(
    ("pieces", "status", "reply"),
    [
        (["Hel", "lo"], "succeeded", "Hello"),
        ([], "partial-succeeded", "Hello"),
        (["Hel"], "stopped", None),
    ],
)
async def test_a_finished_workflow_needs_no_message_end(pieces, status, reply):
    end = frame(
        "workflow_finished", data={"status": status, "outputs": {"answer": "Hello"}, "total_tokens": 7}
    )
    turn = await one_turn(streaming(*(frame("message", answer=piece) for piece in pieces), end))
    assert (turn.bot_message, turn.error, turn.bot_tokens) == (
        reply,
        None if reply else "invalid_response",
        7,
    )


async def test_the_models_of_an_iteration_count_once():
    turn = (await replayed("1.15.0/iteration_parallel_rag_streaming.json#0")).requests[-1]
    assert (turn.bot_tokens, turn.bot_prompt_tokens, turn.bot_completion_tokens) == (2376, 2183, 193)
    assert turn.bot_cost == pytest.approx(0.0004432)


@pytest.mark.parametrize(("mode", "reasoning"), [("agent", "Look it up.\n\nFound it."), ("agent-chat", None)])
async def test_a_new_agents_thoughts_are_its_reasoning(tmp_path, mode, reasoning):
    thoughts = [("a", "Look"), ("a", "Look it up."), ("b", "Found it."), ("c", "30 days.")]
    frames = [frame("agent_thought", id=step, thought=text) for step, text in thoughts]
    answer = streaming(*frames, frame("agent_message", answer="30 days."), frame("message_end"))
    async with FakeDify(info={"mode": mode}, interfere=lambda request, _: answer(request)).running() as dify:
        run = await run_scenario(dify.scenario(personas=[{"script": ["hi"]}]), tmp_path / "run")
    assert run.turns.select("bot_message", "reasoning").row(0) == ("30 days.", reasoning)


@pytest.mark.parametrize("code", ["app_unavailable", "agent_not_published"])
async def test_an_unpublished_app_is_not_a_wrong_url(tmp_path, code):
    async def handler(request):
        refusal = {"code": code, "message": "App unavailable", "status": 400}
        return (
            web.json_response({}) if request.path.endswith("info") else web.json_response(refusal, status=400)
        )

    async with serve(handler) as url:
        scenario = {"target": {"url": url, "api_key": "app-0123456789"}, "personas": [{"script": ["hi"]}]}
        with pytest.raises(RunError, match=r"target\.api_key: the key's app is not published"):
            await run_scenario(scenario, tmp_path / "run")


@pytest.mark.parametrize(
    ("status", "code", "message", "ending"),
    [
        (429, "rate_limit_error", "Workflow execution quota limit reached for tenant 1", "cancelled"),
        (400, "provider_quota_exceeded", "Your quota has been exhausted.", "cancelled"),
        (429, "rate_limit_error", "[gemini] Quota exceeded for requests per minute", "rate_limited"),
    ],
)
async def test_only_a_spent_quota_stops_the_run(tmp_path, status, code, message, ending):
    async def refuse(request, body):
        return web.json_response({"code": code, "message": message, "status": status}, status=status)

    async with FakeDify(interfere=refuse).running() as dify:
        run = await run_scenario(dify.scenario({"conversations": 3, "concurrency": 1}), tmp_path / "run")
    is_spent = ending == "cancelled"
    assert (set(run.conversations["termination"]), len(dify.bodies)) == ({ending}, 1 if is_spent else 3)
    assert ("quota is spent" in (run.folder / "summary.json").read_text("utf-8")) == is_spent
