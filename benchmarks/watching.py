"""The `watching` benchmark. Run as a module, it is the web app with one open page."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.clients import PRODUCT, Launch, prepare
from benchmarks.measure import Measurement, RunFailed, measure
from benchmarks.peers import ROOT
from benchmarks.tables import aim, table, times
from benchmarks.workload import Workload

WATCHED, UNWATCHED = "watched", "unwatched"
_JOB = "0" * 16
_POLL_SECONDS = 0.5


def watching(quick: bool) -> None:
    """A job of the web app that a page watches, against the same job with no output at all.

    The watched job keeps its live state, and the web app answers a page twice a second on the server's core.
    CPU is the job's own, for the workload of `cpu`. First-token error is for the 500 streams of `timing`.
    The two run five times in turn, and the middle figures are shown.
    """
    busy = Workload(200, 4000, turns=5)
    paced = Workload(500, 500, turns=6, first_token=0.2, gap=0.02, ramp=2 * (0.2 + 49 * 0.02))
    if quick:
        busy, paced = (
            replace(busy, conversations=200),
            replace(paced, concurrency=20, conversations=20, turns=2),
        )
    figures: dict[str, list[tuple[float, float, float]]] = {UNWATCHED: [], WATCHED: []}
    for _ in range(1 if quick else 5):
        for client, laps in figures.items():
            cost, timed = _measure(client, busy), _measure(client, paced)
            laps.append((cost.cpu_ms_a_turn, timed.error_p50_ms, timed.error_p99_ms))
    middle = {client: [*map(median, zip(*laps, strict=True))] for client, laps in figures.items()}
    base = middle[UNWATCHED]
    table(
        "Watching a run in the web app",
        ["Job", "CPU ms a turn", "Ratio", "First-token error p50 ms", "p99 ms"],
        [
            [client, f"{cpu:.3f}", times(cpu, base[0]), f"{p50:.2f}", f"{p99:.2f}"]
            for client, (cpu, p50, p99) in middle.items()
        ],
    )
    aim("CPU of a watched run", middle[WATCHED][0] / base[0], 1.05)
    aim("Added to the median first-token time", middle[WATCHED][1] - base[1], 0.1, " ms")
    aim("Added to its p99", middle[WATCHED][2] - base[2], 1, " ms")


def _measure(client: str, workload: Workload) -> Measurement:
    with ExitStack() as pages:

        def as_job(_: str, url: str, workload: Workload, folder: Path) -> Launch:
            command_line = prepare(PRODUCT, url, workload, folder)
            job = _write_job(client, folder)
            if client == WATCHED:
                _open_page(folder, pages)

            def read_ttft() -> dict[str, float]:
                live = job / "live.json"
                seen = json.loads(live.read_bytes())["requests"] if live.exists() else 0
                if seen != (workload.total_turns if client == WATCHED else 0):
                    raise RunFailed(f"the {client} job showed {seen} requests")
                return command_line.read_ttft()

            return Launch([sys.executable, "-m", "simulator.web.child", job], read_ttft)

        return measure(client, workload, as_job)


def _write_job(client: str, folder: Path) -> Path:
    job = folder / ".jobs" / _JOB
    job.mkdir(parents=True)
    fields = {
        "id": _JOB,
        "function": "simulator.web.tasks.runs:run" if client == WATCHED else "benchmarks.watching:unwatched",
        "arguments": {"scenario": json.loads((folder / "scenario.json").read_bytes())},
        "run": "run",
    }
    (job / "job.json").write_text(
        json.dumps(fields | {"title": "", "language": "en", "started_at": time.time()})
    )
    return job


def _open_page(folder: Path, pages: ExitStack) -> None:
    core = min(os.sched_getaffinity(0))
    command = [sys.executable, "-m", "benchmarks.watching", str(folder)]
    page = subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, preexec_fn=lambda: os.sched_setaffinity(0, {core})
    )
    pages.enter_context(page)
    pages.callback(page.kill)
    if not (page.stdout and page.stdout.readline()):
        raise RunFailed("the web app did not start")


async def unwatched(context: Any, scenario: dict[str, Any]) -> None:
    from simulator.jobs.run import run_scenario

    await run_scenario(scenario, context.folder / "run")


async def _serve_and_poll(folder: Path) -> None:
    import aiohttp

    from simulator.web.server import serving

    async with serving(folder) as server, aiohttp.ClientSession() as page:
        print("ready", flush=True)
        while True:
            url = f"{server.origin}/api/jobs/{_JOB}"
            await (await page.get(url, params={"token": server.access.token})).read()
            await asyncio.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    asyncio.run(_serve_and_poll(Path(sys.argv[1])))
