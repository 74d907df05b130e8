"""What a run, and a capacity search, say when the budget held them back or cannot know a cost."""

import asyncio

import simulator
from simulator.jobs.capacity import find_capacity
from tests.jobs.test_budget import WITH_KEY, codes
from tests.support.dify import FakeDify


async def test_a_small_budget_is_not_divided_and_says_that_it_held_the_load(tmp_path):
    async with FakeDify(usage={"total_tokens": 1000}, delay=0.01).running() as bot:
        scenario = bot.scenario({"conversations": 300, "concurrency": 300}, budget={"tokens": 10_000})
        run = await simulator.arun(scenario, tmp_path / "run", workers=8)
    assert (run.conversations["termination"].to_list(), len(bot.bodies)) == (["stop_phrase"] * 3, 9)
    assert any(item["message"].startswith("The budget held") for item in run.summary["warnings"])
    assert (run.status, "--set budget.tokens=" in run.summary["detail"]) == ("budget", True)


async def test_a_capacity_step_that_the_budget_held_back_does_not_pass(tmp_path):
    async with FakeDify(usage={"total_tokens": 1000}, delay=0.2).running() as bot:
        scenario = bot.scenario(budget={"tokens": 30_000}, thresholds=["error_rate < 1%"])
        run = await find_capacity(scenario, (100, 200), 0.4, tmp_path / "run")
    assert (run.status, run.summary["capacity"]["capacity"], len(bot.bodies) <= 31) == ("budget", None, True)


async def test_a_request_that_timed_out_may_have_been_billed(tmp_path):
    async def hang_on_the_second(request, body):
        await asyncio.sleep(600 if len(bot.bodies) == 2 else 0)

    async with FakeDify(interfere=hang_on_the_second).running() as bot:
        await simulator.arun(bot.scenario(target={"timeout": 1}), tmp_path / "run")
        run = await simulator.aresume(tmp_path / "run", changes=[WITH_KEY], retry=["timeout"])
    assert (run.turns["error"].count(), "cost_incomplete" in codes(run)) == (0, True)
