"""Tells a canned reply from a right answer that many people get, and quickly."""

import polars as pl

from simulator.analysis.no_answer import is_no_answer
from simulator.analysis.terms import share_a_term

_READ_OF_A_FORM, _MOST_READ = 20, 2000


def without_answers(marks: pl.DataFrame, turns: pl.LazyFrame, target: str) -> pl.DataFrame:
    """Leaves out each form that is mostly about what was asked. `marks` come from `canned.reply_marks`."""
    some = marks.filter(pl.int_range(pl.len()).over("form") < _READ_OF_A_FORM).head(_MOST_READ)
    message, reply = pl.col("user_message"), pl.col("bot_message")
    theirs = turns.filter(pl.col("conversation").is_in(some["conversation"].implode()), target=target)
    # A repeat follows the question that the reply first answered.
    both = pl.concat_str(message.shift().over("conversation"), message, separator=" ", ignore_nulls=True)
    answers = (
        theirs.with_columns(both=both)
        .join(some.lazy(), on=["conversation", "turn", "attempt"])
        .select("form", reply, asked=pl.when("stuck").then("both").otherwise(message))
        .collect()
        .with_columns(answers=share_a_term(pl.col("asked"), reply) & ~is_no_answer(reply))
        .filter(pl.mean("answers").over("form") > 0.5)
    )
    return marks.filter(~pl.col("form").is_in(answers["form"].implode()))
