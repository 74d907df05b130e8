"""The `watching` benchmark. Run as a module, it is the web app with one open page."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.clients import PRODUCT, Launch, prepare
from benchmarks.measure import Measurement, RunFailed, measure
from benchmarks.overhead import overhead_table, overheads
from benchmarks.peers import ROOT
from benchmarks.tables import aim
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
    middle = overheads([UNWATCHED, WATCHED], _measure, turns=5, quick=quick)
    base, watched = middle[UNWATCHED], middle[WATCHED]
    overhead_table("Watching a run in the web app", "Job", middle, base)
    aim("CPU of a watched run", watched.cpu_ms / base.cpu_ms, 1.05)
    aim("Added to the median first-token time", watched.p50_ms - base.p50_ms, 0.1, " ms")
    aim("Added to its p99", watched.p99_ms - base.p99_ms, 1, " ms")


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
