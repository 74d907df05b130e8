"""Makes the journal of a finished run again from its tables, so that a retry can add to it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from simulator.store.files import cannot_write, patiently
from simulator.store.json_lines import AppendLog
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS, TURN_DETAILS

_BATCH_TURNS = 4_096


def restore_journal(run: Run) -> None:
    """It appears by rename, since half a journal would be read as a whole one."""
    try:
        with TemporaryDirectory(dir=run.folder, prefix=".parts-", ignore_cleanup_errors=True) as scratch:
            journal = Path(scratch, "journal")
            journal.mkdir()
            with AppendLog(journal / "0000-0000.jsonl") as log:
                for in_range in _ranges(run):
                    log.append(_conversations(run, in_range).write_ndjson().encode())
            patiently(lambda: journal.rename(run.paths.journal))
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(run.paths.journal, error) from None


def _ranges(run: Run) -> Iterator[pl.Expr]:
    number = pl.col("conversation")
    sizes = run.scan("conversations").group_by(number).agg((pl.col("turns") + 1).sum()).sort(number)
    batches = sizes.group_by(pl.col("turns").cum_sum() // _BATCH_TURNS, maintain_order=True)
    for _, low, high in batches.agg(low=number.min(), high=number.max()).collect().iter_rows():
        yield number.is_between(low, high)


def _conversations(run: Run, in_range: pl.Expr) -> pl.DataFrame:
    def rows(table: str) -> pl.DataFrame:
        found = run.scan(table).filter(in_range).drop("run")
        return found.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.epoch("us")).collect()

    turns = rows("turns")
    last_attempts = turns.group_by(*KEY, "turn").agg(pl.col("attempt").max())
    for name in TURN_DETAILS:
        details = rows(name)
        if "attempt" not in SCHEMAS[name]:
            details = details.join(last_attempts, on=[*KEY, "turn"], maintain_order="left")
        turns = _nested(turns, name, details, *KEY, "turn", "attempt")
    own_tags = rows("tags").filter(pl.col("turn").is_null()).drop("turn", "attempt")
    return _nested(_nested(rows("conversations"), "requests", turns, *KEY), "tags", own_tags, *KEY)


def _nested(parents: pl.DataFrame, name: str, children: pl.DataFrame, *keys: str) -> pl.DataFrame:
    lists = children.group_by(keys).agg(pl.struct(pl.exclude(keys)).alias(name))
    return parents.join(lists, on=keys, how="left", maintain_order="left")
