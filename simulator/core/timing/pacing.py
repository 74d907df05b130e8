"""An even rate with no opening burst. Token buckets either burst or fall short of the rate."""

import asyncio
from collections import deque

from simulator.core.timing import clock

# Timers fire late. Making up this much keeps the full rate; making up a whole stall would be a burst.
_CATCH_UP = 0.04
_IDLE_CATCH_UP = 0.002


class Pacer:
    """Lets waiters through in order, `rate` units a second."""

    def __init__(self, rate: float, first_delay: float = 0.0) -> None:
        self._interval = 1 / rate
        self._first_delay = first_delay
        self._next: float | None = None
        self._waiters: deque[tuple[asyncio.Future[None], float]] = deque()

    async def wait(self, units: float = 1.0) -> None:
        if not self._waiters:
            now = clock.now()
            due = now + self._first_delay if self._next is None else max(self._next, now - _IDLE_CATCH_UP)
            if due <= now:
                self._next = due + units * self._interval
                return
            self._next = due
            self._wake_at(due)
        turn = asyncio.get_running_loop().create_future()
        self._waiters.append((turn, units))
        await turn

    def charge(self, units: float) -> None:
        """Corrects an earlier `wait` whose size was an estimate."""
        if self._next is not None:
            self._next += units * self._interval

    def lift(self) -> None:
        """Lets everyone through, now and from now on."""
        self._interval = self._first_delay = self._next = 0.0
        self._release()

    def _wake_at(self, due: float) -> None:
        asyncio.get_running_loop().call_later(max(due - clock.now(), 0.001), self._release)

    def _release(self) -> None:
        now = clock.now()
        due = max(self._next or 0.0, now - _CATCH_UP)
        while self._waiters and (due <= now + 1e-6 or self._waiters[0][0].cancelled()):
            turn, units = self._waiters.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                due += units * self._interval
        self._next = due
        if self._waiters:
            self._wake_at(due)
