"""Hands a run's events to its outputs. Each output has its own buffer and thread, so none can delay a run."""

import logging
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Self

from simulator.core.events import Event, Notice, Subscription
from simulator.core.language import english
from simulator.core.timing import clock
from simulator.core.timing.eventloop import in_thread

_FLUSH_INTERVAL = 0.1
_MOST_BUFFERED = 100_000


class Output(ABC):
    """`write` and `close` run in the output's own thread, and may block. They must not change an event."""

    subscription: Subscription
    # How long the end of a run waits for it.
    close_timeout = 5.0

    def open(self, warn: Callable[[str], None]) -> None:  # noqa: B027
        """Called before the run's first request, which an error here prevents. Any thread may call `warn`."""

    @abstractmethod
    def write(self, events: Sequence[Event]) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Called after the last `write`, unless a `write` raised."""


class _BufferedOutput:
    def __init__(self, output: Output, warn: Callable[[str], None]) -> None:
        self.name = type(output).__name__
        self.wanted = output.subscription.events
        self.closing = threading.Event()
        self.thread = threading.Thread(target=copy_context().run, args=[self._deliver], daemon=True)
        self.output, self._warn = output, warn
        self._buffer: deque[Event] = deque()
        self._has_dropped = False

    def put(self, events: Sequence[Event]) -> None:
        if len(self._buffer) < _MOST_BUFFERED:
            self._buffer.extend([event for event in events if type(event) in self.wanted])
        elif not self._has_dropped:
            self._has_dropped = True
            self._warn(
                english(
                    "The output {name} is too slow, and misses events. The run's files are complete.",
                    name=self.name,
                )
            )

    def _deliver(self) -> None:
        try:
            last = False
            while not last:
                last = self.closing.wait(_FLUSH_INTERVAL)
                if batch := [self._buffer.popleft() for _ in range(len(self._buffer))]:
                    self.output.write(batch)
            self.output.close()
        except Exception as error:
            self.wanted = frozenset()
            self._buffer.clear()
            self._warn(
                english(
                    "The output {name} failed ({error}), and is now off.",
                    name=self.name,
                    error=type(error).__name__,
                )
            )


class EventStream:
    """Use it as an async context manager. Its exit delivers what is still buffered."""

    def __init__(self, outputs: Sequence[Output] = ()) -> None:
        self.subscription = Subscription.union(*(output.subscription for output in outputs))
        self._outputs = [_BufferedOutput(output, self.warn) for output in outputs]

    async def __aenter__(self) -> Self:
        for output in self._outputs:
            output.output.open(self.warn)
        for output in self._outputs:
            output.thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._outputs:
            await in_thread(self._close)

    def publish(self, events: Sequence[Event]) -> None:
        """Never blocks and never raises."""
        for output in self._outputs:
            output.put(events)

    def warn(self, text: str) -> None:
        if any(Notice in output.wanted and not output.closing.is_set() for output in self._outputs):
            self.publish([Notice(text)])
        else:
            logging.getLogger("simulator").info(text)

    def _close(self) -> None:
        began = clock.now()
        # Those that show notices close last, so that they can still tell of another's failure.
        for shows_notices in (False, True):
            group = [output for output in self._outputs if (Notice in output.wanted) == shows_notices]
            for output in group:
                output.closing.set()
            for output in group:
                deadline = began + output.output.close_timeout
                output.thread.join(max(deadline - clock.now(), 1.0))
                if output.thread.is_alive():
                    self.warn(
                        english(
                            "The output {name} did not finish in time, and misses the last events.",
                            name=output.name,
                        )
                    )
