"""The waits of many conversations behind one timer, which takes far less memory than a timer for each."""

import asyncio
from heapq import heappop, heappush
from itertools import count

from simulator.core.timing import clock

# Replies are read between two such batches, so a backlog of messages to send does not mistime them.
_MOST_AT_ONCE = 8


class Alarms:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = count()
        self._timer: asyncio.Handle | None = None

    def at(self, due: float) -> "asyncio.Future[None]":
        """It is done at the `clock.now()` time `due`, never before."""
        alarm = self._loop.create_future()
        heappush(self._waiting, (due, next(self._order), alarm))
        if self._waiting[0][2] is alarm:
            self._set_timer()
        return alarm

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _set_timer(self) -> None:
        self.stop()
        wait = self._waiting[0][0] - clock.now()
        # uvloop rounds to whole milliseconds: a shorter timer would spin, and any may end early.
        self._timer = (
            self._loop.call_later(max(wait, 0.001), self._ring)
            if wait > 1e-6
            else self._loop.call_soon(self._ring)
        )

    def _ring(self) -> None:
        waiting, now = self._waiting, clock.now() + 1e-6
        self._timer = None
        for _ in range(_MOST_AT_ONCE):
            if not waiting or waiting[0][0] > now:
                break
            if not (alarm := heappop(waiting)[2]).done():
                alarm.set_result(None)
        if waiting:
            self._set_timer()
