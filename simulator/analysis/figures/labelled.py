"""A person's labels: how many there are, and how often the judge agrees with them."""

from collections.abc import Sequence

import polars as pl
from msgspec import Struct

from simulator.store.run import Run
from simulator.store.schema import KEY

LABELS = {"good": True, "bad": False, "none": None}


class Agreement(Struct):
    n: int  # conversations with both a label and a verdict
    agreed: int
    missed: int  # labelled bad, but passed by the judge


class Labelled(Struct):
    good: int
    bad: int
    judge: Agreement | None  # the judge passes a conversation that meets every criterion
    by_criterion: dict[str, Agreement]


def labelled(run: Run) -> Labelled | None:
    """Over every target, with the warm-up. None if no conversation is marked good or bad."""
    if not run.paths.table_file("labels").exists():
        return None
    labels = run.scan("labels").select(*KEY, good="passed").drop_nulls().collect()
    if labels.is_empty():
        return None
    both = run.scan("judgments").join(labels.lazy(), on=KEY, maintain_order="left").collect()
    # One failed criterion decides. Otherwise a missing verdict leaves the conversation undecided.
    whole = both.group_by(KEY).agg(pl.col("good").first(), pl.col("passed").all(ignore_nulls=False))
    criteria = both.partition_by("criterion", as_dict=True)
    good = len(labels.filter("good"))
    return Labelled(
        good,
        len(labels) - good,
        _agreement(whole),
        {name: found for (name,), rows in criteria.items() if (found := _agreement(rows))},
    )


def with_labels(run: Run, rows: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """Those of these conversations that have one of these LABELS."""
    labels = run.scan("labels").select(*KEY, label="passed")
    known = (pl.col("label").eq_missing(passed) for name, passed in LABELS.items() if name in names)
    wanted = pl.any_horizontal(False, *known)
    return rows.join(labels, on=KEY, how="left", maintain_order="left").filter(wanted).drop("label")


def _agreement(rows: pl.DataFrame) -> Agreement | None:
    judged, good, passed = rows.drop_nulls("passed"), pl.col("good"), pl.col("passed")
    counts = judged.select(agreed=(good == passed).sum(), missed=(passed & ~good).sum())
    return Agreement(len(judged), *counts.row(0)) if len(judged) else None
