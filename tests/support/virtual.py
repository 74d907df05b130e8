"""An event loop whose clock jumps to the next deadline, so that minutes of scheduling take no time."""

import asyncio
import functools
import selectors
from unittest.mock import patch

from simulator.core.timing import clock
from simulator.core.timing.eventloop import has_abandoned_work


class _Selector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and nothing is due"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, selector=None):
        self.virtual = selector or _Selector()
        super().__init__(self.virtual)

    def time(self):
        return self.virtual.now


class _SocketSelector(_Selector):
    """Time passes only while no socket has anything to say, and no thread is at work."""

    def select(self, timeout=None):
        poll = super(_Selector, self).select
        if timeout is None or has_abandoned_work():
            return poll(0 if timeout == 0 else 0.01)
        # Loopback nearly always delivers at once. Before a long jump, a late packet gets its chance.
        if not (events := poll(0.002 if timeout > 0.02 else 0)):
            self.now += timeout
        return events


class _SocketLoop(VirtualLoop):
    def run_in_executor(self, executor, function, *arguments):
        async def call():
            return function(*arguments)

        return self.create_task(call())


def in_virtual_time(test):
    """For an async test with real sockets. Its servers must run on the test's own loop."""

    @functools.wraps(test)
    def run(*arguments, **options):
        with (
            asyncio.Runner(loop_factory=lambda: _SocketLoop(_SocketSelector())) as runner,
            patch.object(clock, "now", runner.get_loop().time),
        ):
            runner.run(test(*arguments, **options))

    return run


def stall(seconds):
    """Blocks the whole loop, as a busy process does."""
    asyncio.get_running_loop().virtual.now += seconds


def run_virtually(coroutine):
    loop = VirtualLoop()
    try:
        with patch.object(clock, "now", loop.time):
            return loop.run_until_complete(coroutine)
    finally:
        loop.close()
