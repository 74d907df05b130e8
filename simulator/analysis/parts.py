"""Cuts a run into parts, for work whose memory would otherwise grow with the run."""

import polars as pl

from simulator.store.run import Run, row_count

PART_ROWS = 50_000


def parts_of(run: Run) -> list[pl.Expr]:
    """Filters that take whole conversations, in order. Tables are in that order, so each reads little."""
    count = row_count(run, "turns") // PART_ROWS + 1
    if count == 1:
        return [pl.lit(True)]
    end = run.scan("conversations").select(pl.max("conversation")).collect().item() + 1
    width = end // count + 1
    return [pl.col("conversation").is_between(first, first + width - 1) for first in range(0, end, width)]
