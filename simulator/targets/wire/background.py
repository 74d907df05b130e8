"""Work that goes on after a turn is over: reading a stream that stays open, and telling the bot to stop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import aiohttp

from simulator.core.net.connections import Response
from simulator.core.timing import clock
from simulator.errors import BotError

# A turn waits this long for its stream to end. Dify's recorded streams end within 30 ms of the closing event.
_USUAL_END = 0.05
# After that, late node timings and usage are read in the background for this long.
_READ_AFTER_CLOSING = 2.0
_SPARE_STREAMS = 200
_POSTS_AT_ONCE, _LONGEST_WAIT_FOR_POSTS = 256, 5.0


class HeldStreams:
    """Streams that the bot keeps open after their closing event."""

    def __init__(self) -> None:
        # How long a turn waits. It is 0 for as long as the bot holds its streams.
        self.wait = _USUAL_END
        self._reading: dict[asyncio.Task[None], None] = {}

    def read_on(
        self, rest: Callable[[], Awaitable[None]], response: Response, most_in_flight: int
    ) -> "asyncio.Task[None]":
        """The oldest stream is closed to make room, so that sockets cannot pile up."""
        began, waited, self.wait = clock.now(), self.wait, 0.0

        async def read() -> None:
            with suppress(aiohttp.ClientError, OSError, BotError):
                async with asyncio.timeout(_READ_AFTER_CLOSING):
                    await rest()
                if clock.now() - began + waited < _USUAL_END:
                    self.wait = _USUAL_END

        def release(task: asyncio.Task[None]) -> None:
            self._reading.pop(task, None)
            response.release()

        if len(self._reading) >= _SPARE_STREAMS + most_in_flight:
            oldest = next(iter(self._reading))
            del self._reading[oldest]
            oldest.cancel()
        task = asyncio.create_task(read())
        task.add_done_callback(release)
        self._reading[task] = None
        return task

    async def close(self) -> None:
        await _cancel(list(self._reading))


class BackgroundPosts:
    """Requests whose answer does not matter. Thousands of them share a few connections and one deadline."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(_POSTS_AT_ONCE)

    def add(self, post: Callable[[], Coroutine[Any, Any, object]]) -> None:
        async def run() -> None:
            async with self._slots:
                with suppress(aiohttp.ClientError, OSError, BotError):
                    await post()

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=_LONGEST_WAIT_FOR_POSTS)
        finally:
            await _cancel(list(self._tasks))


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
