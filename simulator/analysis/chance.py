"""Exact tests of whether something is more common than chance allows."""

import math
from collections.abc import Iterable


def log_p_value(both: int, affected: int, having: int, total: int) -> float:
    """Fisher's test: the log of the chance that `both` or more `affected` are among `having` of `total`."""
    rest = total - having
    if both * total <= affected * having:
        return 0.0  # no more than expected, so the chance is about a half or more
    first = _log_choose(having, both) + _log_choose(rest, affected - both) - _log_choose(total, affected)
    more = range(both, min(affected, having))
    return _log_tail(
        first, ((having - n) * (affected - n) / ((n + 1) * (rest - affected + n + 1)) for n in more)
    )


def fisher_p(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Twice the smaller tail. Each group is its number of events and its size."""
    events, total = first[0] + second[0], first[1] + second[1]
    return min(1.0, 2 * math.exp(min(log_p_value(*group, events, total) for group in (first, second))))


def stratified_p(groups: Iterable[tuple[tuple[int, int], tuple[int, int]]]) -> float:
    """Fisher's test, added up over pairs of groups: the chance of so few events in the second of each."""
    # Imported here, as most runs can do without it.
    import numpy as np

    chances, seen = np.ones(1), 0
    for (first, having), (second, others) in groups:
        events, total = first + second, having + others
        counts = range(max(events - having, 0), min(events, others) + 1)
        logs = [_log_choose(others, n) + _log_choose(having, events - n) for n in counts]
        chances = np.convolve(chances, np.exp(np.array(logs) - _log_choose(total, events)))
        seen += second - counts.start
    return float(chances[: seen + 1].sum())


def log_binomial_tail(count: int, total: int, share: float) -> float:
    """The log of the chance of `count` or more among `total`, if each has the chance `share`."""
    if count <= share * total:
        return 0.0
    first = _log_choose(total, count) + count * math.log(share) + (total - count) * math.log1p(-share)
    return _log_tail(first, ((total - n) * share / ((n + 1) * (1 - share)) for n in range(count, total)))


def _log_tail(first: float, ratios: Iterable[float]) -> float:
    """The log of a sum of chances, from the log of the first and the ratio of each to the one before."""
    term = terms = 1.0
    for ratio in ratios:
        term *= ratio
        terms += term
        if term < 1e-12 * terms:
            break
    return first + math.log(terms)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
