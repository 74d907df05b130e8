"""An event loop whose clock jumps to the next deadline, so that minutes of scheduling take no time."""

import asyncio
import selectors
from unittest.mock import patch

from simulator.core.timing import clock


class _Selector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and nothing is due"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.virtual = _Selector()
        super().__init__(self.virtual)

    def time(self):
        return self.virtual.now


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
