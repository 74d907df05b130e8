"""The size of report.html for the smallest run."""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import RunFailed
from benchmarks.peers import ROOT, release_source
from benchmarks.tables import aim, table, times
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings


async def _mebibytes(source: Path) -> float:
    with TemporaryDirectory() as scratch:
        scenario, run = Path(scratch, "one.yaml"), Path(scratch, "run")
        async with serving(BotSettings("en")) as url:
            keys = {"target": {"url": url, "api_key": "app-practice"}, "personas": [{"script": ["hello"]}]}
            scenario.write_text(json.dumps(keys), "utf-8")
            command = (sys.executable, "-m", "simulator", "run", scenario, "--out", run)
            process = await asyncio.create_subprocess_exec(*command, cwd=source, stdout=sys.stderr)
            if await process.wait():
                raise RunFailed(f"The run from {source} exited with {process.returncode}.")
        return (run / "report.html").stat().st_size / 2**20


def report_size(_: bool) -> None:
    """One scripted turn with the practice bot, by `doppelsim run`. The peer is the first release."""
    now, first = (asyncio.run(_mebibytes(source)) for source in (ROOT, release_source()))
    heads = ("doppelsim", "First release", "Ratio")
    table("MiB of report.html for one turn", heads, [(f"{now:.2f}", f"{first:.2f}", times(now, first))])
    aim("The report of one turn", now, 1.5, " MiB")
