"""Verdicts on thresholds. No data is never a pass."""

from collections.abc import Collection

import polars as pl

from simulator.analysis.figures import SUCCEEDED, Rows, distribution, figure_at
from simulator.analysis.model import HeadlineFigures, JudgeCounts, ThresholdResult
from simulator.core.metrics import TIMINGS
from simulator.scenario.rules import Rule

_WAITED_FOR = ("ttft_ms", "latency_ms")


def verdict(
    rule: Rule, target: str, rows: Rows, figures: HeadlineFigures, warning_codes: Collection[str]
) -> ThresholdResult:
    """`passed` is None, with a `reason`, where the run cannot decide the rule."""
    value = figure_at(figures, rule.metric) if figures.requests or figures.conversations else None
    passed, reason = value is not None and rule.holds(value), None
    is_timing = rule.figure in TIMINGS and rule.statistic != "n"
    if value is None:
        reason = "nothing was measured"
    elif rule.figure == "judge" and _depends_on_unjudged(rule, figures.judge_counts[rule.statistic]):
        reason = "the transcripts that have no judgment could overturn it"
    elif is_timing and not passed and "generator_saturated" in warning_codes:
        reason = "the simulator was saturated, so the miss may be its own"
    elif is_timing and passed and rule.figure in _WAITED_FOR and not rule.holds(_with_cancelled(rule, rows)):
        reason = "requests that were cancelled had already waited long enough to overturn it"
    return ThresholdResult(rule.text, target, rule.metric, value, None if reason else passed, reason)


def _depends_on_unjudged(rule: Rule, counts: JudgeCounts) -> bool:
    total = counts.n + counts.unjudged
    return rule.holds(counts.passed / total) != rule.holds((counts.passed + counts.unjudged) / total)


def _with_cancelled(rule: Rule, rows: Rows) -> float:
    """The figure again, with what cancelled requests had waited: a lower bound on what they would take."""
    waited = pl.coalesce(rule.figure, "latency_ms")
    # A short wait says nothing about how the request would have ended, so it must not dilute the rest.
    long_wait = (pl.col("error") == "cancelled") & (waited >= rule.limit)
    values = rows.turns.select(pl.when(SUCCEEDED).then(rule.figure).when(long_wait).then(waited)).to_series()
    return float(getattr(distribution(values), rule.statistic))
