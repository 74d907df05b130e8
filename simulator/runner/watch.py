"""The run as a whole, put together from its workers' pulses: progress, `abort_when`, and why it stopped."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from simulator import clock
from simulator.engine.floor import Halt, Pulse
from simulator.records import BOT_FAILURES, JUDGED_CAUSES, Progress
from simulator.runner.worker import Order
from simulator.scenario.model import LoadSettings
from simulator.scenario.rules import QUANTILES, Rule, parse_rule
from simulator.store.folder import Status

# "Recent" is the last 30 s, but at least the last 100 and at most the last 1,000.
_RECENT_SECONDS, _RECENT_FEWEST, _RECENT_MOST = 30.0, 100, 1000
_FEWEST_TO_ABORT = 20
_RATE_SECONDS = 3.0
_SHOW_EVERY = 0.25


class _Recent:
    def __init__(self) -> None:
        self._items: deque[tuple[float, Any]] = deque(maxlen=_RECENT_MOST)

    def add(self, now: float, item: Any) -> None:
        self._items.append((now, item))

    def items(self) -> list[Any]:
        oldest = clock.now() - _RECENT_SECONDS
        while len(self._items) > _RECENT_FEWEST and self._items[0][0] < oldest:
            self._items.popleft()
        return [item for _, item in self._items]


class Watch:
    def __init__(
        self, load: LoadSettings, planned: int | None, done: int, on_progress: Callable[[Progress], None]
    ) -> None:
        self.halted: Halt | None = None
        self.endings: Counter[str] = Counter()
        # Not every halt stops the other workers: each spends its own part of the budget.
        self._stop_all: Halt | None = None
        self._load, self._planned, self._done, self._on_progress = load, planned, done, on_progress
        self._abort_rules = [parse_rule(text) for text in load.abort_when]
        self._latest: dict[int, Pulse] = {}
        self._requests: defaultdict[str, _Recent] = defaultdict(_Recent)
        self._endings: defaultdict[str, _Recent] = defaultdict(_Recent)
        self._counts: deque[tuple[float, int]] = deque([(clock.now(), 0)])
        self._total_requests = self._errors = 0
        self._shown_at = 0.0

    def halt(self, status: Status, detail: str | None = None) -> None:
        self.halted = self.halted or Halt(status, detail)
        if status != "budget":
            self._stop_all = self._stop_all or self.halted._replace(status=status)

    def order_for(self, worker: int) -> Order:
        return Order(self._stop_all, sum(p.in_flight for p in self._latest.values() if p.worker != worker))

    def take(self, pulse: Pulse) -> Order:
        now = clock.now()
        self._latest[pulse.worker] = pulse
        self._total_requests += len(pulse.requests)
        for request in pulse.requests:
            self._requests[request[0]].add(now, request)
            self._errors += request[1]
        for target, cause in pulse.endings:
            self._endings[target].add(now, cause)
            self.endings[cause] += 1
        if pulse.halt:
            self.halt(*pulse.halt)
        if (pulse.requests or pulse.endings) and not self.halted:
            self._check_abort_rules()
        if now - self._shown_at >= _SHOW_EVERY:
            self.show()
        return self.order_for(pulse.worker)

    def show(self) -> None:
        now = self._shown_at = clock.now()
        self._counts.append((now, self._total_requests))
        while len(self._counts) > 2 and self._counts[1][0] < now - _RATE_SECONDS:
            self._counts.popleft()
        since, requests_then = self._counts[0]
        latencies = [r[3] for recent in self._requests.values() for r in recent.items() if not r[1]]
        self._on_progress(
            Progress(
                elapsed=max((pulse.meter.position for pulse in self._latest.values()), default=0.0),
                duration=self._load.total_duration,
                done=self._done + self.endings.total() - self.endings["cancelled"] - self.endings["budget"],
                planned=self._planned,
                live=sum(pulse.live for pulse in self._latest.values()),
                requests_per_second=(self._total_requests - requests_then) / max(now - since, _SHOW_EVERY),
                recent_p95_ms=_statistic(latencies, "p95") if latencies else None,
                errors=self._errors + self.endings["persona_error"] + self.endings["simulator_error"],
            )
        )

    def _check_abort_rules(self) -> None:
        for rule in self._abort_rules:
            for target in self._requests.keys() | self._endings.keys():
                values = self._values_for(rule, target)
                statistic = rule.statistic if rule.figure.endswith("_ms") else "mean"
                if len(values) >= _FEWEST_TO_ABORT and rule.holds(value := _statistic(values, statistic)):
                    shown = f"{value:,.0f} ms" if rule.figure.endswith("_ms") else f"{value:.0%}"
                    self.halt(
                        "aborted", f"`abort_when: {rule.text}` held: {shown} over the last {len(values)}."
                    )

    def _values_for(self, rule: Rule, target: str) -> list[float]:
        requests, endings = self._requests[target].items(), self._endings[target].items()
        if rule.figure == "error_rate":
            return [request[1] for request in requests]
        if rule.figure in ("ttft_ms", "latency_ms"):
            timings = (
                request[2 if rule.figure == "ttft_ms" else 3] for request in requests if not request[1]
            )
            return [timing for timing in timings if timing is not None]
        if rule.figure == "dropped_rate":
            return [cause == "dropped" for cause in endings]
        counted = BOT_FAILURES if rule.figure == "conversation_error_rate" else (rule.statistic,)
        return [cause in counted for cause in endings if cause in JUDGED_CAUSES]


def _statistic(values: Sequence[float], name: str) -> float:
    if name == "mean":
        return fmean(values)
    quantile = {**QUANTILES, "min": 0.0, "max": 1.0}[name]
    return sorted(values)[round(quantile * (len(values) - 1))]
