"""From measures to rows with verdicts."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from simulator.analysis.chance import fisher_p
from simulator.analysis.compare.estimates import ALPHA
from simulator.analysis.compare.measures import Measure, Measurer
from simulator.analysis.compare.metrics import ERROR_RATES, NO_ANSWERS, SHARE_MARGIN, default_metrics
from simulator.analysis.compare.model import ComparedMetric, Verdict
from simulator.analysis.compare.notes import is_one_sided, why_misleading, why_not_comparable
from simulator.analysis.compare.pairs import Pair
from simulator.core.metrics import Metric, metric_named

FEWEST_CONVERSATIONS = 10
_FEWEST_IN_TAIL = 5
_MOST_NEEDED = 10_000_000
_z = NormalDist().inv_cdf
_POWER = 0.8


def metric_rows(measured: Sequence[tuple[Measurer, Measure]], risk: float) -> list[ComparedMetric]:
    """`risk` is that of any false verdict among all the rows."""
    significant = holm([measure.estimate.p for _, measure in measured], risk)
    rows = []
    for (measurer, measure), is_significant in zip(measured, significant, strict=True):
        verdict = verdict_of(measure, is_significant, FEWEST_CONVERSATIONS)
        if (
            measure.metric.name == "conversation_error_rate"
            and measure.estimate.conversations < FEWEST_CONVERSATIONS
        ):
            verdict = _counted_verdict(measurer.pair, measure, risk / len(measured))
        note = why_not_comparable(measurer.pair, measure) or why_misleading(measurer, measure, verdict)
        rows.append(row_of(measurer.pair, measure, verdict, note, len(measured)))
    return rows


def holm(p_values: Sequence[float], risk: float = ALPHA) -> list[bool]:
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > risk / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def criteria_of(pairs: Sequence[Pair]) -> list[str]:
    judged = (
        side.judgments["criterion"].unique(maintain_order=True) for pair in pairs for side in pair.sides
    )
    return list(dict.fromkeys(criterion for criteria in judged for criterion in criteria))


def defaults_of(pair: Pair) -> list[Metric]:
    metrics = default_metrics(pair.baseline.endings | pair.candidate.endings, criteria_of([pair]))
    return [*metrics, metric_named("connect_ms.mean")] if pair.connects_slowly else metrics


def measures_of(measurer: Measurer, named: Sequence[Metric]) -> list[Measure]:
    """Without `named`, those of the default metrics that say something."""
    if named:
        return [measurer.measure(metric) for metric in named]
    pair = measurer.pair
    measures = (measurer.measure(metric) for metric in defaults_of(pair) if not is_one_sided(pair, metric))
    return list(filter(_says_something, measures))


def _says_something(measure: Measure) -> bool:
    name, values = measure.metric.name, {measure.estimate.baseline, measure.estimate.candidate}
    return any(values) if name == NO_ANSWERS else name in ERROR_RATES or values != {None}


def verdict_of(measure: Measure, significant: bool, fewest_conversations: int) -> Verdict:
    metric, estimate, direction = measure.metric, measure.estimate, measure.direction
    if direction is None or estimate.conversations < fewest_conversations:
        return "inconclusive"
    if direction == 0:
        return "same" if estimate.samples >= _fewest_samples(metric) else "inconclusive"
    if not significant:
        return "inconclusive"
    if not metric.good:
        return "changed"
    return "better" if metric.good == direction else "worse"


def _counted_verdict(pair: Pair, measure: Measure, risk: float) -> Verdict:
    """Resampling needs ten conversations. The exact test can tell 0 of 8 from 8 of 8."""
    failed = (side.values(measure.metric)["value"] for side in pair.sides)
    difference = measure.estimate.difference or 0
    if abs(difference) <= SHARE_MARGIN or fisher_p(*((int(one.sum()), len(one)) for one in failed)) > risk:
        return "inconclusive"
    return "worse" if difference > 0 else "better"


def row_of(pair: Pair, measure: Measure, verdict: Verdict, note: str | None, rows: int) -> ComparedMetric:
    """A `note` withholds the verdict. `rows` is the number of rows that share the risk."""
    metric, estimate = measure.metric, measure.estimate
    is_money = metric.kind == "money"
    two_currencies = is_money and len(pair.currencies) > 1
    needs_more = verdict == "inconclusive" and not note
    return ComparedMetric(
        *pair.names,
        metric=metric.name,
        kind=metric.kind,
        currency=next(iter(pair.currencies), None) if is_money and not two_currencies else None,
        baseline_value=estimate.baseline,
        candidate_value=estimate.candidate,
        difference=None if two_currencies else estimate.difference,
        low=estimate.low,
        high=estimate.high,
        margin=measure.margin,
        verdict="inconclusive" if note else verdict,
        conversations=estimate.conversations,
        needed_conversations=_needed(measure, pair.conversations, rows) if needs_more else None,
        note=note,
        waited=measure.waited,
        common_turns=measure.common_turns,
        drift=estimate.drift,
    )


def _fewest_samples(metric: Metric) -> int:
    return round(_FEWEST_IN_TAIL / (1 - metric.quantile)) if metric.quantile else 1


def _needed(measure: Measure, held: int, rows: int) -> int | None:
    """Conversations for each target that would likely give a verdict, if the difference is as it looks."""
    estimate, margin = measure.estimate, measure.margin or 0
    if estimate.low is None or estimate.high is None or estimate.difference is None:
        return max(FEWEST_CONVERSATIONS, FEWEST_CONVERSATIONS * held // max(1, estimate.conversations))
    # More conversations do not reduce the allowance for drift.
    allowance = estimate.drift * (estimate.baseline or 0)
    size, margin = max(0.0, abs(estimate.difference) - allowance), margin - allowance
    if allowance and not size and margin <= abs(estimate.difference):
        return None
    wanted_error = max(
        (margin - size) / (_z(1 - ALPHA / 2) + _z(_POWER)), size / (_z(1 - ALPHA / 2 / rows) + _z(_POWER))
    )
    growth = max(
        1.5,
        FEWEST_CONVERSATIONS / estimate.conversations,
        _fewest_samples(measure.metric) / estimate.samples,
    )
    while math.hypot(estimate.drawn_error / math.sqrt(growth), estimate.unseen_error / growth) > wanted_error:
        growth *= 1.05
        if growth * held > _MOST_NEEDED:
            return None
    needed = max(FEWEST_CONVERSATIONS, growth * held)
    step: int = 10 ** max(1, int(math.log10(needed)) - 1)
    return math.ceil(needed / step) * step
