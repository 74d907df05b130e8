"""Writes `labels`: what a person thought of each conversation."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import polars as pl
from filelock import FileLock

from simulator.errors import bad_input
from simulator.store.files import atomic_path
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS

_LOCK_SECONDS = 20


def set_label(run: Run, conversation: int, target: str, **changes: Any) -> dict[str, Any]:
    """`changes` are `passed`, `note` or both. Returns both as they now are. With neither, the row goes."""
    ours = (pl.col("conversation") == conversation) & (pl.col("target") == target)
    started = run.scan("conversations").filter(ours).select("started_at").collect()
    if started.is_empty():
        raise bad_input("The run has no conversation {number:d}.", number=conversation)
    with _locked(run):
        rows = run.scan("labels").collect()
        earlier = rows.filter(ours).select("passed", "note").to_dicts()
        label = (earlier[0] if earlier else {"passed": None, "note": None}) | changes
        rows = rows.filter(~ours)
        if label["passed"] is not None or label["note"]:
            # The clock of the machine that held the conversation may be ahead of this one.
            time = max(datetime.now(UTC), started.item())
            row = {
                "run": run.manifest.run,
                "conversation": conversation,
                "target": target,
                "labelled_at": time,
            }
            rows = pl.concat([rows, pl.DataFrame([row | label], SCHEMAS["labels"])])
        _write(run, rows.sort(KEY))
    return label


def refresh_labels(run: Run) -> None:
    """After a resume, takes the labels of replaced conversations out of the file. `Run.scan` hides them."""
    if run.paths.table_file("labels").exists():
        with _locked(run):
            _write(run, run.scan("labels").collect())


@contextmanager
def _locked(run: Run) -> Iterator[None]:
    """Not the run's own lock, so that a person can label while the judge works."""
    with FileLock(run.folder / ".labels.lock", timeout=_LOCK_SECONDS):
        yield


def _write(run: Run, rows: pl.DataFrame) -> None:
    with atomic_path(run.paths.table_file("labels")) as scratch, scratch.open("wb") as file:
        rows.write_parquet(file)
