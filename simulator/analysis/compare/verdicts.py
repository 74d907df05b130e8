"""From estimates to rows with verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from simulator.analysis.compare.estimates import ALPHA, Estimator, MetricEstimate
from simulator.analysis.compare.metrics import (
    ERROR_RATES,
    SHARE_MARGIN,
    Metric,
    default_metrics,
    known_metrics,
)
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.figures import Figures

FEWEST_CONVERSATIONS = 10
_FEWEST_IN_TAIL = 5
_MOST_NEEDED = 10_000_000
_z = NormalDist().inv_cdf
_POWER = 0.8


@dataclass(frozen=True)
class _Comparison:
    pair: Pair
    metric: Metric
    estimate: MetricEstimate
    errors_moved: int
    """1 where the candidate fails more, -1 where it fails less."""


def comparison_rows(pairs: Sequence[Pair], metrics: Sequence[Metric], margin: float) -> list[Figures]:
    """Without `metrics`, the default ones that either side measured. All rows share one 5% risk."""
    comparisons = [comparison for pair in pairs for comparison in _comparisons(pair, metrics)]
    significant = holm([comparison.estimate.p for comparison in comparisons])
    return [
        _row(comparison, margin, is_significant, len(comparisons))
        for comparison, is_significant in zip(comparisons, significant, strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[bool]:
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > ALPHA / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def criteria_of(pairs: Sequence[Pair]) -> list[str]:
    judged = (
        side.judgments["criterion"].unique(maintain_order=True) for pair in pairs for side in pair.sides
    )
    return list(dict.fromkeys(criterion for criteria in judged for criterion in criteria))


def _comparisons(pair: Pair, named: Sequence[Metric]) -> list[_Comparison]:
    endings = (cause for side in pair.sides for cause in side.conversations["termination"].unique())
    metrics = named or default_metrics(endings, criteria_of([pair]))
    # Errors qualify the other verdicts, whether or not they were asked for.
    rates = [known_metrics()[name] for name in ERROR_RATES]
    estimator = Estimator(pair)
    estimates = {metric: estimator.estimate(metric) for metric in dict.fromkeys([*rates, *metrics])}
    errors_moved = _errors_moved([estimates[rate] for rate in rates])
    return [
        _Comparison(pair, metric, estimates[metric], errors_moved)
        for metric in metrics
        if named or metric in rates or {estimates[metric].baseline, estimates[metric].candidate} != {None}
    ]


def _errors_moved(rates: Sequence[MetricEstimate]) -> int:
    """It takes less than a verdict: a likely rise is reason enough to distrust what survived."""
    moves = [
        rate.difference
        for rate in rates
        if rate.difference and (rate.excludes_zero or abs(rate.difference) > SHARE_MARGIN)
    ]
    return 0 if not moves else 1 if max(moves) > 0 else -1


def _row(comparison: _Comparison, relative_margin: float, significant: bool, rows: int) -> Figures:
    pair, metric, estimate = comparison.pair, comparison.metric, comparison.estimate
    margin = None if estimate.baseline is None else relative_margin * abs(estimate.baseline)
    if metric.kind == "share":
        margin = SHARE_MARGIN
    verdict, needed = "inconclusive", None
    if not (note := _incomparable(comparison)):
        verdict = _verdict(comparison, margin or 0, significant)
        note = _misleading(comparison, verdict)
    if note:
        verdict = "inconclusive"
    elif verdict == "inconclusive":
        needed = _needed(comparison, margin or 0, rows)
    two_currencies = metric.kind == "money" and len(pair.currencies) > 1
    return {
        **pair.names,
        "metric": metric.name,
        "kind": metric.kind,
        "currency": next(iter(pair.currencies), None)
        if metric.kind == "money" and not two_currencies
        else None,
        "baseline_value": estimate.baseline,
        "candidate_value": estimate.candidate,
        "difference": None if two_currencies else estimate.difference,
        "low": estimate.low,
        "high": estimate.high,
        "margin": margin,
        "verdict": verdict,
        "conversations": estimate.conversations,
        "needed_conversations": needed,
        "note": note,
    }


def _incomparable(comparison: _Comparison) -> str | None:
    pair, estimate = comparison.pair, comparison.estimate
    if comparison.metric.kind == "money" and len(pair.currencies) > 1:
        return f"The costs are in different currencies ({', '.join(sorted(pair.currencies))})."
    values = estimate.baseline, estimate.candidate
    missing = [side.name for side, value in zip(pair.sides, values, strict=True) if value is None]
    return f"Not measured for {' or '.join(missing)}." if missing else None


def _verdict(comparison: _Comparison, margin: float, significant: bool) -> str:
    metric, estimate = comparison.metric, comparison.estimate
    if estimate.low is None or estimate.high is None or estimate.conversations < FEWEST_CONVERSATIONS:
        return "inconclusive"
    if -margin <= estimate.low and estimate.high <= margin:
        return "same" if estimate.samples >= _fewest_samples(metric) else "inconclusive"
    if not (significant and estimate.excludes_zero):
        return "inconclusive"
    if not metric.good:
        return "changed"
    return "better" if metric.good * estimate.low > 0 else "worse"


def _fewest_samples(metric: Metric) -> int:
    return round(_FEWEST_IN_TAIL / (1 - metric.quantile)) if metric.quantile else 1


def _misleading(comparison: _Comparison, verdict: str) -> str | None:
    """Why a verdict that the numbers give would tell the wrong story."""
    pair, metric = comparison.pair, comparison.metric
    if comparison.errors_moved > 0 and not metric.counts_failures:
        if metric.kind == "ms" and verdict in ("better", "same"):
            return "Errors rose, and timings cover only the requests that succeeded."
        if verdict == "better" or (metric.is_spending and verdict == "same"):
            return "Errors rose, and a conversation that fails ends early."
    grows_with_length = metric.is_spending or metric.name in ("termination.max_turns", "termination.loop")
    if comparison.errors_moved < 0 and grows_with_length and verdict == "worse":
        return "Errors fell, so more conversations ran their full length."
    if metric.kind == "ms" and abs(pair.cut_off_excess) > SHARE_MARGIN:
        side, flattering = (pair.candidate, "better") if pair.cut_off_excess > 0 else (pair.baseline, "worse")
        if verdict in (flattering, "same"):
            return f"The end of the run cut off more conversations of {side.name}, which hides slow replies."
    return None


def _needed(comparison: _Comparison, margin: float, rows: int) -> int | None:
    """Conversations for each target that would likely give a verdict, if the difference is as it looks."""
    estimate, held = comparison.estimate, comparison.pair.conversations
    if estimate.low is None or estimate.high is None or estimate.difference is None:
        return max(FEWEST_CONVERSATIONS, FEWEST_CONVERSATIONS * held // max(1, estimate.conversations))
    size = abs(estimate.difference)
    settling_error = max(
        (margin - size) / (_z(1 - ALPHA / 2) + _z(_POWER)), size / (_z(1 - ALPHA / 2 / rows) + _z(_POWER))
    )
    growth = max(
        1.5,
        FEWEST_CONVERSATIONS / estimate.conversations,
        _fewest_samples(comparison.metric) / estimate.samples,
    )
    while (
        math.hypot(estimate.drawn_error / math.sqrt(growth), estimate.unseen_error / growth) > settling_error
    ):
        growth *= 1.05
        if growth * held > _MOST_NEEDED:
            return None
    needed = max(FEWEST_CONVERSATIONS, growth * held)
    step: int = 10 ** max(1, int(math.log10(needed)) - 1)
    return math.ceil(needed / step) * step
