"""The bootstrap. Whole conversations are drawn, since the turns of one are alike."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

DRAWS = 1000
# More conversations than this are split at random into this many groups, and the groups are drawn.
# The spread is the same, and time and memory stop growing.
_MOST_GROUPS = 1000
# A drawn percentile is read off these ranks: fine steps where it mostly falls, and coarse ones elsewhere.
_NEAR = np.linspace(-4, 4, 129)
_EVERYWHERE = np.linspace(0, 1, 33)


@dataclass(frozen=True)
class Sample:
    """Values, each with the number of its conversation. For a percentile they are in rising order."""

    conversations: Integers
    values: Floats

    def statistic(self, quantile: float | None) -> float | None:
        if not len(self.values):
            return None
        return float(self.values.mean() if quantile is None else np.quantile(self.values, quantile))


class Resampler:
    """Two samples that go through one resampler get the same draws, which is what pairs them."""

    def __init__(self, conversations: Integers, *, seed: int, block: int = 1) -> None:
        self._block = block
        present = np.bincount(conversations // block) > 0
        units = int(present.sum())
        self.groups = min(units, _MOST_GROUPS)
        self._group_of = np.zeros(len(present), np.int64)
        self._group_of[present] = np.random.default_rng(seed).permutation(units) % _MOST_GROUPS
        self._seed = seed

    def draws(self, sample: Sample, quantile: float | None) -> Floats:
        """The mean or percentile in each draw; NaN in one that holds none of the sample."""
        groups = self._group_of[sample.conversations // self._block]
        weights = _weights(self.groups, self._seed)
        sizes = np.bincount(groups, minlength=self.groups).astype(np.float64)
        counts = weights @ sizes
        counts[counts == 0] = np.nan
        if quantile is None:
            return weights @ np.bincount(groups, sample.values, self.groups) / counts
        ranks = _ranks(sizes, quantile)
        cells = groups * len(ranks) + np.repeat(np.arange(len(ranks)), np.diff(ranks, prepend=-1))
        in_cell = np.bincount(cells, minlength=self.groups * len(ranks)).reshape(self.groups, -1)
        reached = weights @ in_cell.cumsum(axis=1, dtype=np.float64)
        position = quantile * (counts - 1)
        below, above = (
            sample.values[ranks[(reached > place[:, None]).argmax(axis=1)]]
            for place in (np.floor(position), np.ceil(position))
        )
        drawn: Floats = below + (above - below) * (position - np.floor(position))
        return drawn


def _ranks(sizes: Floats, quantile: float) -> Integers:
    # The spread in rank if the values of a group were all alike, which is its upper bound.
    spread = math.sqrt(quantile * (1 - quantile) * (sizes**2).sum()) / sizes.sum()
    levels = np.concatenate([(quantile + spread * _NEAR).clip(0, 1), _EVERYWHERE])
    return np.unique(np.rint(levels * (sizes.sum() - 1)).astype(np.int64))


@lru_cache(maxsize=2)
def _weights(groups: int, seed: int) -> Floats:
    """How often each draw holds each group."""
    chances = np.full(groups, 1 / groups)
    return np.random.default_rng([seed, groups]).multinomial(groups, chances, DRAWS).astype(np.float64)
