"""What a message waits for before it leaves. A halt cancels these waits at once."""

import asyncio

from simulator.core.timing import clock
from simulator.engine.outage import Outage, still_down
from simulator.engine.state import WorkerState


async def wait_for_bot(state: WorkerState, outage: Outage, *, can_resend: bool) -> None:
    task = asyncio.current_task()
    state.waiting.add(task)
    try:
        if not await outage.wait(can_resend=can_resend):
            state.halt("failed", still_down(outage.patience))
            # The halt cancels it.
            await asyncio.Future()
    finally:
        state.waiting.discard(task)


async def wait_to_send(state: WorkerState, due: float) -> float:
    """Waits out the think time and the rate limit, and returns the seconds that the limit took."""
    throttled = 0.0
    state.budget.check()
    if (task := asyncio.current_task()) and task.cancelling():
        # The last reply was kept by putting off a cancellation. No further message may leave.
        await asyncio.sleep(0)
    if state.pacer or due > clock.now():
        state.waiting.add(task)
        try:
            if due > clock.now():
                await state.alarms.at(due)
            if state.pacer:
                ready = clock.now()
                await state.pacer.wait()
                throttled = clock.now() - ready
        finally:
            state.waiting.discard(task)
        state.budget.check()
    return throttled
