"""TLS connections that are opened before the load, since each handshake stops all streams for 1 to 3 ms.

A server may close an unused connection just as a request leaves on it. So the first one is never used: it is
older than the others, and they are safe while it stays open.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp.connector import Connection

from simulator.core.timing import clock

# They serve the people who start this soon. Web servers give a first request 20 to 60 s.
USED_WITHIN = 15.0
_LONGEST_OPENING, _LONGEST_BATCH, _BATCH = 4.0, 1.0, 16
_HEAD_START, _TICKETS = 0.5, 0.05
_CLOSED_AT_ONCE = 20


class OpenedAhead:
    def __init__(self, is_open: Callable[[Connection], bool]) -> None:
        self._is_open = is_open
        self._first: Connection | None = None
        self._unused: deque[Connection] = deque()
        self._until = 0.0
        # What the first one took, with no other in its way.
        self.seconds_to_connect = 0.0

    def __bool__(self) -> bool:
        return self._first is not None or bool(self._unused)

    async def open(self, connect: Callable[[], Awaitable[Connection]], count: int) -> None:
        """Keeps none if the server refuses one or makes it wait: the load itself must meet that limit."""

        async def add() -> None:
            self._unused.append(await connect())

        began = clock.now()
        try:
            self._first = await asyncio.wait_for(connect(), _LONGEST_BATCH)
            self.seconds_to_connect = clock.now() - began
            await asyncio.sleep(_HEAD_START + self.seconds_to_connect)
            while (left := count - len(self._unused)) and clock.now() - began < _LONGEST_OPENING:
                async with asyncio.timeout(_LONGEST_BATCH), asyncio.TaskGroup() as group:
                    for _ in range(min(left, _BATCH)):
                        group.create_task(add())
            # A connection is in use until the server has sent its session tickets.
            await asyncio.sleep(_TICKETS + self.seconds_to_connect)
            self._until = clock.now() + USED_WITHIN
        except* (aiohttp.ClientError, OSError):
            self.close()

    def take(self, now: float) -> Connection | None:
        while self._unused and self._are_safe(now):
            if self._is_open(connection := self._unused.popleft()):
                return connection
            connection.close()
        return None

    def sweep(self, now: float) -> None:
        """Closes a few at a time, so that no stream waits for it."""
        if not (self._unused and self._are_safe(now)):
            self.close(_CLOSED_AT_ONCE)

    def give_up(self) -> None:
        self._until = 0.0

    def close(self, most: int | None = None) -> None:
        if self._first is not None:
            self._first.close()
            self._first = None
        for _ in range(min(most or len(self._unused), len(self._unused))):
            self._unused.pop().close()

    def _are_safe(self, now: float) -> bool:
        return now < self._until and self._first is not None and self._is_open(self._first)
