"""One HTTP exchange with a bot: its deadline, its stream, and whose fault a failure is."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from simulator.core.language import english
from simulator.core.net.attempt import Attempt
from simulator.core.net.connections import Connections, Response
from simulator.core.net.proxies import own_proxy, proxy_advice, proxy_for, refusal_of_proxy
from simulator.core.net.retry_hints import retry_after, should_retry
from simulator.core.net.settings import (
    PORT_SHORTAGE,
    announced_idle_limit,
    proxy_in,
    raise_if_local,
)
from simulator.core.net.tls import certificate_advice, tls_context
from simulator.core.text.json_bodies import error_text
from simulator.core.timing import clock
from simulator.core.timing.eventloop import cancel_at_next_wait
from simulator.errors import BotError
from simulator.protocols.reply import MAX_BYTES, Reply, too_large
from simulator.scenario.model import TargetSettings
from simulator.targets.facts import TargetFacts
from simulator.targets.wire.background import HeldStreams
from simulator.targets.wire.bodies import read_body_or_stream_start
from simulator.targets.wire.frames import FrameSplitter, decode, excerpt
from simulator.targets.wire.streams import StreamReader, stream_reader_class
from simulator.version import __version__

# Dify 0.15 can follow a failed workflow with the reply that the person got instead.
_WAIT_AFTER_FAILURE = 0.5


class Reader(ABC):
    """Turns one response into a Reply, and raises BotError where the bot failed inside HTTP 200."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        # A closing event has come, so a later cut or silence no longer decides the outcome.
        self.over = False

    def read_headers(self, response: Response) -> None:  # noqa: B027
        pass

    @abstractmethod
    def read_frames(self, frames: list[bytes], at: float) -> None: ...

    @abstractmethod
    def read_body(self, body: bytes) -> None: ...

    def conclude(self) -> None:
        """Judges the response as a whole, once it has ended."""
        if not self.over:
            raise BotError(english("The stream ended with no closing event."), "invalid_response")


class _Request(Attempt):
    """Hands a stream's bytes to its reader the moment that they arrive."""

    failure: Exception | None = None
    stream: StreamReader
    _closing_seen = False

    def __init__(
        self, reader: Reader, deadline: asyncio.Timeout, held: HeldStreams, stream_class: type[StreamReader]
    ) -> None:
        self.reader, self.deadline, self._held, self._stream_class = reader, deadline, held, stream_class
        self.splitter = FrameSplitter()

    def connected(self, transport: asyncio.Transport) -> None:
        reply = self.reader.reply
        self.stream = self._stream_class(transport, self.feed)
        reply.started_at += self.waited
        if self.ports_are_short:
            reply.add_tag(PORT_SHORTAGE, "true")
        reply.connected_at = reply.sent_at = clock.now()

    def writing(self) -> None:
        """The reply's clock starts as the request leaves, so that no wait of ours is the bot's."""
        self.reader.reply.sent_at = clock.now()

    def feed(self, data: bytes, at: float | None = None) -> bool:
        at, reader = at or clock.now(), self.reader
        try:
            reader.read_frames(self.splitter.feed(data), at)
        except Exception as error:
            # This may run in the event loop's own callback, where nobody would catch it.
            self.failure = self.failure or error
        # If the end is here too, a busy loop could meet the short deadline first, and drop a good connection.
        if reader.over and not (self._closing_seen or self.deadline.expired() or self.stream.has_ended):
            self._closing_seen = True
            soon = asyncio.get_running_loop().time() + self._wait_for_end()
            self.deadline.reschedule(min(self.deadline.when() or soon, soon))
        return not self.failure

    def _wait_for_end(self) -> float:
        try:
            self.reader.conclude()
        except BotError:
            return _WAIT_AFTER_FAILURE
        return self._held.wait


class _ProxyRefused(aiohttp.ClientError):
    def __init__(self, status: int) -> None:
        self.status = status


class BotClient:
    def __init__(self, settings: TargetSettings) -> None:
        """`settings` has its variables resolved."""
        self.url = URL(settings.url or "")
        self.tls = tls_context(settings.ca_file) if self.url.scheme == "https" else None
        self.proxy = proxy_for(settings.url or "")
        # What side requests, such as the preflight's, have shown of the server and the path to it.
        self.proxy_seen = self.proxy and own_proxy(self.proxy)
        self.server = ""
        self.idle_limit: float | None = None
        self._timeout, self._ca_file = settings.timeout, settings.ca_file
        headers = CIMultiDict({"User-Agent": f"doppelsim/{__version__}", "Content-Type": "application/json"})
        if settings.api_key:
            headers["Authorization"] = f"Bearer {settings.api_key.removeprefix('Bearer ')}"
        headers.update(settings.headers)
        self._connections = Connections(self.tls, self.proxy, headers)
        self._stream_class = stream_reader_class()
        self._mode = settings.connections
        self.use(TargetFacts())
        self._held = HeldStreams()
        self._in_flight = self._most_in_flight = 0

    def use(self, facts: TargetFacts) -> None:
        per_request = self._mode == "per_request" or (self._mode == "auto" and facts.bare_gunicorn)
        self._opens_ahead = bool(self.tls) and self._mode == "auto" and not per_request
        self._connections.configure(per_request=per_request, idle_limit=facts.idle_limit)

    async def open_ahead(self, count: int) -> None:
        if self._opens_ahead:
            await self._connections.open_ahead(self.url, count)

    async def close(self) -> None:
        await self._held.close()
        await self._connections.close()

    def endpoint(self, path: str) -> URL:
        return self.url.with_path(f"{self.url.path.rstrip('/')}/{path}").with_query(self.url.query)

    async def send(
        self,
        url: URL,
        body: bytes | aiohttp.Payload | None,
        reader: Reader,
        method: str = "POST",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        request = _Request(reader, asyncio.timeout(self._timeout), self._held, self._stream_class)
        response = None
        self._in_flight += 1
        self._most_in_flight = max(self._most_in_flight, self._in_flight)
        try:
            async with request.deadline:
                response = await self._connections.request(method, url, body, headers, request)
                await _read_response(response, request)
        except (aiohttp.ClientError, OSError, BotError) as error:
            if response and reader.over and request.deadline.expired() and not request.failure:
                rest = partial(_read_stream, response, request)
                reader.reply.rest = self._held.read_on(rest, response, self._most_in_flight)
                response = None
            else:
                request.failure = request.failure or error
        except asyncio.CancelledError:
            if not reader.over:
                raise
            cancel_at_next_wait()
        finally:
            self._in_flight -= 1
            if response:
                response.release()
            elif reader.reply.connected_at is None:
                reader.reply.never_connected = True
            if not reader.reply.rest:
                # The two refer to each other, and would wait for the garbage collector.
                vars(request).pop("stream", None)
        if request.failure and not reader.over:
            raise self._classify(request.failure, reader.reply, request.deadline.expired()) from None
        reader.conclude()

    async def ask(
        self, method: str, url: URL, body: bytes | aiohttp.Payload | None, timeout: float
    ) -> tuple[int, bytes, str]:
        """A side request that is not timed: the status, the body and any redirect's destination."""
        headers = {"Content-Type": body.content_type} if isinstance(body, aiohttp.Payload) else None
        async with asyncio.timeout(timeout):
            response = await self._connections.request(method, url, body, headers)
            try:
                self.proxy_seen = self.proxy_seen or proxy_in(response.headers)
                self.server = response.headers.get("Server", "").lower()
                self.idle_limit = announced_idle_limit(response.headers)
                answer = await _read_whole(response.content)
            finally:
                response.release()
        if refusal_of_proxy(str(url), response.status, answer):
            raise _ProxyRefused(response.status)
        return response.status, answer, response.headers.get("Location", "")

    def advice(self, error: Exception, key: str | None) -> str:
        """What to do about a side request that failed. `key` is the section that takes a `ca_file`."""
        return certificate_advice(error, key, self._ca_file) or (
            english("Check the address, and that the bot is running.") + proxy_advice(str(self.url), error)
        )

    def _classify(self, error: Exception, reply: Reply, expired: bool) -> Exception:
        if not isinstance(error, aiohttp.ClientError | OSError):
            return error
        raise_if_local(error)
        unsent = reply.connected_at is None
        if expired:
            said = (
                english("No connection in {timeout:g} s.", timeout=self._timeout)
                if unsent
                else english("The reply began, but had not ended after {timeout:g} s.", timeout=self._timeout)
                if reply.text
                else english("No whole reply in {timeout:g} s.", timeout=self._timeout)
            )
            return BotError(said, "timeout", untaken=unsent)
        if isinstance(error, aiohttp.ClientResponseError) and not unsent:
            return BotError(describe(error), "invalid_response")
        if isinstance(error, aiohttp.ClientPayloadError):
            return BotError(english("The connection was cut in the middle of the reply."), "connection_error")
        return BotError(describe(error), "connection_error", untaken=unsent)


def describe(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError | _ProxyRefused):
        return english("The proxy answered HTTP {status}.", status=error.status)
    if isinstance(error, aiohttp.ClientResponseError):
        return english("Not valid HTTP: {message}", message=error.message)
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return english("The server closed the connection without answering.")
    return re.sub(r" ssl:(<[^>]*>|\w+)", "", str(error)) or type(error).__name__


def error_body_text(body: bytes) -> str:
    """An error body in words, whether it is JSON or a proxy's HTML page."""
    try:
        return error_text(decode(body, object))
    except BotError:
        title = re.search(r"<title>([^<]*)", excerpt(body), re.IGNORECASE)
        return title[1] if title else excerpt(body)


async def _read_response(response: Response, request: _Request) -> None:
    reader, reply = request.reader, request.reader.reply
    reply.http_status = response.status
    reader.read_headers(response)
    if not 200 <= response.status < 300:
        raise await _refusal(response)
    if "text/event-stream" not in response.headers.get("Content-Type", "").lower():
        reply.streamed = False
        body = await read_body_or_stream_start(response)
        if isinstance(body, bytes):
            reply.complete()
            return reader.read_body(body)
        reply.streamed, request.splitter = True, body.splitter
        for data, at in body.pieces:
            request.feed(data, at)
    return await _read_stream(response, request)


async def _read_stream(response: Response, request: _Request) -> None:
    if not request.failure:
        await request.stream.read(response.content)
    if not request.failure and (rest := request.splitter.last()):
        request.reader.read_frames(rest, clock.now())


async def _read_whole(content: aiohttp.StreamReader) -> bytes:
    body = bytearray()
    while data := await content.readany():
        body += data
        if len(body) > MAX_BYTES:
            raise too_large("reply")
    return bytes(body)


async def _refusal(response: Response) -> BotError:
    body = b""
    with suppress(aiohttp.ClientError, BotError):
        body = await _read_whole(response.content)
    said = error_body_text(body)
    detail = f"HTTP {response.status}: {said}"
    status, told = response.status, should_retry(response.headers)
    wait = retry_after(response.headers, excerpt(body))
    if (
        status == 429
        or (status == 402 and wait)
        or (status == 400 and said.startswith("invalid_param: Too many requests"))
    ):
        # These two are a spent quota, or a model's limit that Dify hit after storing the message.
        cause, untaken = "rate_limited", not said.startswith(("rate_limit_error", "insufficient_quota"))
    else:
        cause, untaken = "http_error", False
    return BotError(detail, cause, untaken=untaken if told is None else told, retry_after=wait)
