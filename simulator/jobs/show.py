"""`show`: chosen transcripts of a run, which may still be going."""

from pathlib import Path
from typing import Any, NamedTuple

from simulator.analysis.transcripts.picking import Selection, pick
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.snapshot import open_run_or_snapshot


class Found(NamedTuple):
    transcripts: list[dict[str, Any]]
    matched: int  # before the limit
    still_running: bool


async def find_transcripts(path: Path, selection: Selection) -> Found:
    def find() -> Found:
        run = open_run_or_snapshot(path)
        return Found(*pick(run, selection), run.status == "running")

    return await in_thread(find)
