"""Each metric's estimate, on the rows that make the comparison fair."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from simulator.analysis.compare.estimates import Estimator, MetricEstimate
from simulator.analysis.compare.metrics import ERROR_RATES, SHARE_MARGIN
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.replies import CannedRise, canned_rise
from simulator.analysis.figures.waits import WAIT_COLUMNS
from simulator.core.metrics import Metric, metric_named

# Waits that move a difference by less than this, in ms and as a part of the baseline, are noise.
_SMALLEST_WAIT_MS, _SMALLEST_WAIT = 5.0, 0.01


@dataclass(frozen=True)
class Measure:
    metric: Metric
    estimate: MetricEstimate
    margin: float | None
    waited: bool = False
    common_turns: bool = False

    @property
    def is_within_margin(self) -> bool:
        low, high, margin = self.estimate.low, self.estimate.high, self.margin or 0
        return low is not None and high is not None and -margin <= low and high <= margin

    @property
    def direction(self) -> int | None:
        """What the interval alone says: 1 higher, -1 lower, 0 the same, None unknown."""
        if self.is_within_margin:
            return 0
        return (1 if (self.estimate.low or 0) > 0 else -1) if self.estimate.excludes_zero else None


class Measurer:
    """Measures one pair, and knows what rose in it that makes other figures misleading."""

    def __init__(self, pair: Pair, relative_margin: float) -> None:
        self.pair, self.relative_margin = pair, relative_margin
        self.estimator = Estimator(pair)
        common = pair.over_common_turns() if pair.unequal_endings else None
        self._common = (common, Estimator(common)) if common and common.conversations else None
        self._measures: dict[Metric, Measure] = {}

    def measure(self, metric: Metric) -> Measure:
        if metric not in self._measures:
            self._measures[metric] = self._fair(metric)
        return self._measures[metric]

    @cached_property
    def errors_moved(self) -> int:
        return failures_moved([self.measure(metric_named(name)).estimate for name in ERROR_RATES])

    @cached_property
    def canned_rise(self) -> CannedRise | None:
        return canned_rise(self.pair, self.estimator)

    def _fair(self, metric: Metric) -> Measure:
        """The summary's values stand, unless conversations of unequal length explain what they show."""
        whole = self._with_waits(self.pair, self.estimator, metric)
        if not self._common or metric.figure in ("judge", "dropped_rate", "turns"):
            return whole
        # An ending that only comes a turn later is missing from the common turns, and has not changed.
        if metric.figure == "termination" and not whole.direction:
            return whole
        common = self._with_waits(*self._common, metric)
        return whole if common.direction == whole.direction else replace(common, common_turns=True)

    def _with_waits(self, pair: Pair, estimator: Estimator, metric: Metric) -> Measure:
        """The summary's values stand, unless connecting or timeouts change what they show."""
        plain = self._measure(metric, estimator.estimate(metric))
        if metric.figure not in WAIT_COLUMNS:
            return plain
        waits = [side.waits(metric) for side in pair.sides]
        if any(rows.is_empty() for rows in waits):
            return plain
        value = pl.col("value")
        statistic = value.mean() if metric.quantile is None else value.quantile(metric.quantile, "linear")
        before, after = (rows.select(statistic).item() for rows in waits)
        difference = plain.estimate.difference
        shift = float("inf") if difference is None else abs(after - before - difference)
        if shift <= max(_SMALLEST_WAIT_MS, _SMALLEST_WAIT * (plain.estimate.baseline or 0)):
            return plain
        waited = replace(self._measure(metric, estimator.estimate(metric, waits)), waited=True)
        return waited if shift > (plain.margin or 0) or waited.direction != plain.direction else plain

    def _measure(self, metric: Metric, estimate: MetricEstimate) -> Measure:
        if metric.kind == "share":
            return Measure(metric, estimate, SHARE_MARGIN)
        margin = None if estimate.baseline is None else self.relative_margin * abs(estimate.baseline)
        return Measure(metric, estimate, margin)


def failures_moved(rates: list[MetricEstimate]) -> int:
    """1 where the candidate fails more, -1 where less. A likely rise is enough to distrust other figures."""
    moves = [
        rate.difference
        for rate in rates
        if rate.difference and (rate.excludes_zero or abs(rate.difference) > SHARE_MARGIN)
    ]
    return 0 if not moves else 1 if max(moves) > 0 else -1
