"""The files that a run's page offers."""

import shutil
import threading
from pathlib import Path

import msgspec

from simulator.analysis.figures.labelled import labelled
from simulator.analysis.transcripts.picking import Selection
from simulator.core.language import tr, tr_plural, translate, worded
from simulator.errors import InputError
from simulator.jobs.export import AllLeftOut, export_run
from simulator.views.html import render_report
from simulator.views.html.served import Filters
from simulator.views.names import sentences
from simulator.web.read.library import OpenedRun
from simulator.web.workspace import file_stem

SUFFIXES = {"xlsx": ".xlsx", "openai": ".jsonl", "report": ".html"}


def write_download(
    opened: OpenedRun, kind: str, filters: Filters, scratch: Path, cancelled: threading.Event
) -> tuple[Path, str]:
    """The file, and what to tell the reader. With `clean` among the filters, as `export` without `--all`."""
    run, stem = opened.run, file_stem(opened.run.folder.name) or "run"
    file = scratch / "content" / (stem + SUFFIXES[kind])
    file.parent.mkdir()
    if kind == "report":
        summary = msgspec.structs.replace(opened.summary, labels=labelled(run))
        # The file has none of the web app's buttons.
        with worded(None):
            file.write_bytes(render_report(run, summary))
        return file, tr("Downloaded the report.")
    keys = opened.transcripts.matching(filters)
    if keys.is_empty():
        raise InputError(tr("No conversation matches."))
    try:
        exported = export_run(
            run,
            file,
            kind,
            everything=not filters.get("clean"),
            only=Selection(keys=keys),
            cancelled=cancelled,
        )
    except AllLeftOut:
        raise InputError(
            tr("All of these failed, looped or are duplicates. Clear the box to keep them.")
        ) from None
    said = [
        tr_plural("Downloaded {n:,} conversation.", "Downloaded {n:,} conversations.", exported.conversations)
    ]
    if left_out := len(keys) - exported.conversations:
        said.append(tr("{n:,} were left out.", n=left_out))
    if len(list(file.parent.iterdir())) > 1:
        file = Path(shutil.make_archive(str(scratch / stem), "zip", file.parent))
        said.append(tr("The attachments are in the same ZIP file."))
    return file, sentences(*said, *map(translate, exported.warnings))
