"""Keeps a run's tables `questions` and `answers` up to date."""

from simulator.analysis.answers.grade import graded
from simulator.store.files import atomic_path
from simulator.store.run import Run


def refresh_answers(run: Run) -> None:
    """In a folder that the caller has locked. A run with no questions gets neither table."""
    if tables := graded(run):
        for name, table in zip(("questions", "answers"), tables, strict=True):
            with atomic_path(run.paths.table_file(name)) as scratch, scratch.open("wb") as file:
                table.write_parquet(file)
