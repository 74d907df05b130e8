"""Carries the openai package's requests over the same kind of connections as the bot's."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from http.cookiejar import CookieJar
from typing import NamedTuple

import aiohttp
import httpx2
from yarl import URL

from simulator.core.language import english
from simulator.core.net.attempt import Attempt
from simulator.core.net.connections import Connections, Response
from simulator.core.net.proxies import proxy_for
from simulator.core.net.tls import tls_context

# aiohttp writes these itself, as it is the one that counts and unpacks bodies.
_OWN_HEADERS = (b"content-length", b"accept-encoding")
_UNSENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Call(Attempt):
    """One call to the model, with its redirects. Until it has a connection, it cannot be billed."""

    has_connected = False

    def connected(self, transport: asyncio.Transport) -> None:
        self.has_connected = True


# The openai package stands between the caller and the transport, and passes nothing else on.
current_call: ContextVar[Call | None] = ContextVar("call", default=None)


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, ca_file: str | None) -> None:
        self._ca_file = ca_file
        # By scheme, as a redirect may lead from HTTP to HTTPS.
        self._connections: dict[str, Connections] = {}
        # The URL and headers of the last request that succeeded, and whether the one before had them too.
        self._last: tuple[URL, dict[str, str]] | None = None
        self._is_steady = False
        # Where the first request went. Any other URL came from a redirect, which may not last.
        self._url: URL | None = None
        # The package's client keeps its cookies here.
        self.cookies = CookieJar()

    def _connections_to(self, url: URL) -> Connections:
        """Made on first use, since they need a running event loop."""
        if url.scheme not in self._connections:
            tls = tls_context(self._ca_file) if url.scheme == "https" else None
            self._connections[url.scheme] = Connections(tls, proxy_for(str(url)))
        return self._connections[url.scheme]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {
            name.decode(): value.decode()
            for name, value in request.headers.raw
            if name.lower() not in _OWN_HEADERS
        }
        url, body = URL(str(request.url), encoded=True), await request.aread()
        self._url = self._url or url
        try:
            response = await self._connections_to(url).request(
                request.method, url, body or None, headers, current_call.get()
            )
        except (aiohttp.ClientError, OSError) as error:
            raise _translated(error) from error
        if response.status == 200 and url == self._url:
            self._is_steady, self._last = self._last == (url, headers), (url, headers)
        if "Set-Cookie" in response.headers:
            self._is_steady = False
        unpacked = [pair for pair in response.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=unpacked, stream=_Body(response))

    async def repeat(self, body: bytes) -> Answer | None:
        """Posts another body as the package posted the last two, at under half the CPU.

        None leaves the call to the package: its requests differ, or this one was redirected.
        """
        if not (self._is_steady and self._last):
            return None
        url, headers = self._last
        try:
            response = await self._connections_to(url).request("POST", url, body, headers, current_call.get())
            try:
                answer = Answer(response.status, response.headers, await response.content.read())
            finally:
                response.release()
        except (aiohttp.ClientError, OSError) as error:
            raise _translated(error) from error
        if "Set-Cookie" in answer.headers:
            self._keep_cookies(response)
        if 300 <= answer.status < 400:
            self._is_steady = False
            return None
        return answer

    def _keep_cookies(self, response: Response) -> None:
        """Only the package writes the Cookie header, so it must send the next requests."""
        request = httpx2.Request("POST", str(response.url))
        headers = httpx2.Headers(response.raw_headers)
        httpx2.Cookies(self.cookies).extract_cookies(httpx2.Response(200, headers=headers, request=request))
        self._is_steady, self._last = False, None

    async def aclose(self) -> None:
        for connections in self._connections.values():
            await connections.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while data := await self._response.content.readany():
                yield data
        except (aiohttp.ClientError, OSError) as error:
            raise _translated(error) from error

    async def aclose(self) -> None:
        self._response.release()


def _translated(error: Exception) -> httpx2.TransportError:
    kind = httpx2.ConnectError if isinstance(error, _UNSENT) else httpx2.ReadError
    if isinstance(error, aiohttp.ClientHttpProxyError):
        # Its own text has the proxy's password.
        return kind(english("The proxy answered HTTP {status}.", status=error.status))
    return kind(str(error) or type(error).__name__)
