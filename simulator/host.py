"""Readies this process for a load: the event loop, signals, open files and the garbage collector."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from simulator import clock
from simulator.errors import InputError

Result = TypeVar("Result")
# A terminal and `make` may each pass on the same Ctrl-C; only a later one means "do not wait".
_PATIENCE = 2.0
_OBJECTS_IN_A_CONVERSATION, _LIVE_WITH_NO_CAP = 100, 5_000


def run_to_end(work: Coroutine[Any, Any, Result]) -> Result:
    """Runs on uvloop where it exists. Ctrl-C or SIGTERM cancels the work, then raises KeyboardInterrupt."""
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        work.close()
        raise InputError(
            "An event loop is already running, as in a notebook. Use `await simulator.arun(...)`."
        )
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        first_signal: list[float] = []

        def interrupt(*_: object) -> None:
            if not first_signal:
                first_signal.append(clock.now())
                loop.call_soon_threadsafe(task.cancel)
            elif clock.now() - first_signal[0] > _PATIENCE:
                raise KeyboardInterrupt

        with handling(interrupt, signal.SIGINT, signal.SIGTERM):
            try:
                return loop.run_until_complete(task)
            except asyncio.CancelledError:
                raise KeyboardInterrupt from None


async def outlasting_cancellation(work: Coroutine[Any, Any, Result], on_cancel: Callable[[], None]) -> Result:
    """Lets `work` wind down and write its files, and only then passes a cancellation on."""
    task, cancelled = asyncio.create_task(work), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
            on_cancel()
    result = task.result()
    if cancelled:
        raise asyncio.CancelledError
    return result


@contextmanager
def handling(handler: Any, *signals: signal.Signals) -> Iterator[None]:
    """Does nothing off the main thread, where signals cannot be handled."""
    on_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in signals if on_main}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)


@contextmanager
def tuned_for_load(live: int | None = None) -> Iterator[None]:
    """Removes the pauses that would be timed as the bot's. `live` is the most conversations at once."""
    _raise_file_limit()
    _grow_file_table()
    thresholds = gc.get_threshold()
    gc.freeze()
    # A collection stalls every stream, for 100 ms with thousands of conversations, and a turn leaves next to
    # no cycles. So none comes until there are more objects than the live conversations account for.
    gc.set_threshold(50_000 + _OBJECTS_IN_A_CONVERSATION * (live or _LIVE_WITH_NO_CAP), 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _raise_file_limit() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS calls its hard limit infinite, yet refuses to go that far.
    for wanted in (hard, 1_048_576, 61_440, 10_240):
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


def _grow_file_table() -> None:
    """Linux doubles the table as sockets open, and stalls a threaded process for some 30 ms each time."""
    if sys.platform != "linux":
        return
    import fcntl
    import resource

    highest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 2**16) - 1
    with suppress(OSError):
        os.close(fcntl.fcntl(0, fcntl.F_DUPFD, highest))
