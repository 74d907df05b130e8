"""Writes a request again, with another body, straight to an idle connection.

Building a request is over a third of a turn's CPU, and each turn's is the same but for its body. So aiohttp
builds the first, and opens every connection, and its parser reads every response.
"""

from typing import cast

import aiohttp
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

from simulator.core.net.attempt import Attempt
from simulator.core.net.connector import PooledConnection, PooledConnector


class RepeatedRequest:
    def __init__(self, connector: PooledConnector, first: Attempt, sent: aiohttp.RequestInfo) -> None:
        self._connector, self._key = connector, cast(ConnectionKey, first.server_key)
        self._sent = sent
        # aiohttp has checked these lines, and sent them.
        lines = [
            f"{name}: {value}\r\n" for name, value in sent.headers.items() if name.lower() != "content-length"
        ]
        self._head = f"{sent.method} {sent.url.raw_path_qs} HTTP/1.1\r\n{''.join(lines)}".encode()

    async def send(self, body: bytes, attempt: Attempt) -> "RepeatedResponse | None":
        """None, with nothing sent, if no connection is idle."""
        pooled = self._connector.take_idle(self._key, attempt)
        if pooled is None or pooled.transport is None:
            return None
        try:
            pooled.set_response_params(read_until_eof=True)
            attempt.connected(pooled.transport)
            pooled.transport.write(b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))
            message, content = await pooled.read()
            while message.code < 200 and message.code != 101:
                message, content = await pooled.read()
        except BaseException as error:
            self.release(pooled, should_close=True)
            if isinstance(error, HttpProcessingError):
                raise aiohttp.ClientResponseError(self._sent, (), message=error.message) from error
            raise
        return RepeatedResponse(self, pooled, self._sent.url, message, content)

    def release(self, pooled: PooledConnection, *, should_close: bool = False) -> None:
        self._connector._release(self._key, pooled, should_close=should_close)


class RepeatedResponse:
    __slots__ = ("_pooled", "_request", "content", "headers", "raw_headers", "status", "url")

    def __init__(
        self,
        request: RepeatedRequest,
        pooled: PooledConnection,
        url: URL,
        message: RawResponseMessage,
        content: aiohttp.StreamReader,
    ) -> None:
        self._request = request
        self._pooled: PooledConnection | None = pooled
        self.url, self.status, self.content = url, message.code, content
        self.headers, self.raw_headers = message.headers, message.raw_headers
        content.on_eof(self.release)

    def release(self) -> None:
        pooled, self._pooled = self._pooled, None
        if pooled is not None:
            self._request.release(pooled)
