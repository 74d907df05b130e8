"""`findings`, `answers` and `show`. They also read a run in progress, or one from an earlier release."""

from pathlib import Path
from typing import Any

from simulator.analysis.answers.model import QuestionTable
from simulator.analysis.answers.table import question_table
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.model import Summary
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.snapshot import open_run_or_snapshot
from simulator.store.run import Run


async def findings_in(path: Path) -> tuple[Run, list[Finding]]:
    run = await in_thread(lambda: open_run_or_snapshot(path))
    return run, await in_thread(lambda: findings_of(run))


async def questions_in(path: Path, most: int | None) -> tuple[Summary, QuestionTable]:
    run = await in_thread(lambda: open_run_or_snapshot(path))
    return await in_thread(lambda: (Summary.of(run), question_table(run, most)))


async def find_transcripts(path: Path, selection: Selection) -> tuple[list[dict[str, Any]], int, bool]:
    """With how many matched before the limit, and whether the run is still going."""
    run = await in_thread(lambda: open_run_or_snapshot(path))
    return *await in_thread(lambda: pick(run, selection)), run.status == "running"
