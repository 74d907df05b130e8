"""The output that keeps a small file with the state of a run: counts, chart series and some conversations.

The file's size and the work for each event are bounded, however large the run is.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from simulator.core.endings import RESUMED_CAUSES
from simulator.core.events import (
    ConversationEnded,
    ConversationStarted,
    Event,
    LoadSampled,
    Notice,
    Scoring,
    SegmentStarted,
    Stall,
    Subscription,
    TurnFinished,
)
from simulator.core.language.stored import encode_whole
from simulator.core.masking.redaction import Redactor
from simulator.core.records import Spend, Turn
from simulator.core.timing import clock
from simulator.core.timing.recent import nearest_quantile
from simulator.outputs.stream import Output

SAMPLE_SIZE = 8
MOST_POINTS = 120
_SAVE_SECONDS = 0.4
# A conversation that has ended keeps its place this long, so that its last turn is seen.
_SHOWN_AFTER_END = 3.0
_MOST_TURNS, _LONGEST_TEXT, _MOST_NOTICES = 30, 1500, 10
# Of each point. Past this, every second, fourth, ... latency is kept.
_MOST_LATENCIES = 512


class LiveTurn(Struct, gc=False, omit_defaults=True):
    turn: int
    user: str
    bot: str | None = None
    latency_ms: float | None = None
    error: str | None = None
    detail: str | None = None


class LiveConversation(Struct):
    number: int
    target: str
    persona: str
    greeting: str | None
    turns: list[LiveTurn] = []
    ending: str | None = None
    detail: str | None = None


class Point(Struct, gc=False, array_like=True):
    """The time since the point before it."""

    seconds: float
    live: int
    requests: int
    errors: int
    median_ms: float | None
    p95_ms: float | None


class LiveState(Struct):
    """Counts are of this process: a resume starts them again, apart from `done`."""

    segments: int = 0
    elapsed: float = 0.0
    segment_elapsed: float = 0.0
    duration: float | None = None
    planned: int | None = None
    done: int = 0
    done_earlier: int = 0
    live: int = 0
    requests: int = 0
    errors: int = 0
    unmeasured_errors: int = 0  # those of `errors` that the results leave out, as in a warm-up
    requests_per_conversation: float | None = None  # of those that have ended
    spent: Spend = Spend()
    endings: dict[str, int] = field(default_factory=Counter)
    points: list[Point] = []
    conversations: list[LiveConversation] = []
    notices: list[str] = []
    scoring: Scoring | None = None
    stalls: list[Stall] = []


class LiveOutput(Output):
    subscription = Subscription.to(
        SegmentStarted,
        ConversationStarted,
        TurnFinished,
        ConversationEnded,
        LoadSampled,
        Notice,
        Scoring,
        contents=True,
    )

    def __init__(self, file: Path, redactor: Redactor) -> None:
        self._file, self._redactor = file, redactor
        self._state, self._series = LiveState(), _Series()
        self._sample: dict[tuple[int, str], LiveConversation] = {}
        self._ended_at: dict[tuple[int, str], float] = {}
        self._earlier_seconds, self._earlier_spend = 0.0, Spend()
        self._ended_requests = 0
        self._saved_at = -_SAVE_SECONDS

    def write(self, events: Sequence[Event]) -> None:
        state, now = self._state, clock.now()
        for event in events:
            if isinstance(event, TurnFinished):
                if (turn := event.turn).error != "cancelled":
                    state.requests += 1
                    state.errors += turn.error is not None
                    state.unmeasured_errors += turn.error is not None and not turn.measured
                    self._series.add(turn)
                if shown := self._sample.get((event.conversation, event.target)):
                    shown.turns = [*shown.turns[1 - _MOST_TURNS :], self._shown_turn(turn)]
            elif isinstance(event, ConversationStarted):
                self._offer(event, now)
            elif isinstance(event, ConversationEnded):
                row = event.row
                state.endings[row.termination] += 1
                state.done += row.termination not in RESUMED_CAUSES
                self._ended_requests += row.turns + (row.fault == "bot")
                if shown := self._sample.get((row.conversation, row.target)):
                    shown.ending, shown.detail = row.termination, row.detail
                    self._ended_at[row.conversation, row.target] = now
            else:
                self._note(event)
        if now - self._saved_at >= _SAVE_SECONDS:
            self._save()

    def close(self) -> None:
        self._series.close_point(self._state.elapsed, self._state.live)
        self._save()

    def _note(self, event: SegmentStarted | LoadSampled | Notice | Scoring) -> None:
        state = self._state
        if isinstance(event, LoadSampled):
            state.segment_elapsed, state.elapsed = event.elapsed, self._earlier_seconds + event.elapsed
            state.live, state.spent = event.live, self._earlier_spend + event.spent
            state.stalls = event.stalls
            self._series.advance(state.elapsed, event.live)
        elif isinstance(event, SegmentStarted):
            self._earlier_seconds, self._earlier_spend = state.elapsed, state.spent
            state.planned, state.duration = event.planned, event.duration
            state.done += event.done_earlier
            state.done_earlier = state.done
            state.segments += 1
        elif isinstance(event, Scoring):
            state.scoring = event
        else:
            state.notices = [*state.notices, self._redactor.text(event.text)][:_MOST_NOTICES]

    def _offer(self, event: ConversationStarted, now: float) -> None:
        if len(self._sample) >= SAMPLE_SIZE:
            oldest = next(iter(self._ended_at), None)
            if oldest is None or now - self._ended_at[oldest] < _SHOWN_AFTER_END:
                return
            del self._ended_at[oldest], self._sample[oldest]
        self._sample[event.conversation, event.target] = LiveConversation(
            event.conversation, event.target, event.persona[:200], self._clipped(event.greeting)
        )

    def _shown_turn(self, turn: Turn) -> LiveTurn:
        user, bot = self._clipped(turn.user_message) or "", self._clipped(turn.bot_message)
        return LiveTurn(turn.turn, user, bot, turn.latency_ms, turn.error, turn.detail)

    def _clipped(self, text: str | None) -> str | None:
        if text is None:
            return None
        text = self._redactor.text(text)
        return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"

    def _save(self) -> None:
        self._saved_at = clock.now()
        self._state.points, self._state.conversations = self._series.points, list(self._sample.values())
        if self._ended_requests:
            self._state.requests_per_conversation = self._ended_requests / sum(self._state.endings.values())
        scratch = self._file.with_suffix(".partial")
        # Windows refuses the rename while the server reads the file. The next save makes up for it.
        with suppress(OSError):
            scratch.write_bytes(encode_whole(self._state))
            scratch.replace(self._file)


class _Series:
    """A point each second at first. As the run gets longer, each new point covers more time."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self._step, self._start = 1.0, 0.0
        self._requests = self._errors = 0
        self._latencies: list[float] = []
        self._stride = 1

    def add(self, turn: Turn) -> None:
        self._requests += 1
        if turn.error:
            self._errors += 1
        elif turn.latency_ms is not None and self._requests % self._stride == 0:
            self._latencies.append(turn.latency_ms)
            if len(self._latencies) == _MOST_LATENCIES:
                self._latencies, self._stride = self._latencies[::2], self._stride * 2

    def advance(self, seconds: float, live: int) -> None:
        if seconds - self._start >= self._step:
            self.close_point(seconds, live)

    def close_point(self, seconds: float, live: int) -> None:
        if seconds <= self._start:
            return
        times = self._latencies
        median, p95 = (round(nearest_quantile(times, q), 1) if times else None for q in (0.5, 0.95))
        self.points.append(Point(round(seconds, 2), live, self._requests, self._errors, median, p95))
        self._start, self._requests, self._errors, self._latencies, self._stride = seconds, 0, 0, [], 1
        if len(self.points) == MOST_POINTS:
            self.points = list(map(_merged, self.points[::2], self.points[1::2]))
            self._step *= 2


def _merged(first: Point, second: Point) -> Point:
    """Quantiles cannot be merged, so it keeps those of the slower half."""
    slower = max(first, second, key=lambda point: point.p95_ms or 0)
    requests, errors = first.requests + second.requests, first.errors + second.errors
    return Point(second.seconds, second.live, requests, errors, slower.median_ms, slower.p95_ms)
