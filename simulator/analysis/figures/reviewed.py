"""What the review found, after a person's labels."""

import polars as pl
from msgspec import Struct

from simulator.store.run import Run
from simulator.store.schema import KEY
from simulator.store.scores import LABEL, REVIEW, read_scores


class Reviewed(Struct):
    """A failure here is a major one."""

    conversations: int
    failed: int
    unread: int  # were to be read, but have no usable review
    replies: int
    failed_replies: int
    minor_replies: int


def reviews(run: Run) -> pl.LazyFrame:
    """The review's scores. A label decides its conversation, and a good one clears its replies."""
    scores = read_scores(run)
    labels = scores.filter(check=LABEL).select(*KEY, label="passed")
    return (
        scores.filter(check=REVIEW)
        .join(labels, on=KEY, how="left", maintain_order="left")
        .filter(pl.col("turn").is_null() | pl.col("label").ne_missing(True))
        .with_columns(passed=pl.coalesce("label", "passed"))
    )


def review_figures(run: Run, conversations: pl.DataFrame, target: str) -> Reviewed | None:
    """Of these conversations. None if none of them was to be read."""
    turns = conversations.lazy().select("conversation", "turns")
    ours = reviews(run).filter(target=target).join(turns, on="conversation").collect()
    if ours.is_empty():
        return None
    whole = ours.filter(pl.col("turn").is_null())
    read = whole.drop_nulls("passed")
    return Reviewed(
        len(read),
        len(read.filter(passed=False)),
        len(whole) - len(read),
        int(read["turns"].sum()),
        len(ours.filter(severity="major")),
        len(ours.filter(severity="minor")),
    )
