"""Weighted choices whose shares are right even in a small run. They depend only on a label and a number."""

import heapq
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from random import Random

from simulator.core.seeded import draw

_LONGEST_CYCLE = 10_000
_WINDOW = 10


def whole_counts(weights: Sequence[float]) -> list[int]:
    """The smallest whole numbers in the proportion of the weights; rounded where they would be huge."""
    exact = {weight: Fraction(str(weight)) for weight in set(weights)}
    scale = math.lcm(*(fraction.denominator for fraction in exact.values()))
    whole = {weight: int(fraction * scale) for weight, fraction in exact.items()}
    divisor = math.gcd(*whole.values())
    counts = [whole[weight] // divisor for weight in weights]
    total, most = sum(counts), max(_LONGEST_CYCLE, 10 * len(counts))
    return counts if total <= most else [count and max(1, round(count * most / total)) for count in counts]


def even_order(weights: Sequence[float]) -> list[int]:
    """One cycle of choices, in which the first n are nearly in proportion for any n."""
    counts = whole_counts(weights)
    spread = sorted(
        ((use + (choice + 0.5) / len(counts)) / count, choice)
        for choice, count in enumerate(counts)
        for use in range(count)
    )
    return [choice for _, choice in spread]


class StratifiedSampler:
    """Picks choices in proportion. Two samplers with different labels are independent.

    Each cycle spreads the uses of a choice evenly, with jitter, which keeps shares right.
    Shuffling within short windows then removes the period that two samplers would otherwise share.
    """

    def __init__(self, weights: Sequence[float], label: str) -> None:
        self._counts = whole_counts(weights)
        self._size = sum(self._counts)
        self._label = label
        self._cycle = lru_cache(maxsize=_WINDOW)(self._build_cycle)
        self._window = lru_cache(maxsize=2)(self._shuffle)

    def choice(self, number: int) -> int:
        return self._window(number // _WINDOW)[number % _WINDOW]

    def _build_cycle(self, cycle: int) -> list[int]:
        jitter = Random(f"{self._label}/deck/{cycle}").random
        groups = [(count, jitter(), [choice] * count) for choice, count in enumerate(self._counts) if count]
        heapq.heapify(groups)
        # The two smallest groups at a time: all at once, the jitter of many rare choices would add up
        # and displace a common one.
        while len(groups) > 1:
            pair = heapq.heappop(groups), heapq.heappop(groups)
            spread = sorted(
                ((place + jitter()) / size, choice)
                for size, _, group in pair
                for place, choice in enumerate(group)
            )
            heapq.heappush(groups, (len(spread), jitter(), [choice for _, choice in spread]))
        return groups[0][2]

    def _shuffle(self, window: int) -> list[int]:
        numbers = range(window * _WINDOW, (window + 1) * _WINDOW)
        shuffled = sorted(numbers, key=lambda number: draw(self._label, "window", number))
        return [self._cycle(number // self._size)[number % self._size] for number in shuffled]
