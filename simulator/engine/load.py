"""Starts conversations as the load shape says: a closed loop of lanes, or an open loop of arrivals."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import groupby

from simulator import clock
from simulator.engine.conversation import Talk
from simulator.engine.floor import Floor
from simulator.plan.schedule import Schedule, Start
from simulator.plan.shape import Shape
from simulator.scenario.model import LoadSettings

# Lanes opened in one burst would queue behind each other here, and their replies would be mistimed.
_OPENING_GAP = 0.0005
_SHORTEST_REST = 0.05
_STARTS_PER_YIELD = 16


async def drive(floor: Floor, schedule: Schedule, load: LoadSettings, seed: int) -> None:
    """Returns when the schedule is done, or when the floor was halted and every row is recorded."""
    driver = _Driver(floor, schedule, load)
    task = asyncio.create_task(driver.open_loop(seed) if load.open_loop else driver.closed_loop())
    task.add_done_callback(lambda _: floor.changed.set())
    try:
        while not task.done() and (not floor.halted or (floor.calls_may_finish and floor.live)):
            await floor.changed.wait()
            floor.changed.clear()
            for resting in filter(None, floor.resting):
                resting.cancel()
    finally:
        task.cancel()
        await asyncio.wait([task])
        floor.lag.stop()
    if not task.cancelled():
        task.result()


class _Driver:
    def __init__(self, floor: Floor, schedule: Schedule, load: LoadSettings) -> None:
        self._floor, self._schedule, self._load, self._timeline = floor, schedule, load, floor.timeline
        self._idle: set[asyncio.Task[object] | None] = set()
        self._owed = dict.fromkeys(schedule.owed() if load.total_duration and not load.open_loop else ())
        self._admitted = 0

    async def closed_loop(self) -> None:
        async with self._within_grace():
            await self._blocks(self._schedule.own(), self._timeline.shape)
        peak = self._load.peak_concurrency or 1
        await self._blocks(list(self._owed), Shape([(0, peak), (math.inf, peak)]))

    async def open_loop(self, seed: int) -> None:
        """Arrivals keep their schedule: after a stall the overdue ones start at once, and show as late."""
        floor, timeline, schedule = self._floor, self._timeline, self._schedule
        cap = math.inf if schedule.lanes is None else len(schedule.own_lanes) * schedule.lane_width
        arrivals = zip(schedule.everything(), timeline.shape.arrivals(seed), strict=False)
        async with self._within_grace() as deadline, asyncio.TaskGroup() as group:
            deadline.reschedule(None)
            previous = 0.0
            for count, ((start, is_own), position) in enumerate(arrivals, 1):
                if not start.targets:
                    timeline.skip(position - previous)
                previous = position
                if not is_own:
                    continue
                await clock.sleep_until(due := timeline.moment_of(position))
                if count % _STARTS_PER_YIELD < schedule.part.workers:
                    await asyncio.sleep(0)
                if floor.halted:
                    break
                if self._admitted + len(start.targets) <= cap:
                    self._admitted += len(start.targets)
                    for target in start.targets:
                        group.create_task(self._arrive(start.number, target, due))
                else:
                    for target in start.targets:
                        Talk(floor, start.number, target).drop()
            deadline.reschedule(self._end_of_grace())

    async def _arrive(self, number: int, target: str, due: float) -> None:
        try:
            await self._talk(number, target, due)
        finally:
            self._admitted -= 1

    async def _blocks(self, starts: Iterable[Start], shape: Shape) -> None:
        for block in (members for _, members in groupby(starts, lambda start: start.block)):
            async with asyncio.TaskGroup() as group:
                self._idle = {group.create_task(self._open_lanes(group, block, shape))}
            # The time ran out before the block did.
            if next(block, None):
                return

    async def _open_lanes(self, group: asyncio.TaskGroup, starts: Iterator[Start], shape: Shape) -> None:
        began = clock.now()
        # Each block meets a target that has been idle, so each ramps up.
        ramp = (
            (self._load.ramp_up or 0.0) / (self._schedule.lanes or 1) if self._schedule.alternating else 0.0
        )
        for place, lane in enumerate(self._schedule.own_lanes):
            if (opens := self._opens_at(lane, shape, began + lane * ramp)) is None:
                return
            await clock.sleep_until(max(opens, began + place * self._schedule.lane_width * _OPENING_GAP))
            if place % _STARTS_PER_YIELD == 0:
                await asyncio.sleep(0)
            group.create_task(self._lane(lane, starts, shape))

    async def _lane(self, lane: int, starts: Iterator[Start], shape: Shape) -> None:
        """Holds one conversation after another, for as long as the shape is above this lane."""
        rested = 0.0
        while not self._floor.halted and (opens := self._opens_at(lane, shape, rested)) is not None:
            if opens > clock.now():
                await self._idle_until(opens)
            if self._floor.halted:
                return
            if (start := next(starts, None)) is None:
                for task in filter(None, self._idle):
                    task.cancel()
                return
            self._owed.pop(start, None)
            failed = await self._hold(start)
            if failed and self._load.total_duration:
                # Without a pause, instant failures would multiply until they swamped every figure.
                rested = clock.now() + max(self._load.typical_think_time, _SHORTEST_REST)
            # A conversation can end without ever waiting, and others must get their turn.
            await asyncio.sleep(0)

    async def _hold(self, start: Start) -> bool:
        due = clock.now()
        if len(start.targets) == 1:
            return await self._talk(start.number, start.targets[0], due)
        async with asyncio.TaskGroup() as group:
            talks = [group.create_task(self._talk(start.number, target, due)) for target in start.targets]
        return all(talk.cancelled() or talk.result() for talk in talks)

    async def _talk(self, number: int, target: str, due: float) -> bool:
        return await Talk(self._floor, number, target).hold(due)

    def _opens_at(self, lane: int, shape: Shape, not_before: float = 0.0) -> float | None:
        moment = max(clock.now(), not_before)
        position = moment - self._timeline.moment_of(0)
        # A lane opens once the shape has room for all of its targets.
        opens = shape.opens_at((lane + 1) * self._schedule.lane_width - 1, position)
        return None if opens is None else moment + (opens - position)

    async def _idle_until(self, moment: float) -> None:
        """A sleep that is cut short once no conversation is left to start."""
        task = asyncio.current_task()
        self._idle.add(task)
        try:
            await clock.sleep_until(moment)
        finally:
            self._idle.discard(task)

    @asynccontextmanager
    async def _within_grace(self) -> AsyncIterator[asyncio.Timeout]:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._end_of_grace()) as deadline:
                yield deadline

    def _end_of_grace(self) -> float | None:
        """On the event loop's own clock."""
        duration, grace = self._load.total_duration, self._load.grace
        if duration is None or grace is None:
            return None
        return asyncio.get_running_loop().time() + duration + grace - self._timeline.position
