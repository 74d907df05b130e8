"""Whether a step of `capacity` got real answers. An apology inside HTTP 200 is fast, and is no error."""

import polars as pl

# With this share of stuck replies or of `loop` endings, a step fails at any load.
_STUCK_SHARE = 0.25
# A rise over the steps that held must be this share of all replies, and have this log-likelihood ratio.
# The ratio is about 3.5 standard errors, because many replies are tested at many steps.
_RISE, _LOG_LIKELIHOOD = 0.05, 6.0
_QUICK = 0.4


def stuck_at_any_load(marks: pl.DataFrame, loop_share: float | None) -> pl.DataFrame | None:
    """The replies that show a bot which mostly repeats itself. `marks` come from `canned.reply_marks`."""
    stuck = marks.filter("stuck")
    if len(stuck) >= max(_STUCK_SHARE * len(marks), 1):
        return stuck
    return marks if len(marks) and (loop_share or 0) >= _STUCK_SHARE else None


def is_one_reply_to_everything(marks: pl.DataFrame) -> bool:
    """In conversations of one turn, this may be an apology or a survey's first question."""
    if marks["form"].n_unique() != 1 or not marks["generic"].all():
        return False
    # "Question 1" and "Question 2" have one form too, but each turn has its own text.
    has_ids = marks.select((pl.col("text").n_unique().over("turn") > 1).any()).item()
    return bool(has_ids) or marks["text"].n_unique() == 1


def canned_under_load(marks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame | None:
    """Stuck or fixed replies that are clearly more common than in `held`, the steps that held.

    Each fixed reply is tested alone. The share of all canned replies would not do: it grows with the size of
    the sample, as more of a healthy bot's fixed answers are seen often enough to be marked.
    """
    if marks.is_empty() or held.is_empty():
        return None
    is_quick = pl.col("latency_ms") < _QUICK * held.select(pl.median("latency_ms")).item()
    is_fixed = pl.col("repeated") & (pl.col("generic") | pl.col("canned") | is_quick)
    for key, suspect in (("form", is_fixed), ("stuck", pl.col("stuck"))):
        risen = marks.join(_risen(marks, held, key, suspect), on=key, how="semi")
        if len(risen):
            return risen
    return None


def _risen(marks: pl.DataFrame, held: pl.DataFrame, key: str, suspect: pl.Expr) -> pl.DataFrame:
    """The values of `key` among the suspect replies whose rate has risen."""
    # Turn by turn, because a survey's later questions may not have been reached before.
    weights = (
        held.group_by("turn")
        .len("before")
        .join(marks.group_by("turn").len(), on="turn")
        .select("turn", weight=pl.col("before") / pl.col("len"))
    )
    now, before = pl.col("now"), pl.col("before").fill_null(0)
    # How often the steps that held would have had it at this step's rate.
    expected = pl.col("expected")
    pooled = (now + before) / (now + expected)
    of_before = pl.when(before > 0).then(before * (before / (expected * pooled)).log()).otherwise(0)
    return (
        marks.join(weights, on="turn")
        .group_by(key)
        .agg(suspect=suspect.any(), now=pl.len(), expected=pl.sum("weight"))
        .filter("suspect")
        .join(held.group_by(key).len("before"), on=key, how="left")
        .filter(
            now * (1 - before / expected) >= _RISE * len(marks),
            of_before - now * pooled.log() >= _LOG_LIKELIHOOD,
        )
    )
