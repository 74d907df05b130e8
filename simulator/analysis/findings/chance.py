"""Fisher's exact test, for whether a trait is more common among affected conversations than chance allows."""

import math


def log_p_value(both: int, affected: int, having: int, total: int) -> float:
    """The log of the chance that `both` or more of the affected have what `having` of `total` have."""
    rest = total - having
    if both <= max(affected - rest, 0):
        return 0.0
    first = _log_choose(having, both) + _log_choose(rest, affected - both) - _log_choose(total, affected)
    if both * total <= affected * having:
        return 0.0  # no more than expected, so the chance is about a half or more
    term = terms = 1.0
    for count in range(both, min(affected, having)):
        term *= (having - count) * (affected - count) / ((count + 1) * (rest - affected + count + 1))
        terms += term
        if term < 1e-12 * terms:
            break
    return first + math.log(terms)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
