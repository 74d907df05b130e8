"""Exit codes of whole runs against bots that serve nobody well."""

import asyncio
import ssl
from contextlib import suppress

import pytest
import trustme
from aiohttp import web
from yarl import URL

import simulator
from simulator.jobs.capacity import find_capacity
from tests.support.dify import FakeDify, GatedDify


async def refuse(request, body):
    return web.Response(status=500)


async def hang(request, body):
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("interfere", "rule", "status", "code"),
    [
        (refuse, "error_rate == 0", "finished", 1),
        (refuse, "latency_ms.p95 < 10s", "finished", 1),
        (hang, "latency_ms.p95 < 100ms", "finished", 1),
    ],
)
async def test_a_bot_that_never_replies(tmp_path, interfere, rule, status, code):
    async with FakeDify(interfere=interfere).running() as bot:
        scenario = bot.scenario({"conversations": 2, "concurrency": 2}, {"timeout": 0.5}, thresholds=[rule])
        run = await simulator.arun(scenario, tmp_path / "run")
    assert (run.status, run.exit_code, simulator.load(run.folder).exit_code) == (status, code, code)


async def test_a_slow_tls_handshake_misses_a_timing_threshold(tmp_path):
    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def slow_relay(reader, writer):
        await asyncio.sleep(0.6)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", URL(bot.url).port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    ca, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with (
        FakeDify(turns=1).running(ssl_context=context) as bot,
        await asyncio.start_server(slow_relay, "127.0.0.1", 0) as relay,
    ):
        url = f"https://127.0.0.1:{relay.sockets[0].getsockname()[1]}/v1"
        target, load = (
            {"url": url, "ca_file": str(tmp_path / "ca.pem")},
            {"conversations": 3, "concurrency": 3},
        )
        run = await simulator.arun(
            bot.scenario(load, target, thresholds=["ttft_ms.p95 < 590ms"]), tmp_path / "run"
        )
    (result,) = run.summary["thresholds"]
    assert result["passed"] is not True
    # A busy machine can make the figure itself miss, or leave the rule undecided.
    assert result["value"] >= 590 or "connect" in result["reason"] or "saturated" in result["reason"]


async def test_a_bot_that_only_refuses_has_no_capacity(tmp_path):
    async with FakeDify(interfere=refuse).running() as bot:
        scenario = bot.scenario({"think_time": 0.02}, thresholds=["error_rate == 0"])
        run = await find_capacity(scenario, (1, 4), 0.5, tmp_path / "run")
    assert (run.status, run.exit_code, run.manifest.capacity["highest"]) == ("finished", 1, 4)


async def test_a_search_that_is_stopped_in_its_first_step_claims_nothing(tmp_path):
    async with GatedDify(allowed=0).running() as bot:
        scenario = bot.scenario(thresholds=["error_rate == 0"])
        search = asyncio.create_task(find_capacity(scenario, (1, 4), 2, tmp_path / "run"))
        while not bot.held:
            await asyncio.sleep(0.01)
        search.cancel()
        with pytest.raises(asyncio.CancelledError):
            await search
    run = simulator.load(tmp_path / "run")
    assert [run.summary["capacity"][key] for key in ("capacity", "limited_by", "steps")] == [None, None, []]
    page = run.paths.report_file.read_text(encoding="utf-8")
    assert "nothing is known" in page and "Limited by" not in page
