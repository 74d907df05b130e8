"""The one monotonic clock. Call it as `clock.now()`, so that tests can put virtual time in its place."""

import asyncio
import time

# Not loop.time(): uvloop's has whole milliseconds and is read once per loop iteration.
now = time.perf_counter


async def sleep_until(deadline: float) -> None:
    """Sleeping to a deadline keeps overhead from adding up, as it does with intervals."""
    while (wait := deadline - now()) > 1e-6:
        # uvloop rounds to whole milliseconds: a shorter sleep would spin, and any may end early.
        await asyncio.sleep(max(wait, 0.001))
