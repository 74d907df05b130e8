"""Runs that are really killed, interrupted or short of disk or files, then resumed."""

import asyncio
import json
import os
import resource
import signal

import psutil
import pytest

import simulator
from tests.support.commands import doppelsim, ended, started, until, write_scenario
from tests.support.dify import FakeDify, GatedDify


def assert_whole(folder, bot, count):
    """Every planned conversation has one row, and none that had finished was run again."""
    run = simulator.load(folder)
    assert run.conversations.select("conversation", "termination").rows() == [
        (n, "stop_phrase") for n in range(count)
    ]
    assert run.turns.select("conversation", "turn").rows() == [
        (n, turn) for n in range(count) for turn in (1, 2, 3)
    ]
    assert set(run.conversations["remote_user"]) == bot.finished_users()
    assert (run.status, (folder / "journal").exists()) == ("finished", False)
    return run


def workers_of(process):
    return [
        child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())
    ]


async def test_kill_9_again_and_again(tmp_path):
    folder = tmp_path / "run"
    async with GatedDify(allowed=0).running() as bot:
        command = (
            "run",
            write_scenario(tmp_path, bot.scenario({"conversations": 60, "concurrency": 5})),
            "--out",
            folder,
        )
        for allowed in (0, 47, 31):
            bot.allow(allowed)
            async with started(*command) as process:
                await until(lambda: bot.held == 5)
                process.kill()
            await until(lambda: not bot.held)
            command = ("resume", folder)
            with max((folder / "journal").glob("*.jsonl")).open("ab") as journal:
                journal.write(b'{"conversation":59,"target":"default","persona":"\xe3\x81')
            if allowed == 47:
                summary = json.loads((await doppelsim("report", folder, "--json")).out)
                assert summary["status"] == "interrupted"
                assert summary["targets"]["default"]["conversations"] == len(bot.finished_users()) > 10
        bot.allow()
        assert (await doppelsim(*command)).code == 0
        requests = len(bot.bodies)
        assert ((await doppelsim(*command)).code, len(bot.bodies)) == (0, requests)
    assert set(assert_whole(folder, bot, 60).conversations["segment"]) == {1, 2, 3}


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGINT, 2)])
async def test_a_signal_writes_everything_and_prints_the_resume_command(tmp_path, number, workers):
    folder = tmp_path / "run"
    async with GatedDify(allowed=30).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 40, "concurrency": 6}))
        async with started(
            "run", scenario, "--out", folder, "--workers", workers, start_new_session=True
        ) as process:
            await until(lambda: bot.held == 6)
            # To the whole group, as a terminal sends it.
            os.killpg(process.pid, number)
            result = await ended(process)
        assert (result.code, f"doppelsim resume {folder}" in result.out) == (130, True)
        counts = json.loads((folder / "summary.json").read_text())["targets"]["default"]["termination_counts"]
        assert (counts["stop_phrase"], counts["cancelled"]) == (len(bot.finished_users()), 6)
        bot.allow()
        assert (await doppelsim("resume", folder, "--workers", 3 - workers)).code == 0
    assert set(assert_whole(folder, bot, 40).conversations["worker"]) == ({0, 1})


async def test_a_killed_worker_loses_nothing_finished_and_the_run_exits_3(tmp_path):
    folder = tmp_path / "run"
    async with GatedDify(allowed=40).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 80, "concurrency": 5}))
        async with started("run", scenario, "--out", folder, "--workers", 2) as process:
            await until(lambda: bot.held == 5)
            assert bot.peak_live == 5
            workers_of(process)[0].kill()
            result = await ended(process)
        assert (result.code, "died" in result.out) == (3, True)
        bot.allow()
        assert (await doppelsim("resume", folder)).code == 0
    assert_whole(folder, bot, 80)


async def test_a_killed_parent_leaves_no_worker_sending(tmp_path):
    async with FakeDify(delay=0.02).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"duration": 100}))
        async with started("run", scenario, "--out", tmp_path / "run", "--workers", 2) as process:
            await until(lambda: len(bot.bodies) > 50)
            assert len(workers_of(process)) == 2
            process.kill()
            # The workers hold the same pipes, so these close only when all have ended.
            async with asyncio.timeout(30):
                await ended(process)
    assert set(simulator.load(tmp_path / "run").conversations["worker"]) == {0, 1}


async def test_a_full_disk_exits_3_and_can_be_resumed(tmp_path, monkeypatch):
    # Python would store a compiled module cut off at the limit, and fail to import it from then on.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    folder = tmp_path / "run"
    async with FakeDify().running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 200, "concurrency": 2}))
        result = await doppelsim("run", scenario, "--out", folder, preexec_fn=small_disk)
        assert (result.code, "doppelsim resume" in result.out + result.err) == (3, True)
        assert len(bot.by_user) < 40
        assert (await doppelsim("resume", folder)).code == 0
    assert simulator.load(folder).conversations["termination"].to_list() == ["stop_phrase"] * 200
    assert not list(folder.glob(".*part*"))


async def test_running_out_of_files_is_the_simulators_fault(tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 100))

    async with FakeDify(turns=1, delay=1.5).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 150, "concurrency": 150}))
        result = await doppelsim("run", scenario, "--out", tmp_path / "run", preexec_fn=few_files)
    figures = simulator.load(tmp_path / "run").summary["targets"]["default"]
    assert (result.code, figures["error_rate"], "ran out of open files" in result.out) == (3, 0, True)
    assert (
        32
        < figures["termination_counts"]["stop_phrase"]
        == 150 - figures["termination_counts"]["simulator_error"]
    )


async def test_one_folder_has_one_writer_and_one_run(tmp_path):
    folder = tmp_path / "run"
    async with GatedDify(allowed=0).running() as bot:
        async with started("run", write_scenario(tmp_path, bot.scenario()), "--out", folder):
            await until(lambda: bot.held)
            for command in ("resume", "report"):
                result = await doppelsim(command, folder)
                assert (result.code, "in use" in result.err) == (2, True)
        with pytest.raises(simulator.InputError, match="never overwritten"):
            await simulator.arun(bot.scenario(), folder)
    assert len(bot.bodies) == 1
