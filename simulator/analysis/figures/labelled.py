"""A person's labels: how many there are, and how often the judge agrees with them."""

from collections.abc import Sequence

import polars as pl
from msgspec import Struct

from simulator.analysis.figures.corrected import Corrected, Group, corrected
from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.scores import JUDGE, LABEL, REVIEW, read_scores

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
    review: Agreement | None = None
    # By check (`judge` or `review`) and target: the share of conversations that fail.
    corrected: dict[str, dict[str, Corrected]] = {}


def labelled(run: Run) -> Labelled | None:
    """Over every target, with the warm-up. None if no conversation is marked good or bad."""
    if not run.paths.table_file("labels").exists():
        return None
    scores = read_scores(run).filter(pl.col("turn").is_null())
    labels = scores.filter(check=LABEL).select(*KEY, good="passed").drop_nulls().collect()
    if labels.is_empty():
        return None
    both = scores.drop("reason").join(labels.lazy(), on=KEY, how="left", maintain_order="left").collect()
    # One failed criterion decides. Otherwise a missing verdict leaves the conversation undecided.
    judged = both.filter(check=JUDGE)
    whole = judged.group_by(KEY).agg(pl.col("good").first(), pl.col("passed").all(ignore_nulls=False))
    criteria = judged.partition_by("kind", as_dict=True)
    good = len(labels.filter("good"))
    reviewed = both.filter(check=REVIEW)
    return Labelled(
        good,
        len(labels) - good,
        _agreement(whole),
        {name: found for (name,), rows in criteria.items() if (found := _agreement(rows))},
        _agreement(reviewed),
        {check: rates for check, rows in ((JUDGE, whole), (REVIEW, reviewed)) if (rates := _corrected(rows))},
    )


def with_labels(run: Run, rows: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """Those of these conversations that have one of these LABELS."""
    labels = run.scan("labels").select(*KEY, label="passed")
    known = (pl.col("label").eq_missing(passed) for name, passed in LABELS.items() if name in names)
    wanted = pl.any_horizontal(False, *known)
    return rows.join(labels, on=KEY, how="left", maintain_order="left").filter(wanted).drop("label")


def _agreement(rows: pl.DataFrame) -> Agreement | None:
    judged, good, passed = rows.drop_nulls(["passed", "good"]), pl.col("good"), pl.col("passed")
    counts = judged.select(agreed=(good == passed).sum(), missed=(passed & ~good).sum())
    return Agreement(len(judged), *counts.row(0)) if len(judged) else None


def _corrected(rows: pl.DataFrame) -> dict[str, Corrected]:
    def group(own: pl.DataFrame) -> Group:
        return Group(len(own), own["good"].count(), len(own.filter(good=False)))

    return {
        target: found
        for (target,), own in rows.sort("target").group_by("target", maintain_order=True)
        if (found := corrected(group(own.filter(passed=False)), group(own.filter(passed=True))))
    }
