"""Load over time: a concurrency or an arrival rate, in straight lines. It reads no clock."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple, Self

from simulator.core.seeded import draw
from simulator.scenario.load_settings import LoadSettings


class _Line(NamedTuple):
    start: float
    end: float
    first: float
    last: float

    @property
    def slope(self) -> float:
        return (self.last - self.first) / (self.end - self.start)

    @property
    def area(self) -> float:
        return (self.first + self.last) / 2 * (self.end - self.start)


class Shape:
    def __init__(self, steps: list[tuple[float, float]], *, staged: bool = False) -> None:
        """Each step is a length in seconds and the level at its end; the level starts at 0."""
        self._lines: list[_Line] = []
        start, level = 0.0, 0.0
        for length, target in steps:
            self._lines.append(_Line(start, start + length, level, target))
            start, level = start + length, target
        self._stage_ends = [line.end for line in self._lines] if staged else []
        self._lines = [line for line in self._lines if line.end > line.start]

    @classmethod
    def of(cls, load: LoadSettings) -> Self:
        if load.stages:
            levels = [(s.arrival_rate if load.open_loop else s.concurrency) or 0 for s in load.stages]
            return cls(
                [(s.duration, level) for s, level in zip(load.stages, levels, strict=True)], staged=True
            )
        level, ramp = load.arrival_rate or load.peak_concurrency or 0, load.ramp_up or 0.0
        return cls([(ramp, level), ((load.duration or math.inf) - ramp, level)])

    @property
    def area(self) -> float:
        """Conversation-seconds in a closed loop; the arrivals expected in an open one."""
        return sum(line.area for line in self._lines)

    def stage_at(self, time: float) -> int | None:
        """From 1. Conversations that outlast the stages stay in the last."""
        ends = self._stage_ends
        # A sleep to a stage's first moment may end a rounding error short of it.
        return min(bisect_right(ends, time + 1e-5) + 1, len(ends)) if ends else None

    def opens_at(self, level: int, time: float) -> float | None:
        """The first moment from `time` on at which the shape is above `level`; None if there is none."""
        for line in self._lines:
            opens, closes = max(line.start, time), line.end
            if max(line.first, line.last) <= level:
                continue
            if min(line.first, line.last) <= level:
                crossing = line.start + (level - line.first) / line.slope
                opens, closes = (max(opens, crossing), closes) if line.slope > 0 else (opens, crossing)
            if opens < closes:
                return opens
        return None

    def arrivals(self, seed: int) -> Iterator[float]:
        """A Poisson process of this rate: unit-rate gaps, laid along the area under the shape."""
        gaps = (-math.log(draw(seed, "arrival", number)) for number in count())
        due = next(gaps)
        for line in self._lines:
            while due < line.area:
                rate_then = math.sqrt(max(line.first**2 + 2 * line.slope * due, 0))
                yield line.start + 2 * due / (line.first + rate_then)
                due += next(gaps)
            due -= line.area
