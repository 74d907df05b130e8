"""Brings the readable files of a run folder up to date: the tables, summary.json and report.html."""

import os
import shutil
from pathlib import Path

from simulator.analysis.summary import summarise
from simulator.records import Spend
from simulator.store.files import write_whole
from simulator.store.folder import TABLES, Manifest, RunFolder, write_json
from simulator.store.journal import JournalIndex, last_meters
from simulator.store.run import Run
from simulator.store.tables import write_tables
from simulator.views.html import render_report


def open_run(path: str | os.PathLike[str], *, rewrite: bool = False) -> Run:
    """Opens a run. A killed one gets its tables first; any other is written to only with `rewrite`."""
    folder = RunFolder(Path(path))
    manifest = folder.read_manifest()
    if not (rewrite or _lacks_tables(folder, manifest) or not folder.summary_file.exists()):
        return Run(folder, manifest)
    with folder.locked():
        return write_report(recovered(folder))


def recovered(folder: RunFolder) -> Run:
    """The run in a folder that the caller has locked, with tables built if it was killed."""
    manifest = folder.read_manifest()
    if _lacks_tables(folder, manifest):
        if manifest.status == "running":
            manifest.status, manifest.detail = "interrupted", "The run was killed, or its disk was full."
        settle(folder, manifest, JournalIndex(folder.journal, manifest.targets))
    return Run(folder, manifest)


def read_meters(folder: RunFolder, manifest: Manifest) -> None:
    """Takes each segment's position and spending from the journal, which knows them even after a kill."""
    for number, segment in enumerate(manifest.segments):
        if meters := last_meters(folder.journal, number):
            segment.position = max(meter.position for meter in meters)
            segment.model = sum((meter.model for meter in meters), Spend())
            segment.bot = sum((meter.bot for meter in meters), Spend())


def settle(folder: RunFolder, manifest: Manifest, index: JournalIndex) -> None:
    """Builds the tables, and only then records the status: a crash in between leaves it "running"."""
    read_meters(folder, manifest)
    for leftover in folder.path.glob(".parts-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    for leftover in folder.path.glob(".*.partial"):
        leftover.unlink(missing_ok=True)
    folder.summary_file.unlink(missing_ok=True)
    write_tables(folder, manifest.run, index.lines())
    folder.write_manifest(manifest)
    if manifest.status == "finished" and (manifest.capacity or not index.unsettled):
        # Renamed first, since half a journal would pass for a whole one.
        shutil.rmtree(folder.journal.rename(folder.path / ".parts-journal"), ignore_errors=True)


def write_report(run: Run) -> Run:
    """Writes summary.json and report.html, in a folder that the caller has locked."""
    summary = summarise(run)
    write_json(run.files.summary_file, summary)
    write_whole(run.files.report_file, render_report(run, summary))
    return Run(run.files, run.manifest)


def _lacks_tables(folder: RunFolder, manifest: Manifest) -> bool:
    missing = not all(folder.table_file(name).exists() for name in TABLES)
    return folder.journal.exists() and (manifest.status == "running" or missing)
