"""A real Dask scheduler and two workers on loopback."""

import asyncio
import json
import pickle
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import distributed
import pytest

import simulator
from simulator.core.events import TurnFinished
from simulator.jobs.run import run_scenario
from simulator.runner.cluster_keys import is_in_clear
from simulator.runner.cluster_worker import HEARTBEAT_TIMEOUT
from simulator.runner.executor import RunOptions
from tests.jobs.test_budget import codes
from tests.runner.test_crashes import assert_whole
from tests.support.collector import Collector
from tests.support.commands import doppelsim, ended, started, until, write_scenario
from tests.support.dify import KEY, FakeDify, GatedDify, frame, streaming
from tests.support.exports import export
from tests.support.outputs import Recorder
from tests.targets.test_dify import closed_port_url


@contextmanager
def dask(folder, *arguments):
    with (folder / "dask.log").open("ab") as log:
        options = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *options], cwd=folder, stderr=log
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture
async def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    file = home / "scheduler.json"
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask(home, "scheduler", "--port", "0", "--scheduler-file", file))
        options = ("--scheduler-file", file, "--no-nanny", "--nthreads", "2", "--local-directory", home)
        workers = [stack.enter_context(dask(home, "worker", *options)) for _ in range(2)]
        await until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        async with distributed.Client(address, asynchronous=True, set_as_default=False) as client:
            await client.wait_for_workers(2)
        yield address, workers, scheduler
    assert KEY not in (home / "dask.log").read_text()


async def until_nothing_is_left(address):
    def kept(dask_scheduler):
        parts = dask_scheduler.extensions
        return [
            *parts["queues"].queues,
            *parts["variables"].variables,
            *parts["events"]._events,
            *dask_scheduler.tasks,
        ]

    async with distributed.Client(address, asynchronous=True, set_as_default=False) as client:
        for _ in range(400):
            if not (left := await client.run_on_scheduler(kept)):
                return
            await asyncio.sleep(0.05)
    assert not left


async def test_a_lost_worker_is_not_rerun_and_the_run_resumes(tmp_path, cluster):
    (address, workers, _), folder = cluster, tmp_path / "run"

    def journalled():
        return sum(file.read_bytes().count(b"\n") for file in folder.glob("journal/*.jsonl"))

    async with GatedDify(allowed=60).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 100, "concurrency": 6}))
        async with started("run", scenario, "--out", folder, "--dask", address) as process:
            # Rows are sent back during the run.
            await until(lambda: bot.held == 6 and journalled() == len(bot.finished_users()))
            requests = len(bot.bodies)
            workers[0].kill()
            result = await ended(process)
        assert (result.code, "was lost" in result.out, len(bot.bodies), bot.peak_live) == (
            3,
            True,
            requests,
            6,
        )
        assert set(simulator.load(folder).conversations["worker"]) == {0, 1}
        bot.allow()
        assert (await doppelsim("resume", folder, "--dask", address)).code == 0
    assert "cost_incomplete" in codes(assert_whole(folder, bot, 100))
    await until_nothing_is_left(address)


async def test_an_interrupt_a_killed_client_and_a_killed_scheduler(tmp_path, cluster):
    (address, _, scheduler), folder = cluster, tmp_path / "run"
    async with GatedDify(allowed=0).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"duration": 100}))
        async with started("run", scenario, "--out", folder, "--dask", address) as process:
            await until(lambda: bot.held == 10)
            process.send_signal(signal.SIGINT)
            assert (await ended(process)).code == 130
        await until(lambda: not bot.held)
        await until_nothing_is_left(address)

        async with started("resume", folder, "--dask", address):
            await until(lambda: bot.held == 10)
        # Well before the heartbeat would time out.
        async with asyncio.timeout(HEARTBEAT_TIMEOUT * 0.8):
            await until(lambda: not bot.held)
        await until_nothing_is_left(address)
        assert (len(bot.bodies), "cost_incomplete" in codes(simulator.load(folder))) == (20, True)

        async with started("resume", folder, "--dask", address) as process:
            await until(lambda: bot.held == 10)
            scheduler.kill()
            result = await ended(process)
        assert (result.code, "scheduler stopped answering" in result.out) == (3, True)
        assert "distributed" not in result.err
        await until(lambda: not bot.held)
    assert len(bot.bodies) == 30


async def test_tls_without_certificates_names_what_is_missing(tmp_path):
    async with FakeDify().running() as bot:
        with pytest.raises(simulator.InputError, match="TLS needs certificates"):
            await simulator.arun(bot.scenario(), tmp_path / "run", dask=f"tls{closed_port_url()[4:-3]}")


async def test_events_come_back_with_their_texts_and_reach_a_collector(tmp_path, cluster, monkeypatch):
    output = Recorder(TurnFinished, contents=True)
    async with FakeDify().running() as bot, Collector().running() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        options = RunOptions(dask=cluster[0], outputs=[output], otel=True)
        run = await run_scenario(bot.scenario({"conversations": 20}), tmp_path / "run", options=options)
    assert sorted(event.turn.bot_message for event in output.events) == sorted(run.turns["bot_message"])
    assert len(output.events) == 60
    collector.assert_has(run.turns, run.conversations)
    await until_nothing_is_left(cluster[0])


async def test_off_loopback_no_key_is_sent_and_workers_read_their_own(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("simulator.runner.cluster_keys.is_loopback", lambda host: False)
    monkeypatch.setenv("BOT_KEY", KEY)
    # Only this machine knows it, from the DSL.
    of_app = [{"name": "crm", "value_type": "secret", "value": "blue-horse-7"}]
    data = export([], inputs=(), environment_variables=of_app)
    (tmp_path / "app.yml").write_text(json.dumps(data))
    sent, submit = [], distributed.Client.submit

    def noting(client, *arguments, **options):
        sent.append(pickle.dumps(arguments))
        return submit(client, *arguments, **options)

    async def says_it(request, body):
        return await streaming(frame("message", answer="It is blue-horse-7.") + frame("message_end"))(request)

    monkeypatch.setattr(distributed.Client, "submit", noting)
    async with FakeDify(interfere=says_it).running() as bot:
        scenario = bot.scenario(
            {"conversations": 2}, {"dsl": str(tmp_path / "app.yml")}, stop={"max_turns": 1}
        )
        with pytest.raises(simulator.InputError, match=r"`target\.api_key` is written out"):
            await simulator.arun(scenario, tmp_path / "run", dask=cluster[0])
        scenario["target"]["api_key"] = "${BOT_KEY}"
        with pytest.raises(simulator.InputError, match="BOT_KEY is not set on the worker"):
            await simulator.arun(scenario, tmp_path / "run", dask=cluster[0])
        assert (bot.bodies, (tmp_path / "run").exists()) == ([], False)
        # The workers run in this folder.
        home = next(part for part in reversed(cluster[1][0].args) if isinstance(part, Path))
        (home / ".env").write_text(f"BOT_KEY={KEY}")
        run = await simulator.arun(scenario, tmp_path / "run", dask=cluster[0])
    assert run.turns["bot_message"].to_list() == ["It is [redacted]."] * 2
    assert len(sent) == 2 and not any(KEY.encode() in task or b"blue-horse" in task for task in sent)


def test_which_clusters_are_in_clear():
    safe = ["tcp://127.0.0.1:1", "tcp://[::1]:1", "localhost:1", "tls://10.0.0.1:1"]
    assert not is_in_clear(safe) and is_in_clear([*safe, "tcp://10.0.0.2:1"]) and is_in_clear(["box:1"])


async def test_a_missing_scheduler_is_reported_before_any_message(tmp_path):
    async with FakeDify().running() as bot:
        with pytest.raises(simulator.RunError, match="no scheduler answers"):
            await simulator.arun(bot.scenario(), tmp_path / "run", dask=f"tcp{closed_port_url()[4:-3]}")
    assert (bot.bodies, (tmp_path / "run").exists()) == ([], False)
