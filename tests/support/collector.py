"""An OTLP collector that decodes with the official protobuf definitions, and a bot with every outcome."""

import asyncio
import socket
from contextlib import asynccontextmanager

from aiohttp import web
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.dify import KEY, FakeDify
from tests.support.servers import serve


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def attributes(item):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


def rows_by(table, column):
    return dict(table[column].fill_null("ok").value_counts().iter_rows())


class Collector:
    def __init__(self):
        self.spans, self.exports, self.headers, self.bytes = [], [], [], b""
        self.resource = {}

    @asynccontextmanager
    async def running(self):
        async with serve(self._handle) as url:
            self.url = url.removesuffix("/v1")
            yield self

    async def _handle(self, request):
        self.bytes += (body := await request.read())
        self.headers.append(request.headers)
        if request.path == "/v1/traces":
            (sent,) = ExportTraceServiceRequest.FromString(body).resource_spans
            self.spans += sent.scope_spans[0].spans
        else:
            (sent,) = ExportMetricsServiceRequest.FromString(body).resource_metrics
            self.exports.append({metric.name: metric for metric in sent.scope_metrics[0].metrics})
        self.resource = attributes(sent.resource)
        return web.Response(content_type="application/x-protobuf")

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def counts(self, name, label, export=-1):
        points = self.exports[export][name].sum.data_points
        return {attributes(point)[label]: point.as_int for point in points if point.as_int}

    def assert_has(self, turns, conversations):
        assert self.counts("doppelsim.requests", "outcome") == rows_by(turns, "error")
        assert self.counts("doppelsim.conversations", "termination") == rows_by(conversations, "termination")
        assert (len(self.named("chat")), len(self.named("conversation"))) == (len(turns), len(conversations))


class TroubledDify(FakeDify):
    """Conversation 1 gets an error that quotes the key, 2 times out, and 3 is refused once."""

    def __init__(self):
        super().__init__(interfere=self._trouble)
        self.parents, self._refused = {}, False

    def scenario(self, load=None, target=None, **keys):
        return super().scenario(
            {"conversations": 12, "concurrency": 4, **(load or {})},
            {"timeout": 1.5, "retries": 1, **(target or {})},
            **keys,
        )

    async def _trouble(self, request, body):
        self.parents[request.headers.get("X-Trace-Id")] = request.headers.get("traceparent")
        number = body["user"].rpartition("-")[2]
        if number == "1":
            return web.json_response({"message": f"private words {KEY}"}, status=500)
        if number == "2":
            await asyncio.sleep(60)
        if number == "3" and not self._refused:
            self._refused = True
            return web.json_response({"code": "too_many_requests"}, status=429)
        return None
