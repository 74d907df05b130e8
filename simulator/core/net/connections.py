"""Sends HTTP requests, for the bot and for the model. It has no redirects, cookies or deadline."""

import ssl
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from multidict import CIMultiDictProxy
from yarl import URL

from simulator.core.net import aiohttp_internals
from simulator.core.net.attempt import Attempt, NeverReceived, current_attempt

if TYPE_CHECKING:
    from simulator.core.net.connector import PooledConnector
    from simulator.core.net.repeating import RepeatedRequest

# A larger body may not fit the socket's buffer, and aiohttp knows how to wait for room.
_LONGEST_REPEATED_BODY = 2**16
# Short enough for nearly every server, since aiohttp's own pool cannot learn a server's limit.
_PLAIN_IDLE = 0.1


class Response(Protocol):
    status: int
    content: aiohttp.StreamReader

    @property
    def url(self) -> URL: ...

    @property
    def headers(self) -> CIMultiDictProxy[str]: ...

    @property
    def raw_headers(self) -> tuple[tuple[bytes, bytes], ...]: ...

    def release(self) -> object: ...


class _PlainConnector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> Any:
        connection = await super().connect(*args, **kwargs)
        if connection.transport:
            current_attempt.get().connected(connection.transport)
        return connection


class _Body(aiohttp.BytesPayload):
    def __init__(self, body: bytes, attempt: Attempt) -> None:
        super().__init__(body)
        self._attempt = attempt

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self._attempt.writing()
        await super().write_with_length(writer, content_length)


class Connections:
    def __init__(
        self,
        tls: ssl.SSLContext | None,
        proxy: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._pooling: PooledConnector | None = None
        if aiohttp_internals.internals_are_known():
            from simulator.core.net import connector, repeating

            self._pooling = connector.PooledConnector(tls)
            self._make_repeated = partial(repeating.RepeatedRequest, self._pooling)
        self._session = aiohttp.ClientSession(
            # No limit: a request that waited for a pooled connection would look like a slow server.
            connector=self._pooling
            or _PlainConnector(limit=0, ssl=tls or True, keepalive_timeout=_PLAIN_IDLE),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            proxy=proxy,
            headers=headers,
        )
        # aiohttp would resend a GET or PUT on its own.
        self._session._retry_connection = False
        self._has_proxy = proxy is not None
        # The method, URL and headers of the last request that had a body of bytes, and how to repeat it.
        self._last: tuple[str, URL | str, Mapping[str, str] | None] | None = None
        self._repeated: RepeatedRequest | None = None

    def configure(self, *, per_request: bool, idle_limit: float | None = None) -> None:
        self._last = self._repeated = None
        if self._pooling:
            self._pooling.configure(per_request=per_request, idle_limit=idle_limit)
        elif per_request:
            self._session.headers["Connection"] = "close"

    async def open_ahead(self, url: URL, count: int) -> None:
        if self._pooling and not self._has_proxy:
            await self._pooling.open_ahead(url, count)

    async def request(
        self,
        method: str,
        url: URL | str,
        body: bytes | aiohttp.Payload | None = None,
        headers: Mapping[str, str] | None = None,
        attempt: Attempt | None = None,
    ) -> Response:
        """The caller releases the response. A request is resent only if it provably never arrived."""
        attempt = attempt or Attempt()
        try:
            if self._repeated and self._is_like_last(method, url, body, headers):
                assert isinstance(body, bytes)
                if response := await self._repeated.send(body, attempt):
                    return response
            return await self._send(method, url, body, headers, attempt)
        except aiohttp.ClientConnectionError as error:
            if not (attempt.reused and _never_arrived(error)):
                raise
            attempt.needs_new, attempt.waited = True, 0.0
        return await self._send(method, url, body, headers, attempt)

    async def close(self) -> None:
        await self._session.close()

    async def _send(
        self,
        method: str,
        url: URL | str,
        body: bytes | aiohttp.Payload | None,
        headers: Mapping[str, str] | None,
        attempt: Attempt,
    ) -> Response:
        current = current_attempt.set(attempt)
        try:
            data = _Body(body, attempt) if isinstance(body, bytes) else body
            response = await self._session.request(
                method, url, allow_redirects=False, data=data, headers=headers
            )
        finally:
            current_attempt.reset(current)
        if not (self._pooling and isinstance(body, bytes)) or self._has_proxy:
            return response
        if self._last != (method, url, headers):
            self._last, self._repeated = (method, url, headers), None
        elif not self._repeated and "Transfer-Encoding" not in response.request_info.headers:
            self._repeated = self._make_repeated(attempt, response.request_info)
        return response

    def _is_like_last(
        self, method: str, url: URL | str, body: object, headers: Mapping[str, str] | None
    ) -> bool:
        return (
            type(body) is bytes
            and len(body) <= _LONGEST_REPEATED_BODY
            and self._last == (method, url, headers)
        )


def _never_arrived(error: Exception) -> bool:
    # aiohttp raises this in place of a write, so the request is not whole.
    unwritten = "Cannot write to closing transport" in f"{error} {error.__cause__}"
    return unwritten or isinstance(error, NeverReceived)
