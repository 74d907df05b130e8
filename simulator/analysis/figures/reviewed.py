"""What the review found, after a person's labels."""

import polars as pl
from msgspec import Struct

from simulator.scenario.steps import label_of
from simulator.store.run import Run, row_count, shared
from simulator.store.schema import KEY
from simulator.store.scores import LABEL, REVIEW, STAND_IN, has_scores, read_scores

# Of the table `checks`. A pattern of wildcards alone, as an exported test has, asks only that a reply came.
TAKES_ANY_REPLY = pl.col("check").str.contains(
    "^" + label_of("matches", r"(\(\?s\)|\\[sSw]|[.*+?^$()\[\]])*$")
)
# Any nonsense lacks a phrase, or comes through a node.
ASKS_FOR_WORDS = ~TAKES_ANY_REPLY & pl.any_horizontal(
    pl.col("check").str.starts_with(label_of(kind, "")) for kind in ("contains", "matches")
)


class Reviewed(Struct):
    """A failure here is a major one."""

    conversations: int
    failed: int
    unread: int  # were to be read, but have no usable review
    replies: int
    failed_replies: int
    minor_replies: int


@shared
def reviews(run: Run) -> pl.LazyFrame:
    """The review's scores. A label decides its conversation, and a good one clears its replies."""
    scores = read_scores(run)
    if not has_scores(run):
        return scores
    labels = scores.filter(check=LABEL).select(*KEY, label="passed")
    return (
        scores.filter(check=REVIEW)
        .join(labels, on=KEY, how="left", maintain_order="left")
        .filter(pl.col("turn").is_null() | pl.col("label").ne_missing(True))
        .with_columns(passed=pl.coalesce("label", "passed"))
    )


def unvouched(run: Run, turns: pl.LazyFrame, target: str) -> pl.LazyFrame:
    """Those of the target's `turns` that no question, expectation, review or label has decided."""
    if not (has_scores(run) or row_count(run, "answers") or row_count(run, "checks")):
        return turns
    turn, scores = ["conversation", "turn"], read_scores(run).filter(target=target)
    graded = run.scan("answers").filter(pl.col("result") != "unchecked", target=target)
    expected = run.scan("checks").filter("passed", ASKS_FOR_WORDS, target=target)
    read = scores.filter(
        "passed", pl.col("check").is_in([REVIEW, LABEL]), pl.col("model").ne_missing(STAND_IN)
    )
    for rows, on in ((graded, turn), (expected, turn), (read, turn[:1])):
        turns = turns.join(rows, on=on, how="anti", maintain_order="left")
    return turns


def review_figures(run: Run, conversations: pl.DataFrame, target: str) -> Reviewed | None:
    """Of these conversations. None if none of them was to be read."""
    if not has_scores(run):
        return None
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
