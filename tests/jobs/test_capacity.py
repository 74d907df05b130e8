import json

import pytest
from aiohttp import web

import simulator
from simulator.jobs.capacity import next_concurrency
from tests.support.commands import doppelsim, write_scenario
from tests.support.dify import FakeDify
from tests.support.servers import serve


@pytest.mark.parametrize("truth", [0, 1, 2, 31, 32, 33, 100, 777, 1000, 5000])
def test_the_search_ends_within_5_percent_in_few_steps(truth):
    tried = {}
    while level := next_concurrency(tried, 1, 1000):
        assert level not in tried
        tried[level] = level <= truth
    found = max((level for level, held in tried.items() if held), default=0)
    assert min(truth, 1000) / 1.05 <= found <= truth
    assert len(tried) <= 16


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
    assert [(step["concurrency"], step["passed"]) for step in result["steps"]] == [
        *((2, True), (4, True), (8, False), (6, False), (5, True))
    ]
    assert not result["is_floor"]
    assert 4 < result["steps"][-1]["in_flight"] <= 5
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


async def test_it_needs_thresholds(tmp_path):
    async with FakeDify().running() as bot:
        ended = await doppelsim("capacity", write_scenario(tmp_path, bot.scenario()))
    assert (ended.code, "thresholds" in ended.err, bot.bodies) == (2, True, [])
