"""The askings of a run, with their texts."""

import polars as pl

from simulator.store.run import Run
from simulator.store.schema import KEY

TURN = (*KEY, "turn")


def last_attempts(run: Run) -> pl.LazyFrame:
    """One row for each message that was sent: the request that decided it."""
    return run.scan("turns").filter(pl.col("attempt") == pl.col("attempt").max().over(TURN))


def with_texts(answers: pl.LazyFrame, questions: pl.LazyFrame, run: Run) -> pl.LazyFrame:
    """Adds `ask`, `answer`, `source`, `topic`, `user_message`, `bot_message`, `error` and `measured`.

    A message that was never sent has no `user_message`.
    """
    turns = last_attempts(run).select(*TURN, "user_message", "bot_message", "error", "measured")
    began = run.scan("conversations").select(*KEY, began_measured="measured")
    return (
        answers.join(questions.drop("run"), on="question", maintain_order="left")
        .join(turns, on=TURN, how="left", maintain_order="left")
        .join(began, on=KEY, maintain_order="left")
        .with_columns(measured=pl.coalesce("measured", "began_measured"))
        .drop("began_measured")
    )


def askings(run: Run) -> pl.LazyFrame:
    """The table `answers`, with the columns of `with_texts`."""
    return with_texts(run.scan("answers"), run.scan("questions"), run)
