"""Where a run is in its load shape, and how far behind its event loop is."""

import asyncio
import time

from simulator.core.timing import clock
from simulator.plan.schedule import Shard
from simulator.plan.shape import Shape
from simulator.scenario.load_settings import LoadSettings

_TICK = 0.01


class Timeline:
    def __init__(self, load: LoadSettings, shard: Shard) -> None:
        self.shape = Shape.of(load)
        self._step = shard.step
        began = clock.now()
        self._origin = began - shard.position
        self._epoch = time.time() - began
        self._began, self._warm_up, self._alternating = began, load.warm_up, load.order == "alternate"
        self._first_met: dict[str, float] = {}
        # A step of `capacity` drains at less than its load, so the drain is not measured.
        self._measure_until = began + load.duration if shard.step and load.duration else float("inf")

    @property
    def position(self) -> float:
        return clock.now() - self._origin

    def moment_of(self, position: float) -> float:
        return self._origin + position

    def skip(self, seconds: float) -> None:
        self._origin -= seconds

    def stage(self, moment: float) -> int | None:
        return self._step or self.shape.stage_at(moment - self._origin)

    def measured(self, moment: float, target: str) -> bool:
        """The warm-up starts again after a resume, and for each target where targets take turns."""
        cold_at = self._first_met.setdefault(target, moment) if self._alternating else self._began
        return cold_at + self._warm_up <= moment < self._measure_until

    def microseconds(self, moment: float) -> int:
        """Wall time derived from the monotonic clock, so that a clock adjustment cannot reorder rows."""
        return int((self._epoch + moment) * 1e6)


class LoopLag:
    """Measures how late a timer fires. A byte can wait that long in a socket before it is timed."""

    def __init__(self) -> None:
        self._due = clock.now()
        self._tick()

    def current(self) -> float:
        return max(clock.now() - self._due, self._last)

    def stop(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        now = clock.now()
        self._last = max(now - self._due, 0.0)
        self._due = now + _TICK
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)
