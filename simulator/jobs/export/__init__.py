"""A run's conversations as a dataset."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from simulator.analysis.transcripts import Selection, matching
from simulator.core.eventloop import finish_before_cancelling, in_thread
from simulator.errors import InputError, RunError, did_you_mean
from simulator.jobs.export.files import with_copies_beside
from simulator.jobs.export.formats import SHEET_ROWS, WRITERS
from simulator.jobs.export.scenario import write_scenario
from simulator.jobs.report import open_run
from simulator.store.destination import check_destination
from simulator.store.dialogues import Dialogue, answered_turns, dialogues
from simulator.store.files import atomic_path
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS

_FORMAT_OF_SUFFIX = {
    ".jsonl": "openai",
    ".csv": "csv",
    ".xlsx": "xlsx",
    ".yaml": "scenario",
    ".yml": "scenario",
}
_FORMATS = (*WRITERS, "scenario")
_EVERY = Selection()
_REASONS = ("failed", "looping", "without a reply", "duplicate")


class Exported(NamedTuple):
    file: Path
    conversations: int
    left_out: dict[str, int] | None  # by reason; None for a scenario
    warnings: list[str]

    @property
    def message(self) -> str:
        wrote = f"Wrote {self.conversations:,} conversation{'s' * (self.conversations != 1)} to {self.file}."
        return wrote if self.left_out is None else f"{wrote} {_left_out(self.left_out)}"


async def export_folder(
    path: Path,
    out: Path,
    file_format: str | None = None,
    *,
    everything: bool = False,
    target: str | None = None,
    only: Selection = _EVERY,
) -> Exported:
    """If it is cancelled, it leaves no file."""
    cancelled = threading.Event()

    def export() -> Exported:
        return export_run(
            open_run(path),
            out,
            file_format,
            everything=everything,
            target=target,
            only=only,
            cancelled=cancelled,
        )

    return await finish_before_cancelling(in_thread(export), cancelled.set)


def export_run(
    run: Run,
    out: Path,
    file_format: str | None = None,
    *,
    everything: bool = False,
    target: str | None = None,
    only: Selection = _EVERY,
    cancelled: threading.Event | None = None,
) -> Exported:
    file_format = file_format or _FORMAT_OF_SUFFIX.get(out.suffix.lower())
    if file_format not in _FORMATS:
        raise InputError(f"--format: is needed for {out.name}. Choose one of: {', '.join(_FORMATS)}.")
    if target is not None and target not in run.manifest.targets:
        raise InputError(
            f"--target {target}: {run.folder} has no such target."
            f"{did_you_mean(target, run.manifest.targets)} It has: {', '.join(run.manifest.targets)}."
        )
    _refuse_own_file(run, out)
    check_destination(out)
    matched = matching(run, replace(only, targets=[target]) if target is not None else only)
    if file_format == "scenario":
        only_findings = bool(only.findings) or not (everything or only.causes or only.personas)
        count, warnings = write_scenario(
            run, out, matched.select(KEY).collect(), only.findings, only_findings=only_findings
        )
        return Exported(out, count, None, warnings)
    chosen, left_out = _choose(run, matched, only.causes, everything=everything or bool(only.findings))
    if chosen.is_empty():
        raise RunError(f"{run.folder} has no conversation to export. {_left_out(left_out)}")
    rows = chosen["turns"].clip(lower_bound=1).sum()
    if file_format == "xlsx" and rows >= SHEET_ROWS:
        raise InputError(
            f"--format xlsx: a sheet holds {SHEET_ROWS - 1:,} turns, and this export has {rows:,}. "
            "Use --format csv, or one --target at a time."
        )
    talks = _until(cancelled, dialogues(run, chosen))
    if file_format != "openai":
        talks = with_copies_beside(talks, out)
    with atomic_path(out) as scratch:
        warnings = WRITERS[file_format](talks, scratch, not run.scan("files").head(1).collect().is_empty())
    return Exported(out, len(chosen), left_out, warnings)


def _until(cancelled: threading.Event | None, rows: Iterable[Dialogue]) -> Iterator[Dialogue]:
    for row in rows:
        if cancelled and cancelled.is_set():
            raise asyncio.CancelledError
        yield row


def _choose(
    run: Run, matched: pl.LazyFrame, causes: Sequence[str], *, everything: bool
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The conversations to write, and how many were left out for each reason. The first reason counts."""
    rows = matched.select(*KEY, "turns", "termination", "fault")
    if everything:
        return rows.collect(), {}
    # One number for all that both sides said, so that no text is held.
    said = pl.struct("turn", "user_message", "bot_message").hash().sum()
    prints = answered_turns(run).group_by(KEY).agg(said=said)
    files = run.scan("files").unique([*KEY, "turn", "url"]).group_by(KEY)
    attached = files.agg(attached=pl.struct("turn", "url").hash().sum())
    rows = rows.join(prints, on=KEY, how="left", maintain_order="left")
    left = rows.join(attached, on=KEY, how="left", maintain_order="left").collect()
    tests = (
        pl.col("fault").is_null(),
        pl.col("termination") != "loop",
        pl.col("turns") > 0,
        pl.struct("said", "attached").is_first_distinct(),
    )
    asked_for = pl.col("termination").is_in(causes) & ~(tests[0] & tests[1])
    left_out = {}
    for reason, keeps in zip(_REASONS, tests, strict=True):
        kept = left.filter(keeps | asked_for)
        if len(kept) < len(left):
            left_out[reason] = len(left) - len(kept)
        left = kept
    return left, left_out


def _left_out(counts: dict[str, int]) -> str:
    if not counts:
        return "Left out none."
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return f"Left out {sum(counts.values()):,}: {reasons}. --all keeps them."


def _refuse_own_file(run: Run, out: Path) -> None:
    files = run.paths
    own = [files.manifest_file, files.summary_file, files.report_file, files.persona_file]
    own += [*map(files.table_file, SCHEMAS), *files.journal.glob("*"), *run.folder.glob("*.ledger")]
    if out.resolve() in map(Path.resolve, own):
        raise InputError(f"--out {out}: is one of the run's own files. Choose another name.")
