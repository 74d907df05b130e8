"""Carries the openai package's requests over the same kind of connections as the bot's."""

import ssl
from collections.abc import AsyncIterator

import aiohttp
import httpx2

from simulator.core.connections import Connections

_UNSENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        self._tls, self._proxy = tls, proxy
        # Made on first use, since it needs a running event loop.
        self._connections: Connections | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._connections is None:
            self._connections = Connections(self._tls, proxy=self._proxy, auto_decompress=False)
        body = await request.aread()
        try:
            response = await self._connections.request(
                request.method, str(request.url), headers=request.headers, data=body or None
            )
        except (aiohttp.ClientError, OSError) as error:
            raise _translated(error) from error
        return httpx2.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if self._connections:
            await self._connections.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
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
    return kind(str(error) or type(error).__name__)
