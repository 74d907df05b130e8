"""Whether a step of `capacity` got real answers. An apology inside HTTP 200 is fast, and is no error."""

import math

import polars as pl

# With this share of stuck replies or of `loop` endings, a step fails at any load.
_STUCK_SHARE = 0.25
# A rise over the steps that held counts from this share, and from this many standard errors.
_RISE, _RISE_Z = 0.05, 3.0
# A reply is new under load if the steps that held would have had it this often, but had it never.
_EXPECTED_BEFORE = 5.0
_QUICK = 0.4
_FEWEST_REPLIES = 3


def stuck_at_any_load(marks: pl.DataFrame, loop_share: float | None) -> pl.DataFrame | None:
    """The replies that show a bot which mostly repeats itself. `marks` come from `canned.reply_marks`."""
    stuck = marks.filter("stuck")
    if len(stuck) >= max(_STUCK_SHARE * len(marks), 1):
        return stuck
    return marks if len(marks) and (loop_share or 0) >= _STUCK_SHARE else None


def is_one_reply_to_everything(marks: pl.DataFrame) -> bool:
    """In conversations of one turn, this may be an apology or a survey's first question."""
    same_but_for_ids = marks["form"].n_unique() == 1 and marks["text"].n_unique() in (1, len(marks))
    return same_but_for_ids and marks["generic"].all()


def canned_under_load(marks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame | None:
    """The stuck or canned replies, if they are clearly more common than in `held`, the steps that held."""
    if marks.is_empty() or held.is_empty():
        return None
    new = _new_replies(marks, held)
    if new is not None:
        return new
    canned, before = marks.filter("canned"), int(held["canned"].sum())
    rise = len(canned) / len(marks) - before / len(held)
    pooled = (len(canned) + before) / (len(marks) + len(held))
    error = math.sqrt(pooled * (1 - pooled) * (1 / len(marks) + 1 / len(held)))
    return canned if rise >= max(_RISE, _RISE_Z * error) else None


def _new_replies(marks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame | None:
    """The commonest fixed reply that no lower load gave. It finds one that has replaced every answer."""
    is_quick = pl.col("latency_ms") < _QUICK * held.select(pl.median("latency_ms")).item()
    # Turn by turn, because a survey's later questions may not have been reached before.
    per_reply = (
        held.group_by("turn")
        .len("before")
        .join(marks.group_by("turn").len(), on="turn")
        .select("turn", expected=pl.col("before") / pl.col("len"))
    )
    unseen = marks.filter("repeated").join(held, on="form", how="anti")
    forms = (
        unseen.filter(pl.col("generic") | pl.col("canned") | is_quick)
        .join(per_reply, on="turn")
        .group_by("form")
        .agg(pl.len(), pl.sum("expected"))
        .filter(
            pl.col("len") >= max(_RISE * len(marks), _FEWEST_REPLIES), pl.col("expected") >= _EXPECTED_BEFORE
        )
    )
    return None if forms.is_empty() else unseen.join(forms, on="form", how="semi")
