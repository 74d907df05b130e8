"""Statistics of the latest requests or endings, for what must be known while a run goes."""

from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

from simulator.core.timing import clock

Item = TypeVar("Item")
_SECONDS, _FEWEST, _MOST = 30.0, 100, 1000


class Recent(Generic[Item]):
    """The items of the last 30 s, but at least the last 100 and at most the last 1,000."""

    def __init__(self) -> None:
        self._items: deque[tuple[float, Item]] = deque(maxlen=_MOST)

    def add(self, now: float, item: Item) -> None:
        self._items.append((now, item))

    def items(self) -> list[Item]:
        oldest = clock.now() - _SECONDS
        while len(self._items) > _FEWEST and self._items[0][0] < oldest:
            self._items.popleft()
        return [item for _, item in self._items]


def nearest_quantile(values: Sequence[float], quantile: float) -> float:
    return sorted(values)[round(quantile * (len(values) - 1))]
