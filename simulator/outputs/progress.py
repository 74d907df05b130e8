"""The output that sums events up as the progress of a run."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from simulator.core.events import (
    ConversationEnded,
    Event,
    LoadSampled,
    Notice,
    Scoring,
    SegmentStarted,
    Subscription,
    TurnFinished,
)
from simulator.core.language import about, english
from simulator.core.records import Progress
from simulator.core.timing import clock
from simulator.core.timing.recent import Recent, nearest_quantile
from simulator.outputs.stream import Output
from simulator.scenario.model import DEFAULT_TARGET

_RATE_SECONDS, _SHORTEST_RATE_SECONDS = 3.0, 0.25
# A shorter outage may be a few failures that came together by chance.
_SECONDS_TO_TELL = 1.0


class ProgressOutput(Output):
    subscription = Subscription.to(
        SegmentStarted, TurnFinished, ConversationEnded, LoadSampled, Notice, Scoring
    )

    def __init__(
        self,
        on_progress: Callable[[Progress], None],
        on_notice: Callable[[str], None],
        on_scoring: Callable[[int, int], None],
    ) -> None:
        self._on_progress, self._on_notice, self._on_scoring = on_progress, on_notice, on_scoring
        self._counts: _Counts | None = None
        self._down: set[str | None] = set()

    def write(self, events: Sequence[Event]) -> None:
        now = clock.now()
        for event in events:
            if isinstance(event, Notice):
                self._on_notice(event.text)
            elif isinstance(event, Scoring):
                self._on_scoring(event.done, event.total)
            elif isinstance(event, SegmentStarted):
                self._counts = _Counts(event)
            elif self._counts and isinstance(event, LoadSampled):
                self._tell_outages(event)
                self._on_progress(self._counts.progress(event, now))
            elif self._counts:
                self._counts.add(event, now)

    def _tell_outages(self, load: LoadSampled) -> None:
        down = [stall for stall in load.stalls if stall.cause == "down"]
        self._down &= {stall.target for stall in down}
        for stall in down:
            if stall.target not in self._down and stall.seconds >= _SECONDS_TO_TELL:
                self._down.add(stall.target)
                text = english(
                    "The bot is down. The run waits up to {seconds:,.0f} s for it to come back.",
                    seconds=stall.patience,
                )
                self._on_notice(text if stall.target == DEFAULT_TARGET else about(str(stall.target), text))


class _Counts:
    def __init__(self, segment: SegmentStarted) -> None:
        self._segment = segment
        self._done = segment.done_earlier
        self._requests = self._errors = 0
        self._latencies: defaultdict[str, Recent[float]] = defaultdict(Recent)
        # Moments, each with the count of requests until then.
        self._history: deque[tuple[float, int]] = deque([(clock.now(), 0)])

    def add(self, event: Event, now: float) -> None:
        if isinstance(event, TurnFinished) and (turn := event.turn).error != "cancelled":
            self._requests += 1
            if turn.error:
                self._errors += 1
            elif turn.latency_ms is not None:
                self._latencies[event.target].add(now, turn.latency_ms)
        elif isinstance(event, ConversationEnded):
            self._done += event.row.termination not in ("cancelled", "budget")
            self._errors += event.row.termination in ("persona_error", "simulator_error")

    def progress(self, load: LoadSampled, now: float) -> Progress:
        self._history.append((now, self._requests))
        while len(self._history) > 2 and self._history[1][0] < now - _RATE_SECONDS:
            self._history.popleft()
        since, requests_then = self._history[0]
        latencies = [latency for recent in self._latencies.values() for latency in recent.items()]
        return Progress(
            elapsed=load.elapsed,
            duration=self._segment.duration,
            done=self._done,
            planned=self._segment.planned,
            live=load.live,
            requests_per_second=(self._requests - requests_then) / max(now - since, _SHORTEST_RATE_SECONDS),
            recent_p95_ms=nearest_quantile(latencies, 0.95) if latencies else None,
            errors=self._errors,
        )
