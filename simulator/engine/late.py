"""Rows that wait for streams which the bot holds open, since node timings and usage may still come."""

import asyncio
from collections.abc import Callable


class LateEvents:
    def __init__(self) -> None:
        self._open: set[asyncio.Future[None]] = set()

    def after(self, rest: "asyncio.Future[None]", then: Callable[[], None]) -> None:
        """Calls `then` once the stream has ended or was given up."""

        def done(_: object) -> None:
            self._open.discard(rest)
            then()

        self._open.add(rest)
        rest.add_done_callback(done)

    async def give_up(self) -> None:
        """When this returns, every row has been written."""
        for rest in self._open:
            rest.cancel()
        await self.wait()

    async def wait(self) -> None:
        while self._open:
            await asyncio.wait(self._open)
