"""`compare`: the targets of one run, or two runs."""

from collections.abc import Sequence
from pathlib import Path

from simulator.analysis.compare.result import compare_runs
from simulator.analysis.model import Comparison
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.report import open_run


async def compare_folders(
    baseline: Path, candidate: Path | None = None, metrics: Sequence[str] = (), margin: float | None = None
) -> Comparison:
    return await in_thread(
        lambda: compare_runs(open_run(baseline), open_run(candidate) if candidate else None, metrics, margin)
    )
