"""The counters and histograms that every dashboard gets. docs/dashboards.md says what each counts.

They are plain numbers, handed to a client library only when they are read. A library's own instruments check
labels and take a lock for each value, which is too slow for every request.
"""

from bisect import bisect_left
from collections.abc import Sequence

from simulator.analysis.figures.waits import LiveWaits
from simulator.core.endings import BOT_FAILURES, CAUSES
from simulator.core.events import (
    ConversationEnded,
    Event,
    LoadSampled,
    SegmentStarted,
    Subscription,
    TurnFinished,
)

OK = "ok"
DESCRIPTIONS = {
    "requests": "Requests to the bot that have ended.",
    "conversations": "Conversations that have ended.",
    "live_conversations": "Conversations in progress.",
    "ttft": "The wait for the first text of a reply.",
    "latency": "The wait for a whole reply.",
}
# Round numbers, so that the limit of a threshold is usually one of them.
_SECONDS = (
    *(0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5),
    *(3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.5, 15.0, 20.0, 25.0, 30.0, 45.0, 60.0, 90.0, 120.0, 150.0),
    *(300.0, 600.0),
)
# A quicker failure is left out of the waits, where it would make the bot look fast.
_SLOW_FAILURE_MS = 10_000


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = bounds
        # Up to and including each bound, from the one before. The last is above all bounds.
        self.counts = [0] * (len(bounds) + 1)
        self.sum = 0.0

    def add(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.sum += value


class Totals:
    subscription = Subscription.to(SegmentStarted, TurnFinished, ConversationEnded, LoadSampled)

    def __init__(self) -> None:
        self.requests: dict[tuple[str, str], int] = {}  # by target and outcome
        self.conversations: dict[tuple[str, str], int] = {}  # by target and termination
        self.live = 0
        self.ttft: dict[str, Histogram] = {}  # of the targets that stream
        self.latency: dict[str, Histogram] = {}
        self._waits = LiveWaits()

    def add(self, events: Sequence[Event]) -> None:
        for event in events:
            if type(event) is TurnFinished:
                self._add_request(event)
            elif type(event) is ConversationEnded:
                row = event.row
                self.conversations[row.target, row.termination] += 1
                self._waits.forget((row.target, row.conversation))
            elif type(event) is LoadSampled:
                self.live = event.live
            elif type(event) is SegmentStarted:
                for target in event.targets:
                    if target.name not in self.latency:
                        self._start_at_zero(target.name, target.streams)

    def restart(self) -> None:
        for target in self.latency:
            self._start_at_zero(target, target in self.ttft)

    def _start_at_zero(self, target: str, streams: bool) -> None:
        """A rate misses the first value of a series that does not start at 0."""
        self.requests |= {(target, outcome): 0 for outcome in (OK, *BOT_FAILURES, "cancelled")}
        self.conversations |= {(target, cause): 0 for cause in CAUSES}
        self.latency[target] = Histogram(_SECONDS)
        if streams:
            self.ttft[target] = Histogram(_SECONDS)

    def _add_request(self, event: TurnFinished) -> None:
        target, turn = event.target, event.turn
        self.requests[target, turn.error or OK] += 1
        waits = self._waits.add((target, event.conversation), turn)
        first_text, whole = waits["ttft_ms"], waits["latency_ms"]
        if whole is None or (turn.error and turn.error != "timeout" and whole < _SLOW_FAILURE_MS):
            return
        self.latency[target].add(whole / 1000)
        if first_text is not None and (ttft := self.ttft.get(target)):
            ttft.add(first_text / 1000)
