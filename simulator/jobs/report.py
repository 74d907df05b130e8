"""Brings the readable files of a run folder up to date: the tables, summary.json and report.html."""

import os
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from simulator.analysis.coverage.traffic import keep_traffic
from simulator.analysis.summary import summarise
from simulator.core.language import english, in_scenario_language
from simulator.core.language.stored import decode_whole, encode_whole
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.answers import refresh_answers
from simulator.store.files import delete, patiently, write_atomically
from simulator.store.folder import TABLES, Manifest, RunFolder, write_json
from simulator.store.journal import JournalIndex, read_checkpoints
from simulator.store.judgments import checks_begun
from simulator.store.labels import refresh_labels
from simulator.store.run import Run, reopened, unchanging
from simulator.store.scores import TABLE_OF
from simulator.store.tables import write_tables
from simulator.views.html import render_report


class StoredRun(Run):
    """A summary with no verdict is of an earlier release. It is worked out again, and its file stays."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        stored = super().summary
        return stored if "verdict" in stored else self.worked_out()

    def worked_out(self) -> dict[str, Any]:
        summary: dict[str, Any] = decode_whole(encode_whole(summarise(self)), dict)
        return summary


async def report_folder(path: Path) -> Run:
    """Writes the run's summary and report again."""
    return await in_thread(lambda: open_run(path, rewrite=True))


def open_run(path: str | os.PathLike[str], *, rewrite: bool = False) -> Run:
    """Opens a run. A killed one gets its tables first; any other is written to only with `rewrite`."""
    folder = RunFolder(Path(path))
    manifest = folder.read_manifest()
    if not (rewrite or _lacks_tables(folder, manifest) or not folder.summary_file.exists()):
        return StoredRun(folder, manifest)
    with folder.locked():
        return write_report(recover_run(folder))


def recover_run(folder: RunFolder) -> Run:
    """The run in a folder that the caller has locked, with tables built if it was killed."""
    manifest = folder.read_manifest()
    note_kill(folder, manifest)
    if _lacks_tables(folder, manifest):
        if manifest.status == "running":
            manifest.status, manifest.detail = (
                "interrupted",
                english("The run was killed, or its disk was full."),
            )
        finalize_tables(folder, manifest, JournalIndex(folder.journal, manifest.targets))
    elif _judge_was_killed(folder):
        refresh_scores(Run(folder, manifest))
        folder.write_manifest(manifest)
    return StoredRun(folder, manifest)


def note_kill(folder: RunFolder, manifest: Manifest) -> None:
    """The caller holds the lock, so whatever was left in progress is dead."""
    manifest.spending_lost |= manifest.status == "running" or _judge_was_killed(folder)


def finalize_tables(folder: RunFolder, manifest: Manifest, index: JournalIndex) -> None:
    """Builds the tables, and only then records the status: a crash in between leaves it "running"."""
    read_checkpoints(folder, manifest)
    for leftover in folder.path.glob(".parts-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    for leftover in folder.path.glob(".*.partial"):
        delete(leftover)
    delete(folder.summary_file)
    index.count_retries(manifest)
    write_tables(folder, manifest.run, index.lines())
    refresh_labels(Run(folder, manifest))
    refresh_scores(Run(folder, manifest))
    if manifest.status == "finished":
        manifest.retry = None
    folder.write_manifest(manifest)
    if manifest.status == "finished" and (manifest.capacity or not index.unfinished):
        # Renamed first: after a crash, a half-deleted journal would be read as a complete one.
        # One that another program has open stays, which costs only its space.
        with suppress(PermissionError):
            renamed = patiently(lambda: folder.journal.rename(folder.path / ".parts-journal"))
            shutil.rmtree(renamed, ignore_errors=True)


def write_report(run: Run) -> Run:
    """Writes summary.json and report.html, in a folder that the caller has locked."""
    refresh_answers(run)
    with unchanging(run):
        summary = summarise(run)
        write_json(run.paths.summary_file, summary)
        keep_traffic(run)
        with in_scenario_language(run.scenario.language):
            write_atomically(run.paths.report_file, render_report(run, summary))
    return reopened(run)


def refresh_scores(run: Run) -> None:
    """After a kill, or a change of the conversations."""
    if any(map(Path.exists, (run.paths.ledger_file, *map(run.paths.table_file, TABLE_OF.values())))):
        # Imported here, as it brings the model's client.
        from simulator.jobs.judge.tables import write_score_tables

        write_score_tables(run, run.scenario)


def _judge_was_killed(folder: RunFolder) -> bool:
    return not all(folder.table_file(TABLE_OF[check]).exists() for check in checks_begun(folder))


def _lacks_tables(folder: RunFolder, manifest: Manifest) -> bool:
    missing = not all(folder.table_file(name).exists() for name in TABLES)
    return folder.journal.exists() and (manifest.status == "running" or missing)
