"""The totals and the GenAI client metrics, as OpenTelemetry data."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from opentelemetry.sdk.metrics import export as sdk

from simulator.core.events import Event, SegmentStarted, TurnFinished
from simulator.outputs.otel.conventions import SCOPE, Attributes, attributes_of, seconds_to
from simulator.outputs.otel.settings import Settings
from simulator.outputs.totals import DESCRIPTIONS, Histogram, Totals

# The conventions fix these buckets.
_SECONDS = tuple(0.01 * 2**power for power in range(14))
_TOKENS = tuple(4**power for power in range(14))


class Metrics:
    """One thread adds events, and another takes the data."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._totals = Totals()
        self._targets: dict[str, Attributes] = {}
        # By target, and by error or type of token.
        self._durations = defaultdict[tuple[str, str | None], Histogram](lambda: Histogram(_SECONDS))
        self._first_chunks = defaultdict[str, Histogram](lambda: Histogram(_SECONDS))
        self._tokens = defaultdict[tuple[str, str], Histogram](lambda: Histogram(_TOKENS))
        self._since = self._until = time.time_ns()
        kinds = sdk.AggregationTemporality
        self._temporality = kinds.DELTA if settings.delta else kinds.CUMULATIVE

    def add(self, events: Sequence[Event]) -> None:
        with self._lock:
            self._totals.add(events)
            for event in events:
                if type(event) is TurnFinished:
                    self._add_request(event)
                elif type(event) is SegmentStarted:
                    self._targets = {target.name: attributes_of(target) for target in event.targets}

    def finish(self) -> None:
        # A lost worker's last count would stay.
        self._totals.live = 0

    def take(self) -> sdk.MetricsData | None:
        """None before the run has begun."""
        with self._lock:
            if not self._targets:
                return None
            self._until = time.time_ns()
            metrics = [metric for metric in (*self._own(), *self._gen_ai()) if metric.data.data_points]
            if self._settings.delta:
                self._since = self._until
                self._totals.restart()
                for histograms in (self._durations, self._first_chunks, self._tokens):
                    histograms.clear()
        scoped = sdk.ScopeMetrics(SCOPE, metrics, SCOPE.schema_url or "")
        return sdk.MetricsData([sdk.ResourceMetrics(self._settings.resource, [scoped], "")])

    def _add_request(self, event: TurnFinished) -> None:
        target, turn = event.target, event.turn
        self._durations[target, turn.error].add(seconds_to(turn, turn.latency_ms))
        if turn.ttft_ms is not None:
            self._first_chunks[target].add(seconds_to(turn, turn.ttft_ms))
        if turn.bot_prompt_tokens is not None:
            self._tokens[target, "input"].add(turn.bot_prompt_tokens)
        if turn.bot_completion_tokens is not None:
            self._tokens[target, "output"].add(turn.bot_completion_tokens)

    def _own(self) -> Iterator[sdk.Metric]:
        """A collector that exports to Prometheus gives these the names and labels of `--prometheus`."""
        totals = self._totals
        for name, unit, label, counts in (
            ("requests", "{request}", "outcome", totals.requests),
            ("conversations", "{conversation}", "termination", totals.conversations),
        ):
            points = [self._number({"target": target, label: of}, n) for (target, of), n in counts.items()]
            yield sdk.Metric(
                f"doppelsim.{name}", DESCRIPTIONS[name], unit, sdk.Sum(points, self._temporality, True)
            )
        live = sdk.Gauge([self._number({}, totals.live)])
        yield sdk.Metric(
            "doppelsim.live_conversations", DESCRIPTIONS["live_conversations"], "{conversation}", live
        )
        for name, by_target in (("ttft", totals.ttft), ("latency", totals.latency)):
            waits = self._histograms(({"target": target}, values) for target, values in by_target.items())
            yield sdk.Metric(f"doppelsim.{name}", DESCRIPTIONS[name], "s", waits)

    def _gen_ai(self) -> Iterator[sdk.Metric]:
        of = self._targets
        durations = self._histograms(
            (of[target] | {"error.type": error} if error else of[target], values)
            for (target, error), values in self._durations.items()
        )
        yield sdk.Metric("gen_ai.client.operation.duration", "GenAI operation duration.", "s", durations)
        first_chunks = self._histograms((of[target], values) for target, values in self._first_chunks.items())
        yield sdk.Metric(
            "gen_ai.client.operation.time_to_first_chunk", "Time to the first text.", "s", first_chunks
        )
        tokens = self._histograms(
            (of[target] | {"gen_ai.token.type": kind}, values)
            for (target, kind), values in self._tokens.items()
        )
        yield sdk.Metric("gen_ai.client.token.usage", "Input and output tokens used.", "{token}", tokens)

    def _number(self, attributes: Attributes, value: int) -> sdk.NumberDataPoint:
        return sdk.NumberDataPoint(attributes, self._since, self._until, value)

    def _histograms(self, series: Iterable[tuple[Attributes, Histogram]]) -> sdk.Histogram:
        points = [
            sdk.HistogramDataPoint(
                attributes,
                self._since,
                self._until,
                count=sum(values.counts),
                sum=values.sum,
                bucket_counts=tuple(values.counts),
                explicit_bounds=values.bounds,
                min=None,
                max=None,
            )
            for attributes, values in series
        ]
        return sdk.Histogram(points, self._temporality)
