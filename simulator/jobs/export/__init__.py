"""A run's conversations as a dataset."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simulator.analysis.transcripts.picking import Selection, matching
from simulator.analysis.transcripts.usable import choose
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.language import english, tr, tr_plural, translate
from simulator.core.timing.eventloop import finish_before_cancelling, in_thread
from simulator.errors import RunError, bad_input, did_you_mean
from simulator.jobs.export.files import with_copies_beside
from simulator.jobs.export.jsonl import write_openai, write_sharegpt
from simulator.jobs.export.layout import Layout
from simulator.jobs.export.masking import masked_dialogue
from simulator.jobs.export.protected import inputs_of, refuse_own_file
from simulator.jobs.export.scenario import write_scenario
from simulator.jobs.export.turn_table import write_csv
from simulator.jobs.export.workbook import write_xlsx
from simulator.jobs.report import open_run
from simulator.store.destination import check_destination, refuse_to_replace
from simulator.store.dialogues import Dialogue, dialogues
from simulator.store.files import atomic_path
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.views.names import listed, sentences

_FORMAT_OF_SUFFIX = {
    ".jsonl": "openai",
    ".csv": "csv",
    ".xlsx": "xlsx",
    ".yaml": "scenario",
    ".yml": "scenario",
}
# Each returns its warnings.
_WRITERS = {"openai": write_openai, "sharegpt": write_sharegpt, "csv": write_csv, "xlsx": write_xlsx}
_FORMATS = (*_WRITERS, "scenario")
_EVERY = Selection()
_NO_MESSAGE = "without a message"


class AllLeftOut(RunError):
    """With `everything`, there would have been conversations to write."""


class Exported(NamedTuple):
    file: Path
    conversations: int
    left_out: dict[str, int] | None  # by reason; None for a scenario
    warnings: list[str]

    @property
    def message(self) -> str:
        wrote = tr_plural(
            "Wrote {n:,} conversation to {file}.",
            "Wrote {n:,} conversations to {file}.",
            self.conversations,
            file=self.file,
        )
        return wrote if self.left_out is None else sentences(wrote, _left_out(self.left_out))


async def export_folder(path: Path, out: Path, file_format: str | None = None, **options: Any) -> Exported:
    """Takes the options of `export_run`. If it is cancelled, it leaves no file."""
    cancelled = threading.Event()
    export = in_thread(lambda: export_run(open_run(path), out, file_format, cancelled=cancelled, **options))
    return await finish_before_cancelling(export, cancelled.set)


def export_run(
    run: Run,
    out: Path,
    file_format: str | None = None,
    *,
    everything: bool = False,
    attributes: bool = False,
    target: str | None = None,
    only: Selection = _EVERY,
    force: bool = False,
    cancelled: threading.Event | None = None,
) -> Exported:
    file_format = file_format or _FORMAT_OF_SUFFIX.get(out.suffix.lower())
    if file_format not in _FORMATS:
        raise bad_input(
            "--format: is needed for {name}. Choose one of: {formats}.",
            name=out.name,
            formats=", ".join(_FORMATS),
        )
    if target is not None and target not in run.manifest.targets:
        raise bad_input(
            "--target {target}: {folder} has no such target.{hint} It has: {names}.",
            target=target,
            folder=run.folder,
            hint=did_you_mean(target, run.manifest.targets),
            names=", ".join(run.manifest.targets),
        )
    refuse_own_file(run, out)
    if not force:
        refuse_to_replace(out, inputs_of(run))
    check_destination(out)
    only = replace(only, targets=[target]) if target is not None else only
    if file_format == "scenario":
        # The writer picks by finding itself, as one in the DSL has no conversation to match.
        matched = matching(run, replace(only, findings=()))
        only_findings = bool(only.findings) or not (everything or only.causes or only.personas or only.labels)
        count, warnings = write_scenario(
            run, out, matched.select(KEY).collect(), only.findings, only_findings=only_findings
        )
        return Exported(out, count, None, warnings)
    asks_for_failures = bool(only.findings) or "bad" in only.labels
    chosen, left_out = choose(
        run, matching(run, only), only.causes, everything=everything or asks_for_failures
    )
    if file_format in ("openai", "sharegpt"):
        # A line without a message is not valid in either format.
        said = chosen.join(
            run.scan("turns").select(KEY).unique().collect(), on=KEY, how="semi", maintain_order="left"
        )
        if len(said) < len(chosen):
            chosen, left_out[_NO_MESSAGE] = said, len(chosen) - len(said)
    if chosen.is_empty():
        nothing = english("{folder} has no conversation to export.", folder=run.folder)
        kind = AllLeftOut if left_out and _NO_MESSAGE not in left_out else RunError
        raise kind(nothing + " " + _left_out(left_out))
    conversations = _until(cancelled, map(masked_dialogue, dialogues(run, chosen)))
    if file_format != "openai":
        conversations = with_copies_beside(conversations, out)
    with atomic_path(out, or_beside=True) as scratch:
        warnings = _WRITERS[file_format](conversations, scratch, Layout(run, chosen, attributes))
    return Exported(out, len(chosen), left_out, warnings)


def _until(cancelled: threading.Event | None, rows: Iterable[Dialogue]) -> Iterator[Dialogue]:
    for row in rows:
        if cancelled and cancelled.is_set():
            raise asyncio.CancelledError
        yield row


def _left_out(counts: dict[str, int]) -> str:
    if not counts:
        return tr("Left out none.")
    wording = {
        "failed": tr("{n:,} failed", n=counts.get("failed", 0)),
        "cut short": tr("{n:,} cut short", n=counts.get("cut short", 0)),
        "looping": tr("{n:,} looping", n=counts.get("looping", 0)),
        "without a reply": tr("{n:,} without a reply", n=counts.get("without a reply", 0)),
        "duplicate": tr("{n:,} duplicate", n=counts.get("duplicate", 0)),
        _NO_MESSAGE: tr("{n:,} without a message", n=counts.get(_NO_MESSAGE, 0)),
    }
    for name in counts.keys() & FINDING_KINDS:
        wording[name] = tr("{n:,} with {fault}", n=counts[name], fault=translate(FINDING_KINDS[name]))
    reasons = listed(wording[reason] for reason in counts)
    said = tr("Left out {n:,}: {reasons}.", n=sum(counts.values()), reasons=reasons)
    return said if _NO_MESSAGE in counts else sentences(said, tr("--all keeps them."))
