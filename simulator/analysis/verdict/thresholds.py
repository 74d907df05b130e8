"""Verdicts on thresholds. No data is never a pass.

A figure covers successful requests only. A rule that its figure meets is checked again with what the figure
leaves out. That second check can take a pass away, and can never give one.
"""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from simulator.analysis.answers.model import AnswerFigures
from simulator.analysis.figures.stretches import TIMED, bad_stretch
from simulator.analysis.figures.target import (
    FAILED,
    SUCCEEDED,
    WAS_SENT,
    Rows,
    distribution,
    figure_at,
    ratio,
)
from simulator.analysis.figures.waits import counted_waits
from simulator.analysis.model import HeadlineFigures, JudgeCounts, ThresholdResult
from simulator.core.endings import NATURAL_ENDINGS
from simulator.core.language import english
from simulator.core.metrics import QUANTILES, metric_named
from simulator.core.net.settings import PORT_SHORTAGE
from simulator.scenario.rules import Rule

# A cancelled request was stalled if it had waited this long, and this many times as long as any reply took.
_STALLED_MS, _STALLED_FACTOR = 1000.0, 2.0
_WAIT, _CANCELLED = pl.col("wait"), pl.col("error") == "cancelled"
IS_APOLOGY = pl.col("no_answer") == "error"
_NOT_MEASURED = english("nothing was measured")
_SATURATED = english("the simulator was saturated, so the miss may be its own")


class _Outcome(NamedTuple):
    passed: bool | None
    reason: str | None = None
    too_few: bool = False


def verdict(
    rule: Rule, target: str, rows: Rows, figures: HeadlineFigures, warning_codes: Collection[str]
) -> ThresholdResult:
    value = figure_at(figures, rule.metric) if figures.requests or figures.conversations else None
    outcome = _Outcome(None, _NOT_MEASURED) if value is None else _Outcome(rule.holds(value))
    if metric_named(rule.metric).kind == "ms":
        outcome = timing_outcome(rule, rows, value, warning_codes)
    elif outcome.passed and rule.statistic in QUANTILES:
        outcome = too_few(rule, figures.distribution(rule.figure).n) or outcome
    elif value is not None and rule.figure == "judge":
        outcome = _with_unjudged(rule, figures.judge_counts[rule.statistic]) or outcome
    elif figures.answers and rule.figure == "answers":
        outcome = _with_unchecked(rule, figures.answers) or outcome
    elif outcome.passed and rule.metric == "requests_per_second":
        outcome = _without_failures(rule, rows, figures) or outcome
    elif outcome.passed and rule.metric in ("error_rate", "conversation_error_rate"):
        outcome = (
            _with_apologies(rule, rows, figures)
            or _failing_stretch(rule, rows)
            or _with_stalled(rule, rows, figures)
            or outcome
        )
    return ThresholdResult(rule.text, target, rule.metric, value, *outcome)


def too_few(rule: Rule, samples: int) -> _Outcome | None:
    """To pass, a percentile needs one sample beyond it."""
    if rule.statistic not in QUANTILES or samples >= (needed := round(1 / (1 - QUANTILES[rule.statistic]))):
        return None
    why = english("it needs {needed:,} samples, and has {samples:,}", needed=needed, samples=samples)
    return _Outcome(None, why, too_few=True)


def timing_outcome(rule: Rule, rows: Rows, value: float | None, warning_codes: Collection[str]) -> _Outcome:
    """`value` is the rule's figure."""
    of_figure = _Outcome(None, _NOT_MEASURED) if value is None else _Outcome(rule.holds(value))
    short = PORT_SHORTAGE in warning_codes
    saturated = short or "generator_saturated" in warning_codes
    outcome = _timing_outcome(rule, rows, of_figure, saturated=saturated)
    if short and outcome.reason is _SATURATED:
        return _Outcome(None, english("this machine was short of ports, so the miss may be its own"))
    if outcome.passed:
        return too_few(rule, rows.turns[rule.figure].filter(rows.turns["error"].is_null()).count()) or outcome
    return outcome


def _timing_outcome(rule: Rule, rows: Rows, of_figure: _Outcome, *, saturated: bool) -> _Outcome:
    if not rule.is_upper_limit or (of_figure.passed is False and not saturated):
        return _Outcome(None, _SATURATED) if of_figure.passed is False and saturated else of_figure
    # Streaming would copy the columns that stay as they are.
    waits = counted_waits(rows.turns, rule.figure).collect(engine="in-memory")
    replies = waits.filter(SUCCEEDED)
    # A short wait that ended in a failure is left out, because it would make the rest look faster.
    too_long = is_too_long(rule)
    failures, cancelled = waits.filter(FAILED, too_long), waits.filter(_CANCELLED, too_long)
    if of_figure.passed is False or _misses(rule, replies) or _misses(rule, replies, failures):
        if saturated and not _failures_alone_miss(rule, rows, replies, failures):
            return _Outcome(None, _SATURATED)
        return _Outcome(
            False, _why_missed(rule, replies, failures) if of_figure.passed is not False else None
        )
    if not of_figure.passed:
        return of_figure
    if slow := _slow_stretch(rule, pl.concat([replies, failures]).with_columns(bad=too_long)):
        return _Outcome(None, _SATURATED) if saturated else slow
    if _misses(rule, replies, failures, cancelled):
        return _Outcome(
            None, english("requests that were cancelled had already waited long enough to overturn it")
        )
    cut_early = waits.filter(pl.col("error") == "timeout", ~too_long, ~pl.col("complete"))
    if _misses(rule, replies, failures, cut_early.with_columns(wait=rule.limit + 1.0)):
        return _Outcome(
            None, english("requests timed out before the rule's limit and could overturn it; raise `timeout`")
        )
    return of_figure


def _slow_stretch(rule: Rule, waits: pl.DataFrame) -> _Outcome | None:
    allowed = 1 - QUANTILES.get(rule.statistic, 0.5)
    if (stretch := bad_stretch(waits, allowed)) is None or not _misses(rule, stretch.requests):
        return None
    why = english(
        "it was {waited:,.0f} ms for {seconds:,.0f} s, from {start:,.0f} s into the run",
        waited=statistic(rule, stretch.requests),
        seconds=stretch.seconds,
        start=stretch.start,
    )
    return _Outcome(False, why)


def _failing_stretch(rule: Rule, rows: Rows) -> _Outcome | None:
    if rule.metric != "error_rate" or not rule.is_upper_limit:
        return None
    ended = rows.turns.filter(SUCCEEDED | FAILED).select(*TIMED, bad=FAILED)
    if (stretch := bad_stretch(ended, rule.limit)) is None:
        return None
    why = english(
        "it was {share:.1%} for {seconds:,.0f} s, from {start:,.0f} s into the run",
        share=stretch.requests["bad"].mean(),
        seconds=stretch.seconds,
        start=stretch.start,
    )
    return _Outcome(False, why)


def is_too_long(rule: Rule) -> pl.Expr:
    return _WAIT.ge(rule.limit) if rule.comparison == "<" else _WAIT.gt(rule.limit)


def statistic(rule: Rule, *waits: pl.DataFrame) -> float | None:
    value: float | None = getattr(distribution(pl.concat(part["wait"] for part in waits)), rule.statistic)
    return value


def _misses(rule: Rule, *waits: pl.DataFrame) -> bool:
    return (value := statistic(rule, *waits)) is not None and not rule.holds(value)


def _failures_alone_miss(rule: Rule, rows: Rows, replies: pl.DataFrame, failures: pl.DataFrame) -> bool:
    """Even if every reply took no time, and the simulator's worst lag is taken off each failure."""
    lag = rows.turns.select(pl.col("lag_ms").max()).item() or 0.0
    return _misses(rule, replies.with_columns(wait=0.0), failures.with_columns(wait=_WAIT - lag))


def _why_missed(rule: Rule, replies: pl.DataFrame, failures: pl.DataFrame) -> str:
    if not _misses(rule, replies):
        waited, count = statistic(rule, replies, failures), len(failures)
        if (failures["error"] == "timeout").all():
            return english(
                "people waited at least {waited:,.0f} ms, counting the requests that timed out ({count:,})",
                waited=waited,
                count=count,
            )
        return english(
            "people waited at least {waited:,.0f} ms, counting the requests that failed slowly ({count:,})",
            waited=waited,
            count=count,
        )
    waited = statistic(rule, replies)
    connecting, earlier = replies.select(pl.sum("connecting"), pl.sum("earlier")).row(0)
    if earlier > connecting:
        return english(
            "people waited {waited:,.0f} ms, counting the failed attempts before a resend", waited=waited
        )
    return english("people waited {waited:,.0f} ms, counting the time to connect", waited=waited)


def _with_unjudged(rule: Rule, counts: JudgeCounts) -> _Outcome | None:
    total = counts.n + counts.unjudged
    if rule.holds(counts.passed / total) == rule.holds((counts.passed + counts.unjudged) / total):
        return None
    return _Outcome(None, english("the transcripts that have no judgment could overturn it"))


def _with_unchecked(rule: Rule, answers: AnswerFigures) -> _Outcome | None:
    """An unchecked reply may turn out to be anything. A request that got no reply cannot be right."""
    if rule.statistic == "always_right":
        most = answers.never_failed / answers.questions
    elif rule.statistic in ("right", "wrong", "no_answer"):
        open_ = answers.counts["unchecked"] - (answers.no_reply if rule.statistic == "right" else 0)
        most = (answers.counts[rule.statistic] + open_) / answers.n
    else:
        return None
    if rule.holds(most) == rule.holds(getattr(answers, rule.statistic)):
        return None
    return _Outcome(None, english("the unchecked answers could overturn it"))


def _without_failures(rule: Rule, rows: Rows, figures: HeadlineFigures) -> _Outcome | None:
    """A bot that refuses at once gets more requests a second than one that answers."""
    rate = ratio(rows.turns.select((WAS_SENT & ~FAILED).sum()).item(), figures.seconds or 0)
    if rate is None or not rule.comparison.startswith(">") or rule.holds(rate):
        return None
    return _Outcome(False, english("without the requests that failed it is {rate:,.2f} a second", rate=rate))


def _with_apologies(rule: Rule, rows: Rows, figures: HeadlineFigures) -> _Outcome | None:
    """An apology for an error is an error, whatever the HTTP status."""
    apologies = rows.turns.filter(IS_APOLOGY)
    if apologies.is_empty() or rule.comparison.startswith(">"):
        return None
    if rule.metric == "error_rate":
        more = len(apologies) / (figures.requests - figures.cancelled_requests)
    else:
        others = rows.conversations.filter(pl.col("termination").is_in(NATURAL_ENDINGS))
        more = len(others.join(apologies, on="conversation", how="semi")) / figures.turns.n
    if rule.holds(share := (figure_at(figures, rule.metric) or 0) + more):
        return None
    return _Outcome(
        False, english("it is {share:.1%}, counting the replies that tell of an error", share=share)
    )


def _with_stalled(rule: Rule, rows: Rows, figures: HeadlineFigures) -> _Outcome | None:
    """Stalled requests might all have timed out, had the run gone on."""
    longest = max(_STALLED_MS, _STALLED_FACTOR * (figures.latency_ms.max or 0))
    stalled = len(rows.turns.filter(_CANCELLED, pl.col("latency_ms") > longest))
    ended = figures.requests - figures.cancelled_requests if rule.metric == "error_rate" else figures.turns.n
    failed = (figure_at(figures, rule.metric) or 0) * ended
    if not stalled or rule.holds((failed + stalled) / (ended + stalled)):
        return None
    return _Outcome(
        None, english("stalled requests that were cancelled ({stalled:,}) could overturn it", stalled=stalled)
    )
