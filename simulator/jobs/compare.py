"""`compare`: the targets of one run, or two runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simulator.analysis.compare import compare_runs
from simulator.core.eventloop import in_thread
from simulator.jobs.report import open_run


async def compare_folders(
    baseline: Path, candidate: Path | None = None, metrics: Sequence[str] = (), margin: float | None = None
) -> dict[str, Any]:
    return await in_thread(
        lambda: compare_runs(open_run(baseline), open_run(candidate) if candidate else None, metrics, margin)
    )
