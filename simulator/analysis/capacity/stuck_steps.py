"""A bot that gives no real answer at any load, so that there is nothing to hold a step against."""

import polars as pl

# With this share of stuck replies or of `loop` endings, a step fails at any load.
_STUCK_SHARE = 0.25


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
