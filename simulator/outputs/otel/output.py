"""The output that sends metrics and spans over OTLP. Each has a thread, so a slow collector holds up nothing.

The SDK's own batching is not used: it drops spans with only a log line, and waits 30 s for a dead collector.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import requests
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics.export import MetricExportResult
from opentelemetry.sdk.trace.export import SpanExportResult

from simulator.core.events import Event, Subscription
from simulator.core.language import english
from simulator.core.net.proxies import is_this_computer
from simulator.core.timing import clock
from simulator.errors import bad_input
from simulator.outputs.otel.batch import ENCODED_AT_ONCE, PausingBatch
from simulator.outputs.otel.metrics import Metrics
from simulator.outputs.otel.settings import read_settings
from simulator.outputs.otel.spans import Spans
from simulator.outputs.stream import Output
from simulator.outputs.totals import Totals

# With no handler, Python would print each of the library's retries.
logging.getLogger("opentelemetry").addHandler(logging.NullHandler())

# The end of a run waits this long for the collector's next answer, and this long in all.
_PATIENCE, _LONGEST_WAIT = 2.0, 10.0
_LONGEST_PAUSE = 0.002


class _Sender:
    """`send` exports what there is, and yields whether each request succeeded."""

    def __init__(
        self,
        send: Callable[[], Iterator[bool]],
        seconds: float,
        on_loss: Callable[[], None],
        closing: threading.Event,
    ) -> None:
        self._send, self._seconds, self._on_loss = send, seconds, on_loss
        self._closing, self._abandoned = closing, False
        self._succeeded_at = 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        last = False
        while not last:
            last = self._closing.wait(self._seconds)
            try:
                for succeeded in self._send():
                    if self._abandoned:
                        return
                    if succeeded:
                        self._succeeded_at = clock.now()
                    else:
                        self._on_loss()
            except Exception:
                self._on_loss()

    def wait(self, closed_at: float) -> None:
        while self._thread.is_alive():
            deadline = min(max(self._succeeded_at, closed_at) + _PATIENCE, closed_at + _LONGEST_WAIT)
            if clock.now() >= deadline:
                self._abandoned = True
                return self._on_loss()
            self._thread.join(deadline - clock.now())
        return None


class OtelOutput(Output):
    close_timeout = _LONGEST_WAIT + 5

    def __init__(self) -> None:
        settings = self._settings = read_settings()
        self.subscription = (
            Totals.subscription if settings.metrics_to or settings.traces_to else Subscription()
        )
        self._metrics, self._spans = Metrics(settings), Spans(settings)
        self._senders: list[_Sender] = []
        try:
            metrics_to, traces_to = settings.metrics_to, settings.traces_to
            self._metric_exporter = OTLPMetricExporter(session=_session(metrics_to)) if metrics_to else None
            self._span_exporter = OTLPSpanExporter(session=_session(traces_to)) if traces_to else None
        except Exception as error:
            # Its text may quote a header.
            raise bad_input(
                "--otel: the exporter refuses an OTEL_* variable ({kind}).", kind=type(error).__name__
            ) from None
        self._closing = threading.Event()
        self._first_warning = threading.Lock()

    def open(self, warn: Callable[[str], None]) -> None:
        self._warn, settings = warn, self._settings
        if metrics := self._metric_exporter:
            send = partial(self._send_metrics, metrics)
            self._senders.append(_Sender(send, settings.metric_seconds, self._lose_metrics, self._closing))
        if spans := self._span_exporter:
            send = partial(self._send_spans, spans)
            self._senders.append(_Sender(send, settings.span_seconds, self._lose_spans, self._closing))
        if not self._senders:
            warn(english("--otel sends nothing: the OTEL_* variables switch off both metrics and traces."))

    def write(self, events: Sequence[Event]) -> None:
        if self._settings.metrics_to:
            self._metrics.add(events)
        if self._settings.traces_to and not self._spans.add(events):
            self._warn_once(
                english(
                    "Spans are made faster than {place} takes them, so some are lost. Send fewer with "
                    "OTEL_TRACES_SAMPLER. The run's files are complete.",
                    place=self._settings.traces_to,
                )
            )

    def close(self) -> None:
        self._metrics.finish()
        closed_at = clock.now()
        self._closing.set()
        for sender in self._senders:
            sender.wait(closed_at)
        for exporter in (self._metric_exporter, self._span_exporter):
            if exporter:
                exporter.shutdown()

    def _send_metrics(self, exporter: OTLPMetricExporter) -> Iterator[bool]:
        if data := self._metrics.take():
            yield exporter.export(data) is MetricExportResult.SUCCESS

    def _send_spans(self, exporter: OTLPSpanExporter) -> Iterator[bool]:
        left = len(self._spans.queue)
        # The pauses add up to half a second at most, so they get shorter as the spans get more.
        seconds = min(0.5 * ENCODED_AT_ONCE / max(left, 1), _LONGEST_PAUSE)

        def pause() -> None:
            if not self._closing.is_set():
                time.sleep(seconds)

        while count := min(left, self._settings.span_batch):
            left -= count
            batch = PausingBatch((self._spans.take() for _ in range(count)), pause)
            yield exporter.export(batch) is SpanExportResult.SUCCESS

    def _lose_metrics(self) -> None:
        self._warn_once(
            english(
                "The collector at {place} did not take some metrics. Check OTEL_EXPORTER_OTLP_ENDPOINT; "
                "if it takes only traces, set OTEL_METRICS_EXPORTER=none. The run's files are complete.",
                place=self._settings.metrics_to,
            )
        )

    def _lose_spans(self) -> None:
        self._warn_once(
            english(
                "The collector at {place} did not take some spans. Check OTEL_EXPORTER_OTLP_ENDPOINT; "
                "if it takes only metrics, set OTEL_TRACES_EXPORTER=none. The run's files are complete.",
                place=self._settings.traces_to,
            )
        )

    def _warn_once(self, text: str) -> None:
        if self._first_warning.acquire(blocking=False):
            self._warn(text)


def _session(host: str) -> requests.Session | None:
    """The exporters' own would look for a collector on this computer through the company's proxy."""
    if not is_this_computer(f"//{host}"):
        return None
    session = requests.Session()
    session.trust_env = False
    return session
