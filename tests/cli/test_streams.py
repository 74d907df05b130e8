"""A command whose reader has gone, as after `| head -1`."""

import asyncio
import os
import signal
import sys

import pytest

import simulator
from tests.support.commands import until, write_scenario
from tests.support.dify import KEY, FakeDify, GatedDify


async def start_with_no_reader(*arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "simulator", *map(str, arguments)),
            env=os.environ | {"DIFY_API_KEY": KEY},
            stdout=pipe,
            stderr=pipe,
        )


@pytest.mark.parametrize(("rule", "code"), [("error_rate < 1%", 0), ("turns.mean > 9", 1)])
async def test_the_run_finishes_with_its_own_exit_code(tmp_path, rule, code):
    async with FakeDify().running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 5}, thresholds=[rule]))
        process = await start_with_no_reader("run", scenario, "--out", tmp_path / "run")
        assert await process.wait() == code
    assert (tmp_path / "run" / "turns.parquet").exists()
    assert await (await start_with_no_reader("show", tmp_path / "run")).wait() == 0


async def test_ctrl_c_exits_130(tmp_path):
    async with GatedDify(allowed=0).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario())
        process = await start_with_no_reader("run", scenario, "--out", tmp_path / "run")
        await until(lambda: bot.held)
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130
    assert simulator.load(tmp_path / "run").manifest.detail is None
