"""A model's failure rate, corrected by how often a person's labels showed it to be wrong.

People tend to label what the model marked. So the conversations that it failed and those that it passed are
each corrected by their own labels, which such a choice does not bias.
"""

import math
from typing import NamedTuple

from msgspec import Struct

FEWEST_LABELS = 20
_Z = 1.96


class Group(NamedTuple):
    """The conversations to which the model gave one verdict."""

    size: int
    labelled: int
    bad: int  # of the labelled ones


class Corrected(Struct):
    by_model: float
    rate: float
    low: float  # of a 95% interval
    high: float


def corrected(failed: Group, passed: Group) -> Corrected | None:
    if failed.labelled + passed.labelled < FEWEST_LABELS:
        return None
    bad = below = above = 0.0
    for group, by_model in ((failed, 1.0), (passed, 0.0)):
        share = group.bad / group.labelled if group.labelled else by_model
        (low, high), unknown = _wilson(group.bad, group.labelled), group.size - group.labelled
        bad += group.bad + unknown * share
        # Those with no label also vary by chance around their group's share.
        scale = unknown * group.size if group.labelled else unknown**2
        below += min(scale * (share - low) ** 2, (unknown * share) ** 2)
        above += min(scale * (high - share) ** 2, (unknown * (1 - share)) ** 2)
    total = failed.size + passed.size
    low, high = bad - math.sqrt(below), bad + math.sqrt(above)
    return Corrected(failed.size / total, bad / total, max(low / total, 0), min(high / total, 1))


def _wilson(count: int, total: int) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    middle, spread = count + _Z**2 / 2, _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    return (middle - spread) / (total + _Z**2), (middle + spread) / (total + _Z**2)
