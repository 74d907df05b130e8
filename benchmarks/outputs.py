"""The `outputs` benchmark. Run as a module, it is a collector that also scrapes once a second."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.clients import PRODUCT, Launch, prepare
from benchmarks.measure import Measurement, RunFailed, measure
from benchmarks.overhead import overhead_table, overheads
from benchmarks.peers import ROOT
from benchmarks.tables import aim
from benchmarks.workload import Workload

NONE, PROMETHEUS, METRICS, SAMPLED, SPANS = (
    "none",
    "--prometheus",
    "--otel, metrics only",
    "--otel, 1% of spans",
    "--otel, all spans",
)
_VARIABLES = {
    METRICS: {"OTEL_TRACES_EXPORTER": "none"},
    SAMPLED: {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.01"},
    SPANS: {},
}


def outputs(quick: bool) -> None:
    """A run with each live output, against the same run with none.

    The collector is on the server's core. A run counts only if the collector got every request, and with all
    spans every span. CPU is for the workload of `cpu`, and first-token error for the 500 streams of `timing`.
    They run five times in turn, and the middle figures are shown.
    """
    middle = overheads([NONE, PROMETHEUS, *_VARIABLES], _measure, turns=10, quick=quick)
    overhead_table("Live outputs", "Output", middle, middle[NONE])
    for output in (PROMETHEUS, METRICS):
        aim(f"CPU with {output}", middle[output].cpu_ms / middle[NONE].cpu_ms, 1.1)


def _measure(output: str, workload: Workload) -> Measurement:
    if output == NONE:
        return measure(PRODUCT, workload)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    core = min(os.sched_getaffinity(0))
    with ExitStack() as stack:
        collector = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "benchmarks.outputs", *([port] if output == PROMETHEUS else [])],
                cwd=ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: os.sched_setaffinity(0, {core}),
            )
        )
        stack.callback(collector.kill)
        if not (collector.stdout and (endpoint := collector.stdout.readline().strip())):
            raise RunFailed("the collector did not start")

        def with_output(_: str, url: str, workload: Workload, folder: Path) -> Launch:
            plain = prepare(PRODUCT, url, workload, folder)
            flags = ["--prometheus", port] if output == PROMETHEUS else ["--otel"]
            variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **_VARIABLES.get(output, {})}
            return Launch([*plain.command, *flags], plain.read_ttft, plain.environment | variables)

        measured = measure(output, workload, with_output)
        requests, spans = map(int, collector.communicate()[0].split())
    if requests != workload.total_turns or (output == SPANS and spans != requests + workload.conversations):
        raise RunFailed(f"with {output}, the collector got {requests} requests and {spans} spans")
    return measured


async def _collect(scraped_port: str | None) -> None:
    """Prints its URL, and when its input closes, the requests and spans that it saw."""
    import aiohttp
    from aiohttp import web
    from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
    from prometheus_client.parser import text_string_to_metric_families

    bodies: dict[str, list[bytes]] = {"/v1/metrics": [], "/v1/traces": []}
    page = ""

    async def take(request: web.BaseRequest) -> web.Response:
        # Decoding waits until the end, so that it does not delay the server.
        bodies[request.path].append(await request.content.read())
        return web.Response()

    runner = web.ServerRunner(web.Server(take))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    closed = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
    async with aiohttp.ClientSession() as session:
        while not (await asyncio.wait([closed], timeout=1))[0]:
            with suppress(aiohttp.ClientError):
                if scraped_port:
                    page = await (await session.get(f"http://127.0.0.1:{scraped_port}/metrics")).text()
    families = text_string_to_metric_families(page)
    counts = [
        one.value for family in families if family.name == "doppelsim_requests" for one in family.samples
    ]
    for body in bodies["/v1/metrics"][-1:]:
        metrics = ExportMetricsServiceRequest.FromString(body).resource_metrics[0].scope_metrics[0].metrics
        counts += [one.as_int for m in metrics if m.name == "doppelsim.requests" for one in m.sum.data_points]
    batches = map(ExportTraceServiceRequest.FromString, bodies["/v1/traces"])
    print(int(sum(counts)), sum(len(batch.resource_spans[0].scope_spans[0].spans) for batch in batches))


if __name__ == "__main__":
    asyncio.run(_collect(sys.argv[1] if sys.argv[1:] else None))
