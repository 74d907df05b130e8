import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
import polars as pl
import pytest

import simulator
from simulator.analysis.figures.waits import with_waits
from simulator.core.events import Notice
from simulator.errors import InputError
from simulator.jobs.run import run_scenario
from simulator.runner.executor import RunOptions
from tests.support.collector import TroubledDify, free_port, rows_by
from tests.support.commands import ended, started, write_scenario
from tests.support.dify import FakeDify
from tests.support.outputs import Recorder

# Read here, because each test starts without these variables.
REQUIRED = os.environ.get("DOPPELSIM_REQUIRE_PROMETHEUS")
MANUAL = (Path(__file__).parents[2] / "docs" / "dashboards.md").read_text(encoding="utf-8")


@pytest.fixture
async def prometheus(tmp_path):
    """A server with the manual's configuration. Yields the port that it scrapes, and a way to query it."""
    if not shutil.which("prometheus"):
        stop = pytest.fail if REQUIRED else pytest.skip
        stop("prometheus is not on PATH")
    scraped, address = free_port(), f"127.0.0.1:{free_port()}"
    config = re.search("```yaml\n(.*?)```", MANUAL, re.S)[1]
    (tmp_path / "prometheus.yml").write_text(config.replace("9464", str(scraped)).replace("5s", "500ms"))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *flags], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        async with aiohttp.ClientSession() as session:

            async def query(text, label="target"):
                """Waits until there is a result."""
                async with asyncio.timeout(40):
                    while True:
                        with suppress(aiohttp.ClientError):
                            answer = await session.get(
                                f"http://{address}/api/v1/query", params={"query": text}
                            )
                            if found := (await answer.json())["data"]["result"]:
                                return {one["metric"].get(label): float(one["value"][1]) for one in found}
                        await asyncio.sleep(0.1)

            try:
                yield scraped, query
            finally:
                server.kill()


async def test_a_real_server_gets_the_rows_of_two_workers_and_answers_the_manuals_queries(
    tmp_path, prometheus
):
    port, query = prometheus
    async with TroubledDify().running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"warm_up": 0.2, "think_time": 0.3}))
        await query("up")
        flags = ("--out", tmp_path / "run", "--workers", 2, "--prometheus", port)
        async with started("run", scenario, *flags) as process:
            assert await query("max_over_time(doppelsim_live_conversations[1m]) > 2")
            result = await ended(process)
    assert result.code == 0 and "Prometheus" not in result.err
    run = simulator.load(tmp_path / "run")
    # The process has gone, so this is after its last scrape.
    await query("up == 0")

    async def last(name, label="target"):
        return await query(f"last_over_time(doppelsim_{name}[1m]) > 0", label)

    outcomes = await last("requests_total", "outcome")
    assert (
        outcomes
        == rows_by(run.turns, "error")
        == {"ok": 30, "http_error": 1, "timeout": 1, "rate_limited": 1}
    )
    assert not run.turns["measured"].all()
    assert await query("last_over_time(doppelsim_live_conversations[1m])") == {None: 0}
    waits = with_waits(run.turns).collect().filter(pl.col("error").fill_null("timeout") == "timeout")
    for name in ("ttft", "latency"):
        seconds = waits[f"{name}_wait_ms"] / 1000
        assert await last(f"{name}_seconds_count") == {"default": 31}
        assert await last(f"{name}_seconds_sum") == {"default": pytest.approx(seconds.sum(), abs=0.001)}
        buckets = await last(f"{name}_seconds_bucket", "le")
        assert buckets == {bound: (seconds <= float(bound)).sum() for bound in buckets}

    panels = dict(
        re.findall(r"^\| (.+) \| `(.+)` \|$", MANUAL.partition("### Queries")[2].split("\n## ")[0], re.M)
    )
    assert len(panels) == 8
    assert await query(f"max_over_time({panels.pop('Live conversations')}[1m:100ms])") == {None: 4}
    endings = await query(panels.pop("Endings of the latest run"), "termination")
    assert endings == rows_by(run.conversations, "termination")
    for panel, text in panels.items():
        assert 0 < (await query(text))["default"] < 5, panel


async def test_with_no_scraper_a_run_warns_once_and_frees_its_port(tmp_path):
    port, notices = free_port(), Recorder(Notice)
    async with FakeDify().running() as bot:
        options = RunOptions(outputs=[notices], prometheus=port)
        run = await run_scenario(bot.scenario({"conversations": 2}), tmp_path / "run", options=options)
    assert run.exit_code == 0
    assert sum(f"127.0.0.1:{port}/metrics" in notice.text for notice in notices.events) == 1
    socket.create_server(("127.0.0.1", port)).close()


async def test_a_bad_port_or_a_missing_extra_is_refused_before_any_request(tmp_path, monkeypatch):
    async with FakeDify().running() as bot:
        # The preflight would fail on this key.
        scenario = bot.scenario(target={"api_key": "app-wrong"})
        with socket.create_server(("127.0.0.1", 0)) as taken:
            for port, said in ((taken.getsockname()[1], "is in use"), (0, "from 1 to"), (True, "from 1 to")):
                with pytest.raises(InputError, match=said):
                    await simulator.arun(scenario, tmp_path / "run", prometheus=port)
        monkeypatch.delitem(sys.modules, "simulator.outputs.prometheus")
        monkeypatch.setitem(sys.modules, "prometheus_client", None)
        with pytest.raises(InputError, match="--prometheus needs the extra `dashboards`"):
            await simulator.arun(scenario, tmp_path / "run", prometheus=free_port())
    assert not (tmp_path / "run").exists()
