"""How far timings may differ between two runs only because the backend drifted.

The drift between the runs cannot be seen, so it is estimated from the drift within each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from simulator.analysis.compare.resampling import Floats

_STRETCHES = 5
_MIDDLES = (np.arange(_STRETCHES) - (_STRETCHES - 1) / 2) / _STRETCHES
# Chosen with benchmarks/calibration.py.
_TRENDS, _SPREADS = 1.5, 2.0
# A small run seems to drift by chance. Above this, only what exceeds three standard errors counts.
_MOST_BY_CHANCE, _STANDARD_ERRORS = 0.16, 3.0
# A candidate that doubles its time while the baseline was steady is more likely at fault than its backend.
_MOST_EXCUSED = math.log(2)
_MAD_TO_SIGMA, _OUTLIER_SIGMAS = 1.4826, 2.5


@dataclass(frozen=True)
class Drift:
    """The parts of a timing by which the candidate may look slower, and faster, than it is."""

    slower: float = 0.0
    faster: float = 0.0

    @classmethod
    def between(cls, runs: Sequence[pl.DataFrame], *, same_stages: bool) -> Self:
        """Each run has `conversation`, `turn`, `sent_at` and a timing in `value`."""
        series = [_in_time_order(rows) for rows in runs]
        if min(map(len, series)) < 2 * _STRETCHES:
            return cls()
        means, noise = (np.array(part) for part in zip(*map(_stretches, series), strict=True))
        if same_stages:
            # What both runs show alike comes from the stages of the load.
            means, noise = (means[1:] - means[:1]) / math.sqrt(2), noise.mean(keepdims=True)
        both, baseline = _allowance(means, noise), _allowance(means[:1], noise[:1])
        return cls(math.expm1(min(both, max(_MOST_EXCUSED, 2 * baseline))), math.expm1(both))


def _in_time_order(rows: pl.DataFrame) -> Floats:
    """Each conversation's mean log time. Later turns are often slower, which is no drift."""
    timing = pl.col("value").clip(0).log1p()
    series = (
        rows.lazy()
        .drop_nulls("value")
        .with_columns(value=timing - timing.median().over("turn"))
        .group_by("conversation")
        # Rounded, since the last digits of a parallel sum differ from one call to the next.
        .agg(pl.col("sent_at").min(), pl.col("value").mean().round(9))
        .sort("sent_at", "conversation")
    )
    return series.collect()["value"].to_numpy()


def _stretches(series: Floats) -> tuple[Floats, float]:
    """The mean of each stretch of a run, and the variance that chance gives such a mean."""
    # A cold start or a few stalls are no drift.
    low, middle, high = np.quantile(series, [0.1, 0.5, 0.9])
    reach = _OUTLIER_SIGMAS * _MAD_TO_SIGMA * np.median(np.abs(series - middle))
    parts = np.array_split(series.clip(min(low, middle - reach), max(high, middle + reach)), _STRETCHES)
    noise = np.mean([part.var(ddof=1) / len(part) for part in parts])
    return np.array([part.mean() for part in parts]), float(noise)


def _allowance(means: Floats, noise: Floats) -> float:
    """The trend over one run, as if it went on, plus the spread of the stretches beyond chance."""
    trend = abs((means @ _MIDDLES).mean() / (_MIDDLES @ _MIDDLES))
    spread = math.sqrt(max(0.0, (means.var(axis=1, ddof=1) - noise).mean()))
    seen = float(_TRENDS * trend + _SPREADS * spread)
    return min(seen, max(_MOST_BY_CHANCE, seen - _STANDARD_ERRORS * math.sqrt(noise.mean())))
