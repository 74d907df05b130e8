"""The difference in one metric, with its interval and p-value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from simulator.analysis.compare.distributions import critical_t, two_sided_p
from simulator.analysis.compare.drift import Drift
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.resampling import Floats, Integers, Resampler, Sample
from simulator.analysis.compare.sides import Side
from simulator.analysis.figures.target import SUCCEEDED
from simulator.core.metrics import Metric

ALPHA = 0.05
FEWEST_BLOCKS = 4
# Resampling cannot draw what was never seen, so the error allows for a few such conversations. For a
# share, none in n then gives about the exact interval, 0 to 3.7 / n.
UNSEEN_IN_SHARE = 1.96


@dataclass(frozen=True)
class MetricEstimate:
    baseline: float | None
    candidate: float | None
    conversations: int = 0
    """With a value, on the side that has fewer."""
    samples: int = 0
    low: float | None = None
    high: float | None = None
    p: float = 1.0
    drawn_error: float = 0.0
    """The part of the standard error that falls with the root of the conversations."""
    unseen_error: float = 0.0
    """The part that falls with their number."""
    drift: float = 0.0
    """The part of the timing by which drift widened the interval."""
    within_drift: bool = False
    """The interval would exclude 0 without that."""

    @property
    def difference(self) -> float | None:
        return None if self.baseline is None or self.candidate is None else self.candidate - self.baseline

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


class Estimator:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        numbers = [_numbers(side) for side in pair.sides]
        both = np.concatenate(numbers)
        self._resamplers = (
            [Resampler(both, seed=0)] * 2
            if pair.paired
            else [Resampler(own, seed=seed) for seed, own in enumerate(numbers)]
        )
        self._blocks = Resampler(both, seed=0, block=pair.block) if pair.block else None
        self._drifts: dict[str, Drift] = {}

    def drift(self, timing: str) -> Drift:
        if timing not in self._drifts:
            value = pl.when(SUCCEEDED).then(timing)
            self._drifts[timing] = self.drift_in(
                [s.turns.with_columns(value=value) for s in self._pair.sides]
            )
        return self._drifts[timing]

    def drift_in(self, timings: Sequence[pl.DataFrame]) -> Drift:
        apart = self._pair.apart
        return Drift.between(timings, same_stages=apart == "stages") if apart else Drift()

    def estimate(self, metric: Metric, values: Sequence[pl.DataFrame] | None = None) -> MetricEstimate:
        """`values` has `person` and `value` for each side. By default they are the metric's own."""
        values = values or [side.values(metric) for side in self._pair.sides]
        return self.estimate_of(metric, values, self.drift(metric.figure) if metric.kind == "ms" else Drift())

    def estimate_of(
        self, metric: Metric, values: Sequence[pl.DataFrame], drift: Drift, *, rare: bool = False
    ) -> MetricEstimate:
        """With `rare`, a large change in a few conversations does not widen its own error."""
        samples = [_sample(rows) for rows in values]
        baseline, candidate = (sample.statistic(metric.quantile) for sample in samples)
        count = min(np.count_nonzero(np.bincount(sample.conversations)) for sample in samples)
        found = MetricEstimate(baseline, candidate, int(count), min(len(sample.values) for sample in samples))
        if baseline is None or candidate is None or count < 2 or self._in_two_currencies(metric):
            return found
        difference = candidate - baseline
        scale = 1.0 if metric.kind == "share" else (abs(baseline) + abs(candidate)) / 2
        smaller = min(abs(baseline), abs(candidate))
        unseen_value = UNSEEN_IN_SHARE if metric.kind == "share" else smaller if rare else scale
        unseen = unseen_value / found.conversations
        drawn = _differences(self._resamplers, samples, metric)
        groups = min(found.conversations, *(resampler.groups for resampler in self._resamplers))
        error, freedom = _standard_error(drawn, groups), _freedom(groups, found.conversations, metric)
        total = math.hypot(error, unseen)
        reach = critical_t(ALPHA, freedom) * total
        if self._blocks and self._blocks.groups >= FEWEST_BLOCKS:
            # A backend that drifts moves a whole block at once, which single conversations do not show.
            by_block = _differences([self._blocks] * 2, samples, metric)
            blocks = self._blocks.groups
            reach = max(reach, critical_t(ALPHA, blocks - 1) * _standard_error(by_block, blocks))
        # The t distribution gives p-values finer than the draws can. The draws in turn catch a skewed
        # spread, as of a percentile that lies between a fast and a slow kind of reply.
        lowest, highest = np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2])
        crossing = 2 * min((drawn <= 0).mean(), (drawn >= 0).mean())
        slack = scale * abs(self._pair.cut_off_excess)
        limit = 1.0 if metric.kind == "share" else math.inf
        low = max(-limit, float(min(difference - reach, lowest)) - slack)
        high = min(limit, float(max(difference + reach, highest)) + slack)
        return replace(
            found,
            low=low - smaller * drift.slower,
            high=high + smaller * drift.faster,
            drift=drift.slower if difference > 0 else drift.faster,
            within_drift=0 < low <= smaller * drift.slower or 0 < -high <= smaller * drift.faster,
            p=min(1.0, max(two_sided_p(difference / total, freedom) if total else 1.0, float(crossing))),
            drawn_error=error,
            unseen_error=unseen,
        )

    def _in_two_currencies(self, metric: Metric) -> bool:
        return metric.kind == "money" and len(self._pair.currencies) > 1


def _numbers(side: Side) -> Integers:
    """A conversation that began in the warm-up may have measured turns, and is drawn for those."""
    return np.concatenate([rows["person"].unique().to_numpy() for rows in (side.conversations, side.turns)])


def _sample(rows: pl.DataFrame) -> Sample:
    people, values = rows["person"].to_numpy(), rows["value"].to_numpy()
    # Sorted in full, so that the result does not depend on the order in which polars returns rows.
    order = np.lexsort((people, values))
    return Sample(people[order], values[order])


def _differences(resamplers: list[Resampler], samples: list[Sample], metric: Metric) -> Floats:
    baseline, candidate = (
        resampler.draws(sample, metric.quantile)
        for resampler, sample in zip(resamplers, samples, strict=True)
    )
    drawn = candidate - baseline
    return drawn[~np.isnan(drawn)]


def _standard_error(drawn: Floats, groups: int) -> float:
    return float(drawn.std()) * math.sqrt(groups / (groups - 1))


def _freedom(groups: int, conversations: int, metric: Metric) -> int:
    """The error of a high percentile is known only from the few conversations around it."""
    if metric.quantile is None:
        return groups - 1
    return min(groups - 1, max(3, round(2 * conversations * (1 - metric.quantile))))
