"""An aiohttp connector that reuses connections by the rules of `core/net/pool`, through private methods."""

import asyncio
import re
import ssl
from functools import partial
from typing import Any, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from yarl import URL

from simulator.core.net.ahead import OpenedAhead
from simulator.core.net.attempt import Attempt, NeverReceived, current_attempt
from simulator.core.net.pool import CLOSE_WINDOW, LONGEST_IDLE, Pool
from simulator.core.net.settings import announced_idle_limit
from simulator.core.net.sockets import is_readable, ports_are_short, unacknowledged_bytes
from simulator.core.timing import clock

_SWEEP_INTERVAL = 0.1
# More than TLS's closing message, and less than any request.
_SHORTEST_REQUEST = 64
# This share of the requests may open a spare connection instead of waiting out `CLOSE_WINDOW`.
_SPARE_SHARE = 0.02
# Connecting over TLS and getting an answer takes about this many turns of the event loop.
_LOOP_TURNS_TO_CONNECT = 10
# Until the first answer, nothing tells a slow server from one whose threads the unused connections hold.
_PATIENCE_WITH_UNUSED = 1.0
_KEEP_ALIVE = re.compile(rb"\r\nkeep-alive:([^\r]*)", re.IGNORECASE)


class PooledConnection(ResponseHandler):
    """One connection. Like any empty queue it is false, so compare it with None."""

    server: "_Server | None" = None
    descriptor = -1
    served = 0
    idle_since = 0.0
    is_idle = False
    is_opened_ahead = False
    # When the request that has no byte of an answer yet was given this connection.
    waiting_since: float | None = None
    attempt: Attempt | None = None

    def is_reusable(self) -> bool:
        return self.is_connected() and not self.should_close and not is_readable(self.descriptor)

    def data_received(self, data: bytes) -> None:
        if self.waiting_since is not None and self.server:
            self.server.answered(self, self.waiting_since, data)
            self.waiting_since = None
        super().data_received(data)

    def eof_received(self) -> None:
        # A server's close confirms all that it had received. A reset confirms nothing, and never gets here.
        if (
            (self.served or self.is_opened_ahead)
            and self.waiting_since is not None
            and unacknowledged_bytes(self.descriptor) > _SHORTEST_REQUEST
        ):
            self.is_idle, self.waiting_since = bool(self.served), None
            self.set_exception(NeverReceived())
        self._note_close()
        super().eof_received()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._note_close()
        self.descriptor = -1
        super().connection_lost(exc)

    def close(self) -> None:
        self.is_idle, self.waiting_since = False, None
        super().close()

    def _note_close(self) -> None:
        if self.server and self.is_idle:
            self.server.pool.closed(self, clock.now())
        elif self.server and self.served and self.waiting_since is not None:
            self.server.pool.dropped(self.waiting_since - self.idle_since, self.served)
        self.is_idle, self.waiting_since = False, None


def _is_open(protocol: ResponseHandler | None) -> bool:
    return isinstance(protocol, PooledConnection) and protocol.is_reusable()


class _Server:
    """The connections to one address."""

    def __init__(self, idle_limit: float | None) -> None:
        self.pool: Pool[PooledConnection] = Pool(idle_limit)
        self.ahead = OpenedAhead(lambda connection: _is_open(connection.protocol))
        self.requests = self.spares = 0
        # Requests on new connections that have no answer yet, oldest first, with when they began.
        self.unanswered: dict[Attempt | None, float] = {}
        self._longest_wait = 0.0

    def answered(self, pooled: PooledConnection, since: float, data: bytes) -> None:
        if pooled.served or not self._longest_wait:
            self._longest_wait = max(self._longest_wait, clock.now() - since)
        if pooled.served:
            self.pool.answered(since - pooled.idle_since, pooled.served)
        else:
            self.unanswered.pop(pooled.attempt, None)
            if header := _KEEP_ALIVE.search(data.partition(b"\r\n\r\n")[0]):
                self.pool.announced = announced_idle_limit({"Keep-Alive": header[1].decode("latin-1")})

    def sweep(self, now: float, lag: float) -> None:
        pool = self.pool
        pool.lag = max(lag, pool.lag * 0.8)
        pool.observe(now)
        while pool.idle and now - pool.idle[0].idle_since > LONGEST_IDLE:
            pool.idle.pop(0).close()
        # A server with a thread for each connection cannot serve a new one while idle ones hold them all.
        patience = 2 * self._longest_wait + _SWEEP_INTERVAL + _LOOP_TURNS_TO_CONNECT * pool.lag
        if now - next(iter(self.unanswered.values()), now) > max(patience, _PATIENCE_WITH_UNUSED):
            self.ahead.give_up()
        self.ahead.sweep(now)
        while pool.idle and self.unanswered:
            attempt, began = next(iter(self.unanswered.items()))
            if now - began < patience:
                break
            del self.unanswered[attempt]
            pool.idle.pop(0).close()


class PooledConnector(aiohttp.TCPConnector):
    """Replaces aiohttp's pool, whose only rule is one fixed idle time."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(limit=0, ssl=tls or True)
        self._factory = partial(cast("type[ResponseHandler]", PooledConnection), loop=self._loop)
        self._idle_limit: float | None = None
        self._servers: dict[ConnectionKey, _Server] = {}
        self._sweeper: asyncio.TimerHandle | None = None

    def configure(self, *, per_request: bool, idle_limit: float | None) -> None:
        self._force_close, self._idle_limit = per_request, idle_limit

    async def open_ahead(self, url: URL, count: int) -> None:
        request = aiohttp.ClientRequest("GET", url, loop=self._loop)
        server = self._servers.setdefault(request.connection_key, _Server(self._idle_limit))

        async def connect() -> Connection:
            attempt = Attempt()
            attempt.needs_new = True
            current_attempt.set(attempt)
            connection = await self.connect(request, [], aiohttp.ClientTimeout())
            server.unanswered.pop(attempt, None)
            if isinstance(pooled := connection.protocol, PooledConnection):
                pooled.waiting_since, pooled.is_opened_ahead = None, True
            return connection

        await asyncio.create_task(server.ahead.open(connect, count))
        self._sweep_soon(clock.now())

    def take_idle(self, key: ConnectionKey, attempt: Attempt) -> PooledConnection | None:
        """For a request that is written without aiohttp."""
        server, now = self._servers[key], clock.now()
        if (pooled := server.pool.take(now)) is not None:
            server.requests += 1
            pooled.is_idle, pooled.waiting_since, attempt.reused = False, now, True
            self._acquired.add(pooled)
        return pooled

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        attempt, key, began = current_attempt.get(), req.connection_key, clock.now()
        server = self._servers.get(key) or self._servers.setdefault(key, _Server(self._idle_limit))
        server.requests += 1
        attempt.server_key = key
        try:
            connection = await super().connect(req, *args, **kwargs)
        except BaseException:
            server.unanswered.pop(attempt, None)
            raise
        pooled, transport = connection.protocol, connection.transport
        if isinstance(pooled, PooledConnection) and transport:
            pooled.waiting_since = now = clock.now()
            if not pooled.server and (socket := transport.get_extra_info("socket")):
                pooled.server, pooled.attempt, pooled.descriptor = server, attempt, socket.fileno()
                attempt.ports_are_short = ports_are_short(socket)
                took = now - began - attempt.waited
                server.pool.round_trip = min(server.pool.round_trip or took, took)
            attempt.connected(transport)
        else:
            server.unanswered.pop(attempt, None)
        return connection

    async def _get(self, key: ConnectionKey, traces: Any) -> Connection | None:
        attempt, server, now = current_attempt.get(), self._servers[key], clock.now()
        pooled = None
        if not attempt.needs_new:
            pooled = server.pool.take(now)
            if pooled is None and server.pool.may_still_close(now):
                if server.spares + 1 <= _SPARE_SHARE * server.requests:
                    server.spares += 1
                else:
                    pooled = await self._after_close_window(server.pool, now)
                    attempt.waited = clock.now() - now
        if pooled is None:
            server.unanswered[attempt] = now
            if attempt.needs_new or (unused := server.ahead.take(now)) is None:
                return None
            cast(PooledConnection, unused.protocol).attempt, attempt.reused = attempt, True
            # A person would have waited for the handshake, so it still counts as connecting.
            attempt.waited -= server.ahead.seconds_to_connect
            return unused
        pooled.is_idle, attempt.reused = False, True
        self._acquired.add(pooled)
        return Connection(self, key, pooled, self._loop)

    async def _after_close_window(self, pool: Pool[PooledConnection], now: float) -> PooledConnection | None:
        pooled = pool.idle.pop()
        try:
            await asyncio.sleep(pooled.idle_since + CLOSE_WINDOW - now)
        except BaseException:
            pooled.close()
            raise
        if pooled.is_reusable():
            pool.stayed_open(pooled)
            return pooled
        if pooled.is_idle:
            pool.closed(pooled, clock.now())
        pooled.close()
        return None

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        if not (isinstance(protocol, PooledConnection) and (server := protocol.server)):
            return super()._release(key, protocol, should_close=True)
        if protocol.attempt:
            server.unanswered.pop(protocol.attempt, None)
            protocol.attempt = None
        should_close = should_close or not server.pool.may_reuse_after(protocol.served + 1)
        if should_close or self._force_close or self._closed or protocol.should_close:
            return super()._release(key, protocol, should_close=True)
        self._release_acquired(key, protocol)
        protocol.is_idle = True
        server.pool.put(protocol, now := clock.now())
        self._sweep_soon(now)
        return None

    def _sweep_soon(self, now: float) -> None:
        if not self._sweeper:
            self._sweeper = self._loop.call_later(_SWEEP_INTERVAL, self._sweep, now + _SWEEP_INTERVAL)

    def _sweep(self, due: float) -> None:
        now, self._sweeper = clock.now(), None
        for server in self._servers.values():
            server.sweep(now, max(now - due, 0.0))
        if any(server.pool.idle or server.ahead for server in self._servers.values()):
            self._sweep_soon(now)

    def _close(self, *, abort_ssl: bool = False) -> Any:
        if self._sweeper:
            self._sweeper.cancel()
        for server in self._servers.values():
            server.ahead.close()
            self._acquired.update(server.pool.idle)
        return super()._close(abort_ssl=abort_ssl)
