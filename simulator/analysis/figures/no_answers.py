"""The replies of a run that gave no answer where one was due."""

import polars as pl

from simulator.analysis.no_answer import no_answer_reason
from simulator.core.records import MAY_REFUSE
from simulator.scenario.questions import NO_ANSWER
from simulator.scenario.steps import label_of
from simulator.store.run import Run, once
from simulator.store.schema import KEY

_TURN = (*KEY, "turn")
_REQUEST = (*_TURN, "attempt")
_OFF_TOPIC = ("digress", "unsupported")


def with_no_answers(run: Run, turns: pl.LazyFrame, *, expected_too: bool = False) -> pl.LazyFrame:
    """Adds `no_answer`, as `no_answer_reason` gives it. It is null for a refusal that was expected."""
    found = once(run, "refusals", lambda: _refusals(run))
    if len(found) and not expected_too:
        expected = _may_refuse(run).with_columns(no_answer=pl.lit("unknown"))
        found = found.join(expected, on=expected.columns, how="anti")
    if found.is_empty():
        return turns.with_columns(no_answer=pl.lit(None, pl.String))
    return turns.join(found.lazy(), on=_REQUEST, how="left", maintain_order="left")


def _refusals(run: Run) -> pl.DataFrame:
    reason = no_answer_reason(pl.when(pl.col("error").is_null()).then("bot_message"))
    return run.scan("turns").select(*_REQUEST, no_answer=reason).drop_nulls().collect()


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
