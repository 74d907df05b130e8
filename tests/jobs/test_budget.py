"""Budgets, and what a resume may and may not change."""

import asyncio
import socket
import sys

import pytest
from aiohttp import web

import simulator
from simulator.errors import InputError
from tests.support.commands import doppelsim, started, until, write_scenario
from tests.support.dify import KEY, FakeDify
from tests.support.servers import completion, serve
from tests.support.virtual import in_virtual_time

WITH_KEY = f"target.api_key={KEY}"


async def resume(folder, *changes):
    return await simulator.aresume(folder, changes=changes)


def codes(run):
    return [warning["code"] for warning in run.summary["warnings"]]


@pytest.mark.parametrize(("key", "limit", "unit"), [("tokens", 3000, 1), ("usd", 0.06, 2e-5)])
async def test_a_budget_covers_the_model_and_the_bot_across_resumes(tmp_path, key, limit, unit):
    calls = []

    async def model(request):
        calls.append(request)
        return completion(f"Answer {len(calls)}.")

    def spent():
        return {
            "tokens": 40 * len(calls) + 60 * len(bot.bodies),
            "usd": 0.001 * (len(calls) + len(bot.bodies)),
        }[key]

    async with FakeDify(delay=0.01).running() as bot, serve(model) as url:
        llm = {"model": "m", "url": url, "price": {"input": 25, "output": 25}}
        scenario = bot.scenario(
            {"conversations": 30, "concurrency": 4}, personas=["a nurse"], llm=llm, budget={key: limit}
        )
        run = await simulator.arun(scenario, tmp_path / "run")
        for times in (1, 1, 2):
            assert (run.status, run.exit_code, run.summary["spent"][key]) == (
                "budget",
                3,
                pytest.approx(spent()),
            )
            before = spent()
            run = await resume(run.folder, WITH_KEY, f"budget.{key}={limit * times}")
            assert limit * times - 300 * unit <= spent() <= limit * times + 4 * 60 * unit
            assert times == 2 or spent() == before
        run = await resume(run.folder, WITH_KEY, f"budget.{key}={limit * 10}")
    assert (run.exit_code, run.conversations["termination"].to_list()) == (0, ["stop_phrase"] * 30)
    assert run.summary["spent"][key] == pytest.approx(spent())
    assert "cost_incomplete" not in codes(run)


async def test_a_spent_budget_does_not_wait_for_the_models_queue(tmp_path):
    async def model(request):
        return completion("Hello.")

    # At two calls a second, the queue would outlast this test's time limit.
    async with FakeDify().running() as bot, serve(model) as url:
        llm = {"model": "m", "url": url, "rate_limit": "2/s"}
        load = {"conversations": 400, "concurrency": 400}
        scenario = bot.scenario(load, personas=["a nurse"], llm=llm, budget={"tokens": 150})
        run = await simulator.arun(scenario, tmp_path / "run")
    assert set(run.conversations["termination"]) == {"budget"}


async def test_workers_keep_to_one_budget(tmp_path):
    async with FakeDify(delay=0.01).running() as bot:
        stop = {"max_turns": 1}
        scenario = bot.scenario({"conversations": 500, "concurrency": 5}, budget={"tokens": 6000}, stop=stop)
        run = await simulator.arun(scenario, tmp_path / "run", workers=2)
    assert (run.status, run.summary["spent"]["tokens"]) == ("budget", 60 * len(bot.bodies))
    assert (100 <= len(bot.bodies) <= 102, set(run.conversations["worker"])) == (True, {0, 1})


async def test_what_a_killed_conversation_spent_still_counts(tmp_path):
    async def hang_on_the_third(request, body):
        await asyncio.sleep(600 if len(bot.bodies) == 3 else 0)

    async with FakeDify(interfere=hang_on_the_third).running() as bot:
        async with started("run", write_scenario(tmp_path, bot.scenario()), "--out", tmp_path / "run"):
            await until(
                lambda: any(b'"tokens":120' in file.read_bytes() for file in tmp_path.rglob("*.meter"))
            )
        run = await resume(tmp_path / "run", WITH_KEY)
    assert (len(run.turns), run.summary["spent"]["tokens"]) == (3, 300)


async def test_unreported_usage_gives_a_warning(tmp_path):
    async with FakeDify(usage=None).running() as bot:
        run = await simulator.arun(bot.scenario(budget={"tokens": 1000}), tmp_path / "run")
    assert ("cost_incomplete" in codes(run), run.summary["targets"]["default"]["bot_tokens"]) == (True, None)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse what the backlog cannot hold.")
@pytest.mark.parametrize(("backlog", "warns"), [(0, False), (8, True)])
async def test_a_request_that_never_connected_leaves_the_cost_complete(tmp_path, backlog, warns):
    # Nothing accepts here, and the preflight's connection fills a backlog of 0.
    with socket.create_server(("127.0.0.1", 0), backlog=backlog) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        target = {
            "type": "http",
            "url": url,
            "body": {"text": "{{ message }}"},
            "answer": "text",
            "timeout": 0.3,
        }
        scenario = {"target": target, "personas": [{"script": ["hi"]}], "budget": {"tokens": 10**6}}
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.turns["error"].item(), "cost_incomplete" in codes(run)) == ("timeout", warns)


@in_virtual_time
async def test_an_empty_quota_stops_the_run_and_a_resume_runs_those_again(tmp_path):
    quota = [9]

    async def model(request):
        quota[0] -= 1
        if quota[0] < 0:
            return web.json_response(
                {"error": {"code": "insufficient_quota", "message": "Pay up."}}, status=429
            )
        return completion(f"Answer {quota[0]}.")

    async with FakeDify().running() as bot, serve(model) as url:
        llm = {"model": "m", "url": url}
        scenario = bot.scenario({"conversations": 10, "concurrency": 2}, personas=["a nurse"], llm=llm)
        run = await simulator.arun(scenario, tmp_path / "run")
        assert (run.exit_code, run.summary["targets"]["default"]["error_rate"], quota[0] >= -32) == (
            3,
            0,
            True,
        )
        assert "out of quota" in run.summary["detail"]
        quota[0] = 1000
        run = await resume(run.folder, WITH_KEY)
    assert run.conversations["termination"].to_list() == ["stop_phrase"] * 10


async def test_a_resume_refuses_a_changed_plan_and_keeps_the_bots_failures(tmp_path):
    async def fail_the_first(request, body):
        return web.Response(status=500) if len(bot.bodies) == 1 else None

    people = tmp_path / "people.csv"
    people.write_text("name,script_1,script_2\nAki,a,b\nRen,c,d\n")
    async with FakeDify(interfere=fail_the_first).running() as bot:
        scenario = bot.scenario(
            {"conversations": 6, "concurrency": 1}, personas=str(people), budget={"tokens": 100}
        )
        folder = (await simulator.arun(scenario, tmp_path / "run")).folder
        requests = len(bot.bodies)
        with pytest.raises(InputError, match=r"--set target\.api_key="):
            await resume(folder)
        for change in (
            "seed=1",
            "load.conversations=7",
            "stop.max_turns=3",
            "target.url=http://127.0.0.1:9/v1",
        ):
            with pytest.raises(InputError, match=f"`{change.partition('=')[0]}` would change the plan"):
                await resume(folder, WITH_KEY, change)
        people.write_text("name,script_1,script_2\nAki,a,b\nRen,c,changed\n")
        with pytest.raises(InputError, match=r"people.csv has changed .*personas\[1\].script\[1\]"):
            await resume(folder, WITH_KEY)
        assert len(bot.bodies) == requests
        people.unlink()
        run = await resume(folder, WITH_KEY, "budget.tokens=null")
    assert run.conversations["termination"].to_list() == ["http_error"] + ["script_end"] * 5
    assert KEY not in (folder / "run.json").read_text()


async def test_check_shows_one_conversation_and_estimates_the_run(tmp_path):
    async def model(request):
        return completion("I am 34.")

    async with FakeDify().running() as bot, serve(model) as url:
        llm = {"model": "m", "url": url, "price": {"input": 25, "output": 25}}
        load = {"conversations": 200, "rate_limit": "1/s"}
        scenario = bot.scenario(
            load, personas=[{"script": list("abc")}, "a nurse"], llm=llm, budget={"usd": 0.45}
        )
        result = await doppelsim("check", write_scenario(tmp_path, scenario), cwd=tmp_path)
    assert (result.code, len(bot.by_user), (tmp_path / "reports").exists()) == (0, 1, False)
    shown = " ".join(result.out.split())
    assert "user I am 34. bot 1: I am 34." in shown
    assert "Requests 600 Tokens bot 36,000, personas 12,000 Cost $0.90 Time 10 min 0 s" in shown
    assert "`budget.usd` would stop it about 50%" in shown


@pytest.mark.parametrize("budget", [{"tokens": 5000}, {"usd": 0.005}])
@pytest.mark.parametrize("ending", [b"data: [DONE]\n\n", b""])
async def test_a_stream_without_usage_counts_by_its_size(tmp_path, budget, ending):
    words = b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n' % (b"word " * 600)

    async def bot(request):
        return web.Response(body=words + ending, content_type="text/event-stream")

    async with serve(bot) as url:
        target = {"type": "openai", "url": url, "model": "m", "price": {"input": 1, "output": 1}}
        load = {"conversations": 50, "concurrency": 1}
        scenario = {"target": target, "personas": [{"script": ["hi"]}], "load": load, "budget": budget}
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.status, len(run.turns), "cost_incomplete" in codes(run)) == ("budget", 5, True)
