import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web

import simulator
from benchmarks.capacity import ModelBot, search_virtually
from simulator.analysis.capacity.aim import next_step
from simulator.analysis.capacity.deciding import best_step, held_step
from simulator.analysis.model import Distribution
from simulator.runner.setup import prepare
from simulator.runner.sizing import planned_traffic, workers_for
from simulator.views.html.wording import capacity_headline
from tests.support.commands import doppelsim, write_scenario
from tests.support.dify import FakeDify
from tests.support.servers import serve


@pytest.mark.parametrize("brief_error", [0.5, 1, 2])
@pytest.mark.parametrize("truth", [0, 1, 2, 31, 32, 33, 100, 777, 1000, 5000])
def test_full_steps_decide_within_5_percent_whatever_the_brief_ones_said(truth, brief_error):
    steps = []
    while aim := next_step(steps, 1, 1000):
        passed = aim.concurrency <= truth * (brief_error if aim.brief else 1)
        steps.append(
            SimpleNamespace(**aim._asdict(), passed=passed, thresholds=[], latency_ms=Distribution())
        )
    best = held_step(steps)
    assert min(truth, 1000) / 1.05 <= (best.concurrency if best else 0) <= truth
    assert sum(not step.brief for step in steps) <= (5 if brief_error == 1 else 12)


def test_a_queue_is_found_in_few_step_durations():
    found = search_virtually(ModelBot(4))
    # Four replies a second, for people who take 1.6 s to think and wait up to 2 s.
    assert found.result.capacity in (10, 11) and found.durations <= 8
    assert (best_step(found.result).seconds, best_step(found.result).brief) == (30, False)
    assert any(step.seconds < 7.5 for step in found.result.steps)


def test_a_few_quick_replies_to_one_person_do_not_make_an_idle_bot_look_full():
    steps = search_virtually(ModelBot(16, seed=10)).result.steps
    assert steps[2].latency_ms.mean > 1.5 * steps[0].latency_ms.mean
    assert [(step.concurrency, step.brief) for step in steps[:4]] == [(n, True) for n in (1, 4, 16, 64)]


def test_a_bot_that_sheds_load_is_fast_further_than_it_is_right():
    result = search_virtually(
        ModelBot(100, sheds_at=4, shed="『{}』ですね。ただいま混み合っております"), 20
    ).result
    assert 4 <= result.capacity <= 6 and result.fast_up_to == min(4 * result.capacity, 20)
    assert f"but right only up to {result.capacity}." in capacity_headline(result)


def test_shedding_is_found_where_no_message_came_twice_at_a_low_load():
    bot = ModelBot(1000, rewords=1.0, sheds_at=4, shed="„{}“? Bitte haben Sie etwas Geduld.")
    result = search_virtually(bot, 64, people=100).result
    assert result.limited_by == "answers" and 4 <= result.capacity <= 7


def test_a_fixed_answer_that_only_the_later_people_get_is_no_shedding():
    class Refusing(ModelBot):
        def _answer(self, message):
            is_late = int(message.split()[-1][:-1]) >= 40
            return "Bitte fragen Sie die Personalabteilung." if is_late else super()._answer(message)

    result = search_virtually(Refusing(1000, rewords=1.0), 64, people=100, repeats=0).result
    assert (result.capacity, result.limited_by) == (64, "max")


@pytest.mark.parametrize(
    ("load", "workers"),
    [
        ({"concurrency": 200, "duration": 60}, 1),
        ({"concurrency": 2000, "duration": 60}, 3),
        ({"concurrency": 2000, "duration": 60, "think_time": 60}, 1),
        ({"concurrency": 2000, "conversations": 50}, 1),
        ({"arrival_rate": "100/s", "duration": 60}, 2),
    ],
)
def test_auto_workers_follow_the_plan(load, workers):
    bot = {"url": "http://127.0.0.1:9/v1", "api_key": "app-x"}
    setup = prepare({"target": bot, "personas": [{"script": ["a", "b"]}], "load": {"think_time": 1} | load})
    assert workers_for(setup, planned_traffic(setup)) == workers


async def search(tmp_path, bot, *flags, load=None, rule="error_rate < 1%"):
    scenario = write_scenario(tmp_path, bot.scenario(load, thresholds=[rule]))
    return await doppelsim("capacity", scenario, "--step-duration", "0.8s", "--out", tmp_path / "run", *flags)


async def test_it_finds_where_a_bot_starts_to_refuse(tmp_path):
    async def refuse_past_five(request, body):
        return web.Response(status=429) if bot.active > 5 else None

    async with FakeDify(turns=1, delay=0.4, interfere=refuse_past_five).running() as bot:
        ended = await search(tmp_path, bot, "--min", 2, "--json")
    result = json.loads(ended.out)
    assert (ended.code, result["capacity"], result["limited_by"]) == (0, 5, "error_rate < 1%")
    steps = {step["concurrency"]: step for step in result["steps"]}
    assert [steps[people]["passed"] for people in (2, 5, 6, 8)] == [True, True, False, False]
    assert not result["is_floor"] and 4 < steps[5]["in_flight"] <= 5
    # Each step used fresh numbers, so no row replaced another.
    assert len(simulator.load(tmp_path / "run").turns) == len(bot.bodies)
    assert "Capacity: 5 live conversations" in (await doppelsim("report", tmp_path / "run")).out


async def test_a_load_that_was_not_reached_is_no_capacity(tmp_path):
    async with FakeDify(turns=1).running() as bot:
        ended = await search(tmp_path, bot, "--min", 10, "--json", load={"rate_limit": "20/s"})
    result = json.loads(ended.out)
    assert (ended.code, result["capacity"], result["limited_by"]) == (3, None, "simulator")
    assert "rate limit" in result["detail"] and result["is_floor"]


async def test_a_bot_that_stays_fast_by_refusing_does_not_hold(tmp_path):
    async def refuse_half(request, body):
        return web.Response(status=429) if len(bot.bodies) % 2 else None

    async with FakeDify(turns=1, delay=0.05, interfere=refuse_half).running() as bot:
        ended = await search(tmp_path, bot, "--json", rule="ttft_ms.p95 < 10s")
    result = json.loads(ended.out)
    assert (ended.code, result["capacity"], result["limited_by"]) == (1, None, "error_rate < 5%")


async def test_a_bot_that_dies_gives_only_a_lower_bound(tmp_path):
    async def die_past_three(request, body):
        if bot.active > 3:
            bot.handle = None

    async def gateway(request):
        return await bot.handle(request) if bot.handle else web.Response(status=502)

    bot = FakeDify(turns=1, delay=0.3, interfere=die_past_three)
    async with serve(gateway) as bot.url:
        ended = await search(tmp_path, bot, "--min", 2, "--json")
    result = json.loads(ended.out)
    assert (ended.code, result["capacity"], result["is_floor"], len(result["steps"])) == (3, 2, True, 2)


async def test_a_reply_that_never_ends_is_no_queue(tmp_path):
    async def ramble(request, body):
        await (stream := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        await stream.write(b'data: {"event": "message", "answer": "and so on"}\n\n')
        await asyncio.sleep(1)
        return stream

    async with FakeDify(interfere=ramble).running() as bot:
        changes = ["target.timeout=0.5", "load.conversations=1"]
        run = await simulator.arun(bot.scenario(), tmp_path / "run", changes=changes)
    assert run.summary["targets"]["default"]["errors"][0]["advice"].startswith("That is no queue")


async def test_it_needs_thresholds(tmp_path):
    async with FakeDify().running() as bot:
        ended = await doppelsim("capacity", write_scenario(tmp_path, bot.scenario()))
    assert (ended.code, "thresholds" in ended.err, bot.bodies) == (2, True, [])
