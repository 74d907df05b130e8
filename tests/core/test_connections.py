import asyncio
import ssl
import sys
import time
from unittest.mock import Mock

import aiohttp
import httpx2
import pytest
import trustme

from simulator.core.net import aiohttp_internals
from simulator.core.net import pool as rules
from simulator.core.net.ahead import USED_WITHIN, OpenedAhead
from simulator.core.net.attempt import Attempt
from simulator.core.net.connections import Connections
from simulator.core.net.connector import PooledConnection, _Server
from simulator.core.net.pool import Pool
from simulator.core.timing import clock
from simulator.llm.transport import Transport
from tests.support.raw_bot import RawBot
from tests.support.turns import rows_of
from tests.support.virtual import in_virtual_time


class Idle:
    served, idle_since, is_open = 0, 0.0, True

    def is_reusable(self):
        return self.is_open


def put(pool, now):
    pool.put(item := Idle(), now)
    return item


def test_a_connection_is_reused_only_at_an_age_that_another_has_outlived():
    pool = Pool()
    put(pool, 0.0)
    assert pool.take(1.0) is None
    second = put(pool, 1.0)
    assert pool.take(2.0) is second


def test_an_announced_limit_needs_no_proof_and_an_observed_close_lowers_it():
    pool = Pool(announced=5)
    item = put(pool, 0.0)
    assert pool.take(4.0) is item
    pool.closed(put(pool, 4.0), 6.0)
    item = put(pool, 6.0)
    assert pool.take(7.95) is None
    assert pool.take(7.8) is item


def test_a_restart_is_not_taken_for_an_idle_limit():
    pool = Pool()
    pool.closed(put(pool, 0.0), 0.1)
    put(pool, 1.0)
    second = put(pool, 2.0)
    assert pool.take(3.0) is second


def test_a_connection_that_only_looked_open_lowers_the_limit_for_good():
    pool = Pool()
    pool.answered(1.0, 1)
    pool.dropped(0.9, 1)
    put(pool, 0.0)
    second = put(pool, 10.0)
    assert pool.take(13.0) is second
    pool.dropped(3.0, 1)
    put(pool, 20.0)
    assert pool.take(23.0) is None


def test_a_connection_with_more_replies_than_any_before_must_settle_first():
    pool = Pool(announced=5)
    first = put(pool, 0.0)
    assert pool.take(0.001) is None
    assert pool.take(rules.CLOSE_WINDOW * 1.1) is first
    second = put(pool, 1.0)
    assert pool.take(1.0) is second


def test_reuse_that_was_only_ever_cut_stops_until_one_is_answered():
    pool = Pool(announced=5)
    item = put(pool, 0.0)
    pool.dropped(0.05, 1)
    assert pool.take(0.05) is None
    pool.answered(0.05, 1)
    assert pool.take(0.05) is item


def errors(rows):
    return [turn.detail for row in rows for turn in row.requests if turn.error]


def secured(folder):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return tls, {"ca_file": str(folder / "ca.pem")}


@pytest.mark.parametrize(
    ("mode", "rules", "is_ahead"),
    [("auto", [], True), ("shared", [], False), ("auto", ["connect_ms.p95 < 1s"], False)],
)
async def test_tls_connections_are_opened_before_the_load(mode, rules, is_ahead, tmp_path):
    tls, target = secured(tmp_path)
    tls.sni_callback = lambda *_: time.sleep(0.05)
    with RawBot(tls=tls, delay=0.1) as bot:
        scenario = bot.scenario(1, target | {"connections": mode}, conversations=50, concurrency=50)
        rows = await rows_of(scenario | {"thresholds": rules})
    assert (errors(rows), len(bot.messages)) == ([], 50)
    # One connection that is opened ahead is never used.
    assert (bot.connections > 50) == is_ahead
    # The handshake is still part of what a person waits.
    assert min(row.requests[0].connect_ms for row in rows) >= 50


async def test_a_server_with_few_threads_is_not_blocked_by_unused_connections(tmp_path):
    tls, target = secured(tmp_path)
    with RawBot(tls=tls, threads=1, most=1) as bot:
        rows = await rows_of(bot.scenario(1, target | {"timeout": 30}, conversations=50, concurrency=50))
    assert (errors(rows), list(bot.messages.values())) == ([], [1] * 50)


@in_virtual_time
async def test_unused_connections_are_taken_only_while_an_older_one_is_open():
    opened = []

    async def connect():
        opened.append(connection := Mock(is_open=True))
        return connection

    ahead = OpenedAhead(lambda connection: connection.is_open)
    await ahead.open(connect, 4)
    opened[1].is_open = False
    assert ahead.take(clock.now()) is opened[2]
    assert ahead.take(clock.now() + USED_WITHIN + 1) is None
    opened[0].is_open = False
    assert ahead.take(clock.now()) is None
    ahead.sweep(clock.now())
    assert [one.close.called for one in opened] == [True, True, False, True, True]


@pytest.mark.parametrize("secure", [False, True])
async def test_connections_outlast_the_think_time(secure, tmp_path):
    tls, target = secured(tmp_path) if secure else (None, {})
    with RawBot(tls=tls, headers="Keep-Alive: timeout=5\r\n") as bot:
        rows = await rows_of(bot.scenario(5, target, think_time=0.2, conversations=4))
    assert (errors(rows), len(bot.messages)) == ([], 20)
    assert bot.connections <= 4


@pytest.mark.parametrize(
    ("closing", "think_time"),
    [
        ({"idle": 0.03}, 0.03),
        ({"idle": 0.03}, {"min": 0.02, "max": 0.04}),
        ({"most": 1}, 0),
        ({"most": 3}, 0),
        ({"most": 1, "linger": 0.03}, 0),
        ({"most": 1, "linger": 0.03}, 0.015),
    ],
)
async def test_a_server_that_closes_connections_is_not_blamed(closing, think_time):
    with RawBot(**closing) as bot:
        rows = await rows_of(bot.scenario(15, think_time=think_time, conversations=3))
    assert errors(rows) == []
    assert list(bot.messages.values()) == [1] * 45


async def test_once_a_reused_connection_was_cut_none_is_reused():
    with RawBot(most=1, linger=0.03, headers="Keep-Alive: timeout=5\r\n") as bot:
        rows = await rows_of(bot.scenario(3, think_time=0, conversations=8, concurrency=1))
    assert len(errors(rows)) <= 1 and max(bot.messages.values()) == 1


@pytest.mark.parametrize("drop", ["close", "reset"])
async def test_a_bot_that_reads_a_message_and_drops_the_connection_is_blamed(drop):
    with RawBot(drop=drop, headers="Keep-Alive: timeout=5\r\n") as bot:
        (row,) = await rows_of(bot.scenario(2, {"retries": 2}, think_time=0.05))
    assert (row.termination, row.fault) == ("connection_error", "bot")
    assert list(bot.messages.values()) == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells what the server has confirmed.")
async def test_a_request_that_crossed_the_servers_close_is_resent(monkeypatch):
    monkeypatch.setattr(PooledConnection, "is_reusable", lambda self: True)
    with RawBot(idle=0.2, headers="Keep-Alive: timeout=5\r\n") as bot:
        connections = Connections(None)
        (await connections.request("POST", bot.url, b"first")).release()
        await asyncio.sleep(0.02)
        # The event loop does not see the close before the request is written.
        time.sleep(0.5)
        response = await connections.request("GET", bot.url)
        assert response.status == 200
        response.release()
        await connections.close()
    assert (bot.connections, bot.messages) == (2, {b"first": 1, b"": 1})


async def test_per_request_opens_a_connection_for_each():
    with RawBot() as bot:
        await rows_of(bot.scenario(4, {"connections": "per_request"}, think_time=0.02))
    assert bot.connections == 4
    assert all(b"Connection: close" in head for head in bot.heads)


async def test_idle_connections_do_not_shut_others_out_of_a_server_with_one_thread():
    with RawBot(threads=1) as bot:
        rows = await rows_of(bot.scenario(2, {"timeout": 10}, think_time=0.15, conversations=3))
    assert [row.termination for row in rows] == ["script_end"] * 3


async def test_the_model_keeps_its_connections_in_the_same_way():
    with RawBot(most=2) as bot:
        transport = Transport(None)
        async with httpx2.AsyncClient(transport=transport) as client:
            answers = [(await client.post(bot.url, content=str(number))).json() for number in range(6)]
    assert {answer["choices"][0]["message"]["content"] for answer in answers} == {"ok"}
    assert list(bot.messages.values()) == [1] * 6


async def test_a_repeated_request_is_the_one_that_aiohttp_wrote(monkeypatch):
    built, build = [], aiohttp.ClientSession.request
    monkeypatch.setattr(
        aiohttp.ClientSession, "request", lambda *args, **options: built.append(1) or build(*args, **options)
    )
    with RawBot(headers="Keep-Alive: timeout=5\r\n") as bot:
        connections = Connections(None, headers={"X-Name": "山田"})
        for number in range(6):
            url = bot.url.replace("//", "//aki:pass@") + "/日本?a=b c"
            response = await connections.request("POST", url, b"%d" % number, {"X-Own": str(number == 5)})
            await response.content.read()
            await asyncio.sleep(0.02)
        await connections.close()
    lines = [sorted(head.split(b"\r\n")) for head in bot.heads]
    assert (len(built), list(bot.messages.values())) == (3, [1] * 6)
    assert lines[:5] == [lines[0]] * 5
    assert b"X-Own: True" in lines[5]


def test_a_busy_event_loop_is_not_taken_for_a_server_with_no_free_thread():
    for lag, kept in ((0.0, 0), (0.2, 1)):
        server = _Server(None)
        put(server.pool, 0.0).close = lambda: None
        server.unanswered[Attempt()] = 0.0
        server.sweep(1.0, lag)
        assert len(server.pool.idle) == kept


async def test_the_installed_aiohttp_allows_the_fast_ways():
    assert aiohttp_internals.internals_are_known()


async def test_a_run_works_when_aiohttp_has_changed_inside(monkeypatch):
    get = aiohttp.TCPConnector._get
    monkeypatch.setattr(aiohttp.TCPConnector, "_get", lambda self, address, *more: get(self, address, *more))
    monkeypatch.setattr(
        aiohttp_internals, "internals_are_known", aiohttp_internals.internals_are_known.__wrapped__
    )
    assert not aiohttp_internals.internals_are_known()
    with RawBot() as bot:
        (row,) = await rows_of(bot.scenario(4, {"connections": "per_request"}))
    assert (row.termination, bot.connections) == ("script_end", 4)
    assert all(turn.latency_ms and turn.connect_ms for turn in row.requests)
