"""Reads a run that another process is still writing. Nothing in its folder is changed."""

import io
import os
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from simulator.analysis.answers.grade import graded
from simulator.errors import FolderInUse, RunError
from simulator.jobs.report import StoredRun, open_run
from simulator.store.folder import RunFolder
from simulator.store.journal import JournalIndex, read_checkpoints
from simulator.store.run import Run
from simulator.store.tables import write_tables


class Snapshot(StoredRun):
    """The conversations that had ended when it was made."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder, folder.read_manifest())
        self._tables: dict[str, bytes] = {}
        try:
            read_checkpoints(folder, self.manifest)
            with TemporaryDirectory() as scratch:
                index = JournalIndex(folder.journal, self.manifest.targets)
                index.count_retries(self.manifest)
                write_tables(RunFolder(Path(scratch)), self.manifest.run, index.lines())
                self._tables = {file.stem: file.read_bytes() for file in Path(scratch).glob("*.parquet")}
            for name, table in zip(("questions", "answers"), graded(self) or (), strict=False):
                table.write_parquet(data := io.BytesIO())
                self._tables[name] = data.getvalue()
        except (OSError, RunError):
            if folder.journal.exists():
                raise
        if not folder.journal.exists():
            # The run has ended meanwhile, so its own tables are complete.
            self.manifest, self._tables = folder.read_manifest(), {}

    def scan(self, table: str) -> pl.LazyFrame:
        return (
            pl.scan_parquet(io.BytesIO(self._tables[table])) if table in self._tables else super().scan(table)
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.worked_out()


def open_run_or_snapshot(path: str | os.PathLike[str]) -> Run:
    try:
        return open_run(path)
    except FolderInUse:
        return Snapshot(RunFolder(Path(path)))
