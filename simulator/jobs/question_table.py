"""`answers`: the table of questions of a stored run."""

from pathlib import Path

from simulator.analysis.answers.model import QuestionTable
from simulator.analysis.answers.table import question_table
from simulator.analysis.model import Summary
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.snapshot import open_run_or_snapshot


async def questions_in(path: Path, most: int | None) -> tuple[Summary, QuestionTable]:
    """It also works for a run in progress, or from an earlier release."""

    def read() -> tuple[Summary, QuestionTable]:
        run = open_run_or_snapshot(path)
        return Summary.of(run), question_table(run, most)

    return await in_thread(read)
