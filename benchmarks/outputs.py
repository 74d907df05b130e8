"""The `outputs` benchmark. Run as a module, it is a collector that also scrapes once a second."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.clients import PRODUCT, Launch, prepare
from benchmarks.measure import Measurement, RunFailed, measure
from benchmarks.peers import ROOT
from benchmarks.tables import aim, table, times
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
    busy = Workload(200, 4000, turns=10)
    paced = Workload(500, 500, turns=6, first_token=0.2, gap=0.02, ramp=2 * (0.2 + 49 * 0.02))
    if quick:
        busy, paced = (
            replace(busy, conversations=200),
            replace(paced, concurrency=20, conversations=20, turns=2),
        )
    figures: dict[str, list[tuple[float, float, float]]] = {
        name: [] for name in (NONE, PROMETHEUS, *_VARIABLES)
    }
    for _ in range(1 if quick else 5):
        for output, laps in figures.items():
            cost, timed = _measure(output, busy), _measure(output, paced)
            laps.append((cost.cpu_ms_a_turn, timed.error_p50_ms, timed.error_p99_ms))
    middle = {output: [*map(median, zip(*laps, strict=True))] for output, laps in figures.items()}
    base = middle[NONE][0]
    table(
        "Live outputs",
        ["Output", "CPU ms a turn", "Ratio", "First-token error p50 ms", "p99 ms"],
        [
            [output, f"{cpu:.3f}", times(cpu, base), f"{p50:.2f}", f"{p99:.2f}"]
            for output, (cpu, p50, p99) in middle.items()
        ],
    )
    for output in (PROMETHEUS, METRICS):
        aim(f"CPU with {output}", middle[output][0] / base, 1.1)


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
