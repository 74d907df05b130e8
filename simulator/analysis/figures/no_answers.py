"""The replies of a run that gave no answer where one was due."""

import polars as pl

from simulator.analysis.no_answer import no_answer_reason
from simulator.core.records import MAY_REFUSE
from simulator.scenario.questions import NO_ANSWER
from simulator.scenario.steps import label_of
from simulator.store.run import Run
from simulator.store.schema import KEY

_TURN = (*KEY, "turn")
_OFF_TOPIC = ("digress", "unsupported")


def with_no_answers(run: Run, turns: pl.LazyFrame, *, expected_too: bool = False) -> pl.LazyFrame:
    """Adds `no_answer`, as `no_answer_reason` gives it. It is null for a refusal that was expected."""
    reason = pl.col("no_answer")
    turns = turns.with_columns(
        no_answer=no_answer_reason(pl.when(pl.col("error").is_null()).then("bot_message"))
    )
    if expected_too or (expected := _may_refuse(run)).is_empty():
        return turns
    return (
        turns.join(expected.lazy().with_columns(due=False), on=_TURN, how="left", maintain_order="left")
        .with_columns(no_answer=pl.when(pl.col("due").is_null() | (reason == "error")).then(reason))
        .drop("due")
    )


def _may_refuse(run: Run) -> pl.DataFrame:
    """The question has no answer, the script expects these words, or the person asked for the impossible."""
    unanswerable = run.scan("questions").filter(answer=NO_ANSWER)
    parts = (
        run.scan("answers").join(unanswerable, on="question", how="semi"),
        run.scan("checks").filter("passed", pl.col("check").str.starts_with(label_of("contains", ""))),
        run.scan("tags").filter(pl.col("value").is_in(_OFF_TOPIC), name="behaviour"),
        run.scan("tags").filter(name=MAY_REFUSE.name),
    )
    return pl.concat(part.select(_TURN) for part in parts).unique().collect()
