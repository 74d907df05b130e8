"""The askings of a run, with their texts."""

import polars as pl

from simulator.analysis.evidence import passages, routes, searches
from simulator.store.run import Run
from simulator.store.schema import KEY

TURN = (*KEY, "turn")
RESULTS = ("wrong", "no_answer", "unchecked", "right")  # worst first
RIGHT, FAILED = pl.col("result") == "right", pl.col("result").is_in(["wrong", "no_answer"])


def last_attempts(run: Run) -> pl.LazyFrame:
    """One row for each message that was sent: the request that decided it."""
    turns = run.scan("turns")
    resent = turns.filter(pl.col("attempt") > 1).select(*TURN, attempt=pl.col("attempt") - 1)
    return turns.join(resent, on=[*TURN, "attempt"], how="anti", maintain_order="left")


def evidence_by_turn(run: Run, where: pl.Expr | bool = True) -> pl.LazyFrame:
    """TURN, `route`, the passages that its searches `found`, and the first `document`. Null is unknown."""
    request = [*TURN, "attempt"]
    found = searches(run, where).group_by(request).agg(pl.sum("found"))
    first = passages(run, where).filter(rank=1).group_by(request).agg(pl.first("document"))
    turns = last_attempts(run).filter(where).select(request)
    for evidence in (routes(run, where), found, first):
        turns = turns.join(evidence, on=request, how="left")
    return turns.drop("attempt")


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
