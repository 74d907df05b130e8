"""The verdicts on the answers, and the questions that broke or were fixed."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from simulator.analysis.answers.rows import RIGHT
from simulator.analysis.chance import log_p_value
from simulator.analysis.compare.measures import Measure, Measurer
from simulator.analysis.compare.metrics import NO_ANSWERS, RIGHT_ANSWERS, SHARE_MARGIN
from simulator.analysis.compare.model import ChangedQuestion, ComparedMetric, ComparedQuestions
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.parting import partings
from simulator.analysis.compare.questions import UNREAD, Questions, paired_estimate
from simulator.analysis.compare.replies import texts_of
from simulator.analysis.compare.rows import holm, row_of, verdict_of
from simulator.analysis.findings.rule import REQUEST
from simulator.core.language import english, recalled
from simulator.core.metrics import Metric, metric_named

_MOST_CHANGED = 100  # of those that broke, and again of those that were fixed
_MOVE = pl.col("move")


def by_question(pair: Pair, questions: Questions) -> list[Metric]:
    """The metrics that are measured over questions. Where most conversations have none, those decide."""
    if questions.before.is_empty():
        return []
    is_most = 2 * questions.before["conversation"].n_unique() > len(pair.baseline.conversations)
    uses = {RIGHT_ANSWERS: questions.with_answer, NO_ANSWERS: is_most}
    return [metric_named(name) for name, is_used in uses.items() if is_used]


def answer_rows(asked: Sequence[tuple[Measurer, Questions, Metric]], risk: float) -> Iterator[ComparedMetric]:
    measures = [
        Measure(
            metric,
            paired_estimate(own.right if metric.name == RIGHT_ANSWERS else own.no_answer),
            SHARE_MARGIN,
        )
        for _, own, metric in asked
    ]
    # No change at all takes no share of the risk.
    tested = iter(holm([one.estimate.p for one in measures if one.estimate.p < 1], risk))
    for (measurer, own, metric), measure in zip(asked, measures, strict=True):
        verdict = verdict_of(measure, measure.estimate.p < 1 and next(tested), 2)
        row = row_of(measurer.pair, measure, verdict, _why_not(measurer, own, metric, verdict), len(measures))
        row.by_question, row.needed_conversations = True, None
        yield row


def _why_not(measurer: Measurer, questions: Questions, metric: Metric, verdict: str) -> str | None:
    if any(side.is_retest for side in measurer.pair.sides):
        return english("A retest asks only the questions that failed, and some of those pass by luck.")
    gained = questions.right["move"].sum()
    if metric.name == RIGHT_ANSWERS:
        harmless = gained / 2 if verdict == "better" else SHARE_MARGIN * questions.with_answer
        if verdict != "worse" and questions.unchecked > harmless:
            return english(
                "Some replies changed and are unchecked. `doppelsim findings --with-model` has a model "
                "grade them."
            )
    elif verdict == "better" and measurer.errors_moved > 0:
        return english("Errors rose, and a request that fails has no reply to count.")
    elif verdict == "better" and questions.with_answer and gained <= 0:
        return english("It answers more often, but no more answers are known to be right.")
    return None


def compared_questions(pair: Pair, questions: Questions, risk: float) -> ComparedQuestions:
    """`risk` is that of any false `regression`."""
    shares = questions.right
    sure = [*{*_broke_for_sure(shares, risk), *questions.broke_in_a_steady_bot()}]
    shares = shares.with_columns(regression=pl.col("question").is_in(sure))
    broke = shares.filter(_MOVE < 0).sort(~pl.col("regression"), _MOVE, maintain_order=True)
    fixed = shares.filter(_MOVE > 0).sort(-_MOVE, maintain_order=True)
    return ComparedQuestions(
        *pair.names,
        asked=questions.with_answer,
        compared=len(shares),
        unchecked=questions.unchecked,
        broke=len(broke),
        fixed=len(fixed),
        regressions=len(sure),
        leans_worse=questions.leans_worse(),
        changes=list(
            _changes(pair, questions, pl.concat([broke.head(_MOST_CHANGED), fixed.head(_MOST_CHANGED)]))
        ),
    )


def _broke_for_sure(shares: pl.DataFrame, risk: float) -> list[str]:
    """A few questions move no share, but their repeats can show that they broke.

    Only the questions with mixed results could seem to break by chance, so they share the risk.
    """
    right, total = pl.col("count") + pl.col("count_now"), pl.col("asked") + pl.col("asked_now")
    mixed = shares.filter(right > 0, right < total)
    tables = mixed.select("count", right.alias("right"), "asked", total.alias("total")).iter_rows()
    sure = holm([math.exp(log_p_value(*table)) for table in tables], risk)
    return mixed.filter(pl.Series(sure, dtype=pl.Boolean), _MOVE < 0)["question"].to_list()


def _changes(pair: Pair, questions: Questions, moved: pl.DataFrame) -> Iterator[ChangedQuestion]:
    """Each with one right and one failed asking, in the same form and if possible in the same words."""
    if moved.is_empty():
        return
    old, new = (
        rows.join(moved.select("question", "move"), on="question", maintain_order="left")
        .filter(~UNREAD, was_right == RIGHT)
        .unique(["question", "form", "message", "reply"], keep="first", maintain_order=True)
        for rows, was_right in ((questions.before, _MOVE < 0), (questions.after, _MOVE > 0))
    )
    examples = (
        old.join(new, on=["question", "form"], suffix="_now")
        .sort(
            pl.col("reply").is_null() | pl.col("reply_now").is_null(),
            pl.col("message").ne_missing(pl.col("message_now")),
            *("conversation", "conversation_now", "turn"),
        )
        .unique("question", keep="first")
    )
    rows = moved.join(examples, on="question", maintain_order="left")
    before, after = rows.select(REQUEST), rows.select(pl.col(f"{name}_now").alias(name) for name in REQUEST)
    then, now = texts_of(pair.baseline, before), texts_of(pair.candidate, after)
    for row, parting in zip(rows.iter_rows(named=True), partings(pair, before, after), strict=True):
        asked, old_reply = then.get((row["conversation"], row["turn"]), (None, None))
        message, new_reply = now.get((row["conversation_now"], row["turn_now"]), (asked, None))
        failed = "_now" if row["move"] < 0 else ""
        yield ChangedQuestion(
            change="broke" if failed else "fixed",
            **{
                name: row[name]
                for name in ("question", "ask", "answer", "regression", "form", "conversation")
            },
            baseline_right=row["count"],
            baseline_asked=row["asked"],
            candidate_right=row["count_now"],
            candidate_asked=row["asked_now"],
            candidate_conversation=row["conversation_now"],
            message=message,
            baseline_reply=old_reply,
            candidate_reply=new_reply,
            cause=row[f"cause{failed}"],
            reason=(reason := row[f"reason{failed}"]) and recalled(reason),
            parting=parting,
            turn=row["turn"],
            candidate_turn=row["turn_now"],
        )
