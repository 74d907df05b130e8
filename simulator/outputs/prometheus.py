"""The output that serves the totals at /metrics, on loopback."""

import errno
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from simulator.core.events import Event
from simulator.core.language import english
from simulator.core.timing import clock
from simulator.errors import InputError
from simulator.outputs.stream import Output
from simulator.outputs.totals import DESCRIPTIONS, Totals

_HOST = "127.0.0.1"
_LONGEST_WAIT = 20.0
# The time between scrapes until two have been seen, and how late one may be.
_ASSUMED_INTERVAL, _MARGIN = 5.0, 2.0


class PrometheusOutput(Output):
    subscription = Totals.subscription
    close_timeout = _LONGEST_WAIT + 5

    def __init__(self, port: int) -> None:
        self._port = port
        self._totals = Totals()
        # Guards the totals and the notes of scrapes.
        self._scraped = threading.Condition()
        self._scraped_at: deque[float] = deque(maxlen=4)
        self._read: object = None

    def open(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        try:
            self._server = _Server((_HOST, self._port), self._handler())
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                problem = english("--prometheus: port {port:d} is in use. Choose another.", port=self._port)
            else:
                problem = english(
                    "--prometheus: port {port:d} cannot be opened ({reason}). Choose another.",
                    port=self._port,
                    reason=error.strerror,
                )
            raise InputError(problem) from None
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()

    def write(self, events: Sequence[Event]) -> None:
        with self._scraped:
            self._totals.add(events)

    def close(self) -> None:
        """Prometheus pulls, so the last figures reach it only if the process stays for one more scrape."""
        with self._scraped:
            # A lost worker's last count would stay.
            self._totals.live = 0
            began = bool(self._totals.requests)
            missed = began and not self._scraped.wait_for(lambda: self._read == self._state(), self._wait())
        self._server.shutdown()
        self._server.server_close()
        if missed:
            self._warn(
                english(
                    "Prometheus did not read the last figures from {url}. The run's files are complete.",
                    url=f"http://{_HOST}:{self._port}/metrics",
                )
            )

    def _wait(self) -> float:
        """Until the next scrape should have come. 0 if none is expected soon."""
        if not self._scraped_at:
            return 0
        interval = max((b - a for a, b in pairwise(self._scraped_at)), default=_ASSUMED_INTERVAL)
        wait = self._scraped_at[-1] + interval + _MARGIN - clock.now()
        return wait if 0 < wait <= _LONGEST_WAIT else 0

    def _state(self) -> object:
        totals = self._totals
        return sum(totals.requests.values()), sum(totals.conversations.values()), totals.live

    def _handler(self) -> type[MetricsHandler]:
        output = self

        class Handler(MetricsHandler):
            timeout = 10

            def do_GET(self) -> None:
                if self.path.partition("?")[0] != "/metrics":
                    return self.send_error(404, "The figures are at /metrics")
                with output._scraped:
                    state, snapshot = output._state(), _Snapshot(output._totals)
                self.registry = CollectorRegistry(auto_describe=True)
                self.registry.register(snapshot)
                super().do_GET()
                with output._scraped:
                    output._read = state
                    output._scraped_at.append(clock.now())
                    return output._scraped.notify_all()

        return Handler


class _Server(ThreadingTCPServer):
    daemon_threads = True
    # So that a resume can have the port at once. On Windows it would allow two servers on one port.
    allow_reuse_address = sys.platform != "win32"

    def handle_error(self, *_: object) -> None:
        """A scraper that hangs up must not print a traceback."""


class _Snapshot(Collector):
    def __init__(self, totals: Totals) -> None:
        self._families = list(_families(totals))

    def collect(self) -> list[Metric]:
        return self._families


def _families(totals: Totals) -> Iterator[Metric]:
    for name, label, counts in (
        ("requests", "outcome", totals.requests),
        ("conversations", "termination", totals.conversations),
    ):
        counter = CounterMetricFamily(f"doppelsim_{name}", DESCRIPTIONS[name], labels=["target", label])
        for labels, count in counts.items():
            counter.add_metric(labels, count)
        yield counter
    yield GaugeMetricFamily("doppelsim_live_conversations", DESCRIPTIONS["live_conversations"], totals.live)
    for name, by_target in (("ttft", totals.ttft), ("latency", totals.latency)):
        family = HistogramMetricFamily(f"doppelsim_{name}_seconds", DESCRIPTIONS[name], labels=["target"])
        for target, waits in by_target.items():
            buckets = zip([*map(str, waits.bounds), "+Inf"], accumulate(waits.counts), strict=True)
            family.add_metric([target], list(buckets), waits.sum)
        yield family
