import asyncio
import signal
from collections import Counter

import polars as pl
import pytest
from aiohttp import web

import simulator
from simulator.core.events import Notice
from simulator.errors import InputError
from simulator.jobs.capacity import find_capacity
from simulator.jobs.run import run_scenario
from simulator.runner.executor import RunOptions
from tests.support.collector import Collector, TroubledDify, attributes, rows_by
from tests.support.commands import doppelsim, ended, started, until, write_scenario
from tests.support.dify import KEY, FakeDify, GatedDify
from tests.support.outputs import Recorder
from tests.support.servers import serve


@pytest.fixture(autouse=True)
async def collector(monkeypatch):
    """Used by every test, so that none can send to the default endpoint."""
    async with Collector().running() as running:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", running.url)
        yield running


async def run_with_notices(tmp_path, load):
    notices = Recorder(Notice)
    async with FakeDify().running() as bot:
        options = RunOptions(outputs=[notices], otel=True)
        run = await run_scenario(bot.scenario(load), tmp_path / "run", options=options)
    assert run.exit_code == 0
    return run, [notice.text for notice in notices.events if "think_time" not in notice.text]


async def test_two_workers_send_their_rows_and_no_text_and_join_the_bots_traces(
    tmp_path, collector, monkeypatch
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20token")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=qa")
    monkeypatch.setenv("OTEL_EXPERIMENTAL_RESOURCE_DETECTORS", "process")
    async with TroubledDify().running() as bot:
        run = await simulator.arun(
            bot.scenario(target={"trace_ids": True}), tmp_path / "run", workers=2, otel=True
        )
    collector.assert_has(run.turns, run.conversations)
    assert {headers["Authorization"] for headers in collector.headers} == {"Bearer token"}
    assert collector.resource.keys() == {"service.name", "service.version", "service.instance.id", "team"}
    for text in (KEY, "private words", "line 0", "scripted", "127.0.0.1"):
        assert text.encode() not in collector.bytes

    conversations = {
        attributes(span)["doppelsim.conversation"]: span for span in collector.named("conversation")
    }
    for row in run.conversations.with_columns(pl.col("started_at").dt.epoch("ns")).iter_rows(named=True):
        span = conversations[row["conversation"]]
        assert span.start_time_unix_nano == row["started_at"]
        assert (span.end_time_unix_nano - row["started_at"]) / 1e6 == pytest.approx(row["duration_ms"])
        assert attributes(span).get("gen_ai.conversation.id") == row["remote_id"]
    requests = {span.trace_id.hex(): span for span in collector.named("chat")}
    turns = run.turns.join(run.tags.filter(name="trace_id"), on=["conversation", "turn", "attempt"])
    assert len(turns) == len(requests) == 33
    for row in turns.with_columns(pl.col("sent_at").dt.epoch("ns")).iter_rows(named=True):
        span = requests[row["value"]]
        said = attributes(span)
        assert bot.parents[row["value"]] == f"00-{row['value']}-{span.span_id.hex()}-01"
        assert [link.span_id for link in span.links] == [conversations[row["conversation"]].span_id]
        assert (span.end_time_unix_nano - row["sent_at"]) / 1e6 == pytest.approx(row["latency_ms"])
        assert (row["sent_at"] - span.start_time_unix_nano) / 1e6 == pytest.approx(row["connect_ms"])
        assert (said.get("error.type"), span.status.code) == (row["error"], 2 if row["error"] else 0)
        assert (said["gen_ai.operation.name"], said["gen_ai.provider.name"]) == ("chat", "dify")
        assert said.get("gen_ai.usage.output_tokens") == row["bot_completion_tokens"]

    def points(name):
        return collector.exports[-1][name].histogram.data_points

    durations = points("gen_ai.client.operation.duration")
    assert {attributes(one).get("error.type", "ok"): one.count for one in durations} == rows_by(
        turns, "error"
    )
    assert sum(one.sum for one in durations) == pytest.approx(
        (turns["latency_ms"] + turns["connect_ms"]).sum() / 1000
    )
    assert durations[0].explicit_bounds[::13] == [0.01, 81.92]
    assert [one.count for one in points("gen_ai.client.operation.time_to_first_chunk")] == [30]
    assert [one.count for one in points("doppelsim.ttft")] == [31]
    assert [one.sum for one in points("gen_ai.client.token.usage")] == [30 * 40, 30 * 20]


async def test_ctrl_c_sends_the_cancelled_rows_and_a_resume_its_own(tmp_path, collector):
    async with GatedDify(7).running() as bot:
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 6, "concurrency": 2}))
        async with started("run", scenario, "--out", tmp_path / "run", "--otel") as process:
            await until(lambda: bot.held == 2)
            process.send_signal(signal.SIGINT)
            assert (await ended(process)).code == 130
        run = simulator.load(tmp_path / "run")
        collector.assert_has(run.turns, run.conversations)
        assert rows_by(run.turns, "error")["cancelled"] == 2
        collector.spans.clear()
        bot.allow()
        run = await simulator.aresume(tmp_path / "run", changes=[f"target.api_key={KEY}"], otel=True)
    resumed = run.conversations.filter(segment=1)
    collector.assert_has(run.turns.join(resumed, on="conversation", how="semi"), resumed)


async def test_the_steps_of_a_search_add_up(tmp_path, collector):
    async with FakeDify(delay=0.005).running() as bot:
        scenario = bot.scenario(thresholds=["latency_ms.p95 < 30s"])
        run = await find_capacity(scenario, (1, 2), 0.4, tmp_path / "run", options=RunOptions(otel=True))
    assert run.turns["stage"].n_unique() == 2
    collector.assert_has(run.turns, run.conversations)


async def test_sampling_keeps_whole_conversations_and_deltas_add_up(tmp_path, collector, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta")
    monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "50")
    _, notices = await run_with_notices(tmp_path, {"conversations": 60, "concurrency": 30, "think_time": 0.1})
    kept = {(span.trace_id, span.span_id): 3 for span in collector.named("conversation")}
    assert Counter((span.trace_id, span.parent_span_id) for span in collector.named("chat")) == kept
    assert 5 < len(kept) < 55 and not notices
    deltas = [collector.counts("doppelsim.requests", "outcome", n) for n in range(len(collector.exports))]
    assert len(deltas) > 1 and sum(map(Counter, deltas), Counter()) == {"ok": 180}


async def test_a_full_queue_warns_once_and_dropped_conversations_count(tmp_path, collector, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "2")
    load = {"arrival_rate": "200/s", "conversations": 20, "concurrency": 1, "think_time": 0.1}
    run, notices = await run_with_notices(tmp_path, load)
    assert ["some are lost" in text for text in notices] == [True]
    endings = collector.counts("doppelsim.conversations", "termination")
    assert endings == rows_by(run.conversations, "termination") and endings["dropped"]


async def test_a_failing_collector_warns_once_with_no_log_and_no_password(tmp_path, monkeypatch):
    async def fail(request):
        if request.path == "/v1/traces":
            await asyncio.sleep(600)
        return web.Response(status=503)

    async with serve(fail) as url, FakeDify().running() as bot:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url[:-3].replace("//", "//user:hunter2@"))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
        scenario = write_scenario(tmp_path, bot.scenario({"conversations": 2}))
        result = await doppelsim("run", scenario, "--out", tmp_path / "run", "--otel")
    assert result.code == 0 and result.err.count("The collector at 127.0.0.1") == 1
    assert not any(text in result.err + result.out for text in ("hunter2", "Transient", "export", "in time"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("EXPORTER_OTLP_ENDPOINT", "127.0.0.1:hunter2"),
        ("EXPORTER_OTLP_METRICS_ENDPOINT", "http://127.0.0.1:hunter2"),
        ("EXPORTER_OTLP_HEADERS", "Authorization: hunter2"),
        ("EXPORTER_OTLP_HEADERS", "key=hunter2%0A1"),
        ("EXPORTER_OTLP_TIMEOUT", "5s"),
        ("EXPORTER_OTLP_COMPRESSION", "zip"),
        ("EXPORTER_OTLP_CERTIFICATE", "missing.pem"),
        ("TRACES_EXPORTER", "zipkin"),
        ("TRACES_SAMPLER", "half"),
        ("TRACES_SAMPLER_ARG", "10%"),
        ("METRIC_EXPORT_INTERVAL", "0"),
        ("RESOURCE_ATTRIBUTES", "hunter2"),
    ],
)
async def test_a_bad_variable_is_named_before_any_request(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "traceidratio")
    monkeypatch.setenv(f"OTEL_{name}", value)
    async with FakeDify().running() as bot:
        with pytest.raises(InputError, match=f"^OTEL_{name}: should") as refused:
            # The preflight would fail on this key.
            await simulator.arun(bot.scenario(target={"api_key": "app-wrong"}), tmp_path / "run", otel=True)
    assert "hunter2" not in str(refused.value)
