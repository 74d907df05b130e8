"""Student's t distribution, for whole degrees of freedom."""

import math
from functools import cache

import numpy as np


def two_sided_p(t: float, freedom: int) -> float:
    """By the finite series in the cosine of atan(t / sqrt(freedom))."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    if freedom == 1:
        return 1 - angle * 2 / math.pi
    odd = freedom % 2
    steps = np.arange(2 + odd, freedom, 2)
    series = 1 + float(np.cumprod((steps - 1) / steps * math.cos(angle) ** 2).sum())
    within = math.sin(angle) * series
    return max(0.0, 1 - ((angle + within * math.cos(angle)) * 2 / math.pi if odd else within))


@cache
def critical_t(p: float, freedom: int) -> float:
    low, high = 0.0, 1e6
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, freedom) > p else (low, middle)
    return high
