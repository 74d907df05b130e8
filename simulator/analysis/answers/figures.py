"""A target's `answers`: how often it was right, and which forms of asking do worse."""

import math
from collections.abc import Iterator

import polars as pl

from simulator.analysis.answers.model import AnswerFigures, FormFigures
from simulator.analysis.answers.rows import FAILED, RESULTS, RIGHT, TURN, askings
from simulator.analysis.chance import log_binomial_tail
from simulator.analysis.evidence import searches
from simulator.scenario.questions import FORMS
from simulator.store.run import Run, row_count

_CHANCE = 0.05
_NO_REPLY = pl.col("bot_message").is_null()


def answer_figures(run: Run, target: str, only: pl.Series | None = None) -> AnswerFigures | None:
    """None where nothing was asked. `only` has the numbers of the conversations that count.

    The warm-up counts: it makes a reply slow, not wrong.
    """
    if not row_count(run, "answers"):
        return None
    rows = askings(run).filter(target=target)
    rows = rows if only is None else rows.filter(pl.col("conversation").is_in(only.implode()))
    own = rows.select(
        *TURN, "question", "form", "result", "cause", "user_message", no_reply=_NO_REPLY
    ).collect()
    if own.is_empty():
        return None
    by_question = own.group_by("question").agg(
        always_right=RIGHT.all(),
        never_failed=~(FAILED | pl.col("no_reply")).any(),
        never_replied=pl.col("no_reply").all(),
    )
    counts = {result: int((own["result"] == result).sum()) for result in RESULTS}
    return AnswerFigures(
        n=len(own),
        **{result: count / len(own) for result, count in counts.items()},
        always_right=int(by_question["always_right"].sum()) / len(by_question),
        questions=len(by_question),
        counts=counts,
        no_reply=int(own["no_reply"].sum()),
        never_failed=int(by_question["never_failed"].sum()),
        never_replied=int(by_question["never_replied"].sum()),
        never_asked=len(run.questions) - len(by_question) if only is None else 0,
        causes=dict(own["cause"].drop_nulls().value_counts().sort("count", "cause").reverse().iter_rows()),
        forms=list(_forms(own, run)),
    )


def _forms(rows: pl.DataFrame, run: Run) -> Iterator[FormFigures]:
    """Each question is compared with itself, and its repeats count as one: a sign test."""
    shares = rows.group_by("form", "question").agg(right=RIGHT.mean(), failed=FAILED.mean())
    written = shares.filter(form="as_written")
    forms = [form for form in FORMS if form in shares["form"]]
    for form in forms:
        own = rows.filter(form=form)
        figures = FormFigures(form, len(own), own.select(RIGHT.mean()).item())
        pairs = shares.filter(form=form).join(written, on="question", suffix="_written")
        if form != "as_written" and len(pairs):
            # A reply that is only unchecked in one form is no evidence either way.
            less_right, more_failed = (
                pl.col(name) - pl.col(f"{name}_written") for name in ("right", "failed")
            )
            worse = len(pairs.filter(less_right < 0, more_failed > 0))
            better = len(pairs.filter(less_right > 0, more_failed < 0))
            figures.as_written = pairs.select(pl.mean("right_written")).item()
            chance = math.exp(log_binomial_tail(worse, worse + better, 0.5))
            figures.dropped = chance < _CHANCE / (len(forms) - 1)
        if figures.dropped:
            figures.cause = _main_cause(own.filter(FAILED), run)
        yield figures


def _main_cause(failed: pl.DataFrame, run: Run) -> str | None:
    counts = failed["cause"].value_counts().filter(pl.col("count") > len(failed) / 2)
    cause: str | None = counts["cause"].first()  # type: ignore[assignment]
    if cause == "not_retrieved" and failed["form"][0] == "follow_up":
        asked = failed.lazy().join(searches(run), on=TURN).group_by(TURN)
        bare = asked.agg(bare=(pl.col("query") == pl.col("user_message")).fill_null(False).all())
        if bare.select(pl.sum("bare")).collect().item() > len(failed) / 2:
            return "last_message_only"
    return cause
