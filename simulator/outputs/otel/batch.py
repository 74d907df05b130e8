"""A batch of spans that is made and encoded in short slices of time.

The exporter takes about 0.1 ms to encode a span. A whole batch at once would compete with the event loop for
the interpreter, and that delay would be timed as the bot's.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from opentelemetry.sdk.trace import ReadableSpan

# Either is about 0.2 ms of work.
_MADE_AT_ONCE, ENCODED_AT_ONCE = 20, 2


class PausingBatch(list[ReadableSpan]):
    def __init__(self, spans: Iterator[ReadableSpan], pause: Callable[[], object]) -> None:
        self._pause = pause
        while some := list(islice(spans, _MADE_AT_ONCE)):
            self.extend(some)
            pause()

    def __iter__(self) -> Iterator[ReadableSpan]:
        for number, span in enumerate(super().__iter__(), 1):
            yield span
            if number % ENCODED_AT_ONCE == 0:
                self._pause()
