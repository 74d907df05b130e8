"""Starts conversations as the load shape says: a closed loop of slots, or an open loop of arrivals."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import groupby

from simulator.core.timing import clock
from simulator.engine.closing import wait_for_closing
from simulator.engine.conversation import ConversationRunner
from simulator.engine.state import WorkerState
from simulator.plan.schedule import Schedule, Start
from simulator.plan.shape import Shape
from simulator.scenario.load_settings import LoadSettings

# Slots opened in one burst would queue behind each other here, and their replies would be mistimed.
_OPENING_GAP = 0.0005
_SHORTEST_PAUSE_AFTER_FAILURE = 0.05
_STARTS_PER_YIELD = 16


async def drive(state: WorkerState, schedule: Schedule, load: LoadSettings, seed: int) -> None:
    """Returns when the schedule is done, or when the worker was halted and every row is recorded."""
    driver = _Driver(state, schedule, load)
    task = asyncio.create_task(driver.open_loop(seed) if load.open_loop else driver.closed_loop())
    task.add_done_callback(lambda _: state.changed.set())
    try:
        while not task.done() and (not state.halted or (state.calls_may_finish and state.live)):
            await state.changed.wait()
            state.changed.clear()
            for waiting in filter(None, state.waiting):
                waiting.cancel()
    finally:
        task.cancel()
        await asyncio.wait([task])
        state.lag.stop()
        state.alarms.stop()
        await wait_for_closing(state)
    if not task.cancelled():
        task.result()


class _Driver:
    def __init__(self, state: WorkerState, schedule: Schedule, load: LoadSettings) -> None:
        self._state, self._schedule, self._load, self._timeline = state, schedule, load, state.timeline
        self._idle: set[asyncio.Task[object] | None] = set()
        self._pending = dict.fromkeys(
            schedule.pending() if load.total_duration and not load.open_loop else ()
        )
        self._admitted = 0

    async def closed_loop(self) -> None:
        async with self._within_grace():
            await self._blocks(self._schedule.own(), self._timeline.shape)
        peak = self._load.peak_concurrency or 1
        await self._blocks(list(self._pending), Shape([(0, peak), (math.inf, peak)]))

    async def open_loop(self, seed: int) -> None:
        """Arrivals keep their schedule: after a stall the overdue ones start at once, and show as late."""
        state, timeline, schedule = self._state, self._timeline, self._schedule
        cap = math.inf if schedule.slots is None else len(schedule.own_slots) * schedule.slot_width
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
                if count % _STARTS_PER_YIELD < schedule.shard.workers:
                    await asyncio.sleep(0)
                if state.halted:
                    break
                if self._admitted + len(start.targets) <= cap:
                    if state.admission:
                        asked_at, held = clock.now(), state.admission.waits
                        if not await self._budget_allows(start):
                            break
                        if state.admission.waits > held:
                            # Later arrivals keep their gaps, and do not come in a burst.
                            timeline.skip(asked_at - clock.now())
                            due = timeline.moment_of(position)
                    self._admitted += len(start.targets)
                    for target in start.targets:
                        group.create_task(self._arrive(start.number, target, due))
                else:
                    for target in start.targets:
                        ConversationRunner(state, start.number, target).drop()
            deadline.reschedule(self._end_of_grace())

    async def _arrive(self, number: int, target: str, due: float) -> None:
        try:
            await ConversationRunner(self._state, number, target).run(due)
        finally:
            self._admitted -= 1

    async def _blocks(self, starts: Iterable[Start], shape: Shape) -> None:
        for block in (members for _, members in groupby(starts, lambda start: start.block)):
            async with asyncio.TaskGroup() as group:
                self._idle = {group.create_task(self._open_slots(group, block, shape))}
            # The time ran out before the block did.
            if next(block, None):
                return

    async def _open_slots(self, group: asyncio.TaskGroup, starts: Iterator[Start], shape: Shape) -> None:
        began = clock.now()
        # Each block meets a target that has been idle, so each ramps up.
        ramp = (
            (self._load.ramp_up or 0.0) / (self._schedule.slots or 1) if self._schedule.alternating else 0.0
        )
        for place, slot in enumerate(self._schedule.own_slots):
            if (opens := self._opens_at(slot, shape, began + slot * ramp)) is None:
                return
            await clock.sleep_until(max(opens, began + place * self._schedule.slot_width * _OPENING_GAP))
            if place % _STARTS_PER_YIELD == 0:
                await asyncio.sleep(0)
            group.create_task(self._fill_slot(slot, starts, shape))

    async def _fill_slot(self, slot: int, starts: Iterator[Start], shape: Shape) -> None:
        """Runs one conversation after another, for as long as the load shape is above this slot's number."""
        not_before = 0.0
        while not self._state.halted and (opens := self._opens_at(slot, shape, not_before)) is not None:
            if opens > clock.now():
                await self._idle_until(opens)
            if self._state.halted:
                return
            if (start := next(starts, None)) is None:
                for task in filter(None, self._idle):
                    task.cancel()
                return
            if self._state.admission and not await self._admit_to_slot(start, slot, shape):
                return
            self._pending.pop(start, None)
            failed = await self._run_start(start)
            if failed and self._load.total_duration:
                # Without a pause, instant failures would multiply until they outweighed all other requests.
                not_before = clock.now() + max(self._load.typical_think_time, _SHORTEST_PAUSE_AFTER_FAILURE)
            # A conversation can end without ever waiting, and others must get their turn.
            await asyncio.sleep(0)

    async def _admit_to_slot(self, start: Start, slot: int, shape: Shape) -> bool:
        """The slot may close while its conversation waits for the budget."""
        admission = self._state.admission
        assert admission
        waits = admission.waits
        while await self._budget_allows(start):
            if admission.waits == waits:
                return True
            opens = self._opens_at(slot, shape)
            if opens is not None and opens <= clock.now():
                return True
            admission.withdraw(len(start.targets))
            if opens is None:
                break
            await clock.sleep_until(opens)
        return False

    async def _budget_allows(self, start: Start) -> bool:
        state = self._state
        if state.admission and not await state.admission.begin(len(start.targets)):
            state.halt("budget", state.admission.refusal())
        return not state.halted

    def _run_start(self, start: Start) -> Awaitable[bool]:
        """True if it failed on every target. It is no coroutine, as each live conversation would hold one."""
        if len(start.targets) > 1:
            return self._run_together(start)
        due = clock.now()
        return ConversationRunner(self._state, start.number, start.targets[0]).run(due)

    async def _run_together(self, start: Start) -> bool:
        async def converse(target: str) -> bool:
            return await ConversationRunner(self._state, start.number, target).run(due)

        due = clock.now()
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(converse(target)) for target in start.targets]
        return all(task.cancelled() or task.result() for task in tasks)

    def _opens_at(self, slot: int, shape: Shape, not_before: float = 0.0) -> float | None:
        moment = max(clock.now(), not_before)
        position = moment - self._timeline.moment_of(0)
        # A slot opens once the shape has room for all of its targets.
        opens = shape.opens_at((slot + 1) * self._schedule.slot_width - 1, position)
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
