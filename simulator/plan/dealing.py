"""Seeded choices that need no state, so that any worker can make any of them in any order."""

import heapq
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from hashlib import blake2b
from random import Random

_MOST_CARDS = 10_000
_WINDOW = 10


def draw(*labels: object) -> float:
    """A number in [0, 1) that depends on the labels alone."""
    digest = blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest()
    return ((int.from_bytes(digest) >> 12) + 0.5) / 2**52


def card_counts(weights: Sequence[float]) -> list[int]:
    """The smallest deck that holds each choice in proportion; rounded where that would be huge."""
    exact = {weight: Fraction(str(weight)) for weight in set(weights)}
    scale = math.lcm(*(fraction.denominator for fraction in exact.values()))
    whole = {weight: int(fraction * scale) for weight, fraction in exact.items()}
    divisor = math.gcd(*whole.values())
    counts = [whole[weight] // divisor for weight in weights]
    total, most = sum(counts), max(_MOST_CARDS, 10 * len(counts))
    return counts if total <= most else [count and max(1, round(count * most / total)) for count in counts]


def even_deck(weights: Sequence[float]) -> list[int]:
    """Choices in an order whose every beginning is nearly in proportion; equal weights keep their order."""
    counts = card_counts(weights)
    cards = sorted(
        ((card + (choice + 0.5) / len(counts)) / count, choice)
        for choice, count in enumerate(counts)
        for card in range(count)
    )
    return [choice for _, choice in cards]


class Dealer:
    """Deals choices in proportion, in an order unrelated to that of any dealer with another label.

    Each pass through the deck spreads a choice's cards evenly, with jitter, which keeps shares right.
    Shuffling within short windows then breaks the rhythm that two dealers would otherwise share.
    """

    def __init__(self, weights: Sequence[float], label: str) -> None:
        self._counts = card_counts(weights)
        self._size = sum(self._counts)
        self._label = label
        self._deck = lru_cache(maxsize=_WINDOW)(self._lay_out)
        self._window = lru_cache(maxsize=2)(self._shuffle)

    def choice(self, number: int) -> int:
        return self._window(number // _WINDOW)[number % _WINDOW]

    def _lay_out(self, lap: int) -> list[int]:
        jitter = Random(f"{self._label}/deck/{lap}").random
        piles = [(count, jitter(), [choice] * count) for choice, count in enumerate(self._counts) if count]
        heapq.heapify(piles)
        # The two smallest piles at a time: all at once, the jitter of many rare choices would add up
        # and displace a common one.
        while len(piles) > 1:
            pair = heapq.heappop(piles), heapq.heappop(piles)
            cards = sorted(
                ((place + jitter()) / size, choice)
                for size, _, pile in pair
                for place, choice in enumerate(pile)
            )
            heapq.heappush(piles, (len(cards), jitter(), [choice for _, choice in cards]))
        return piles[0][2]

    def _shuffle(self, window: int) -> list[int]:
        numbers = range(window * _WINDOW, (window + 1) * _WINDOW)
        shuffled = sorted(numbers, key=lambda number: draw(self._label, "window", number))
        return [self._deck(number // self._size)[number % self._size] for number in shuffled]
