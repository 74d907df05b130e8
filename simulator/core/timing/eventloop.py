"""Runs async jobs: the event loop, Ctrl-C, and blocking work."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, TypeVar

from simulator.core.timing import clock
from simulator.errors import bad_input

Result = TypeVar("Result")
# A terminal and `make` may each send the same Ctrl-C, so only a later signal stops the clean-up.
_SECOND_SIGNAL_AFTER = 2.0
_THREAD_NAME = "doppelsim-blocking"


def run_sync(
    work: Coroutine[Any, Any, Result], on_second_signal: Callable[[], object] = lambda: None
) -> Result:
    """Runs on uvloop where it exists. Ctrl-C or SIGTERM cancels the work, then raises KeyboardInterrupt.

    A second signal calls `on_second_signal` and raises it at once.
    """
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        work.close()
        raise bad_input(
            "An event loop is running, as in a notebook. Use `await simulator.arun(...)` or `aresume`."
        )
    with asyncio.Runner(loop_factory=new_loop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        first_signal: list[float] = []

        def interrupt(*_: object) -> None:
            if not first_signal:
                first_signal.append(clock.now())
                loop.call_soon_threadsafe(task.cancel)
            elif clock.now() - first_signal[0] > _SECOND_SIGNAL_AFTER:
                on_second_signal()
                raise KeyboardInterrupt

        with signal_handler(interrupt, signal.SIGINT, signal.SIGTERM):
            try:
                return loop.run_until_complete(task)
            except asyncio.CancelledError:
                raise KeyboardInterrupt from None


async def finish_before_cancelling(
    work: Coroutine[Any, Any, Result], on_cancel: Callable[[], None]
) -> Result:
    """On a cancellation, calls `on_cancel`, waits for `work` to end, and only then raises CancelledError."""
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
def signal_handler(handler: Any, *signals: signal.Signals) -> Iterator[None]:
    """Does nothing off the main thread, where signals cannot be handled."""
    on_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in signals if on_main}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def in_thread(function: Callable[[], Result]) -> Result:
    """Like `asyncio.to_thread`, but after a cancellation the loop does not wait for it."""
    outcome: Future[Result] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

    # Not a daemon: the process can crash if the interpreter shuts down while a thread is inside polars.
    threading.Thread(target=copy_context().run, args=[call], name=_THREAD_NAME, daemon=False).start()
    return await asyncio.wrap_future(outcome)


def has_abandoned_work() -> bool:
    """Whether a cancelled `in_thread` is still running. A normal exit would wait for it."""
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


def cancel_at_next_wait() -> None:
    """Puts off a cancellation that was just caught, so that finished work can still be recorded."""
    if task := asyncio.current_task():
        task.uncancel()
        task.cancel()
