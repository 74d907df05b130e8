"""Any JSON, NDJSON or SSE endpoint (`http`), described by a body template and JMESPath."""

import asyncio
import json
from functools import partial
from typing import Any
from urllib.parse import quote

import aiohttp
import jmespath
from yarl import URL

from simulator.core.language import english
from simulator.core.net.connections import Response
from simulator.core.text.json_bodies import error_text
from simulator.errors import BotError
from simulator.protocols import Person, Reply
from simulator.scenario.model import TargetSettings
from simulator.scenario.template import fill_structure, fill_text, placeholders
from simulator.targets.base import WebTarget, as_messages, encode_json
from simulator.targets.wire.client import Reader
from simulator.targets.wire.frames import decode, excerpt, field_of, text_of
from simulator.targets.wire.plain_text import UNNAMED_EVENTS, PlainText

_PRINTABLE_ASCII = "".join(map(chr, range(0x20, 0x7F)))
_in_url = partial(quote, safe="", errors="replace")
_in_header = partial(quote, safe=_PRINTABLE_ASCII, errors="replace")


class HttpTarget(WebTarget):
    def __init__(self, settings: TargetSettings, *rest: Any) -> None:
        super().__init__(settings, *rest)
        paths = {name: getattr(settings, name) for name in ("answer", "session_id", "done", "error")}
        self._paths = {name: jmespath.compile(path) for name, path in paths.items() if path}
        self.filled_headers = {
            name: value for name, value in settings.headers.items() if any(placeholders(value))
        }
        self.url_is_filled = any(placeholders(settings.url))

    def open(self, person: Person, user: str) -> "_Session":
        return _Session(self, person.values | {"user": user, "session_id": None})

    def find(self, name: str, document: Any) -> Any:
        """What the JMESPath under the scenario key `name` finds; None if it is unset or finds nothing."""
        try:
            return self._paths[name].search(document) if name in self._paths else None
        except (jmespath.exceptions.JMESPathError, TypeError):
            return None

    async def preflight(self) -> None:
        """Only connects: any request to an unknown API might be taken as a message."""
        url, tls = (URL(self.client.proxy), None) if self.client.proxy else (self.client.url, self.client.tls)
        try:
            async with asyncio.timeout(self.preflight_timeout):
                _, writer = await asyncio.open_connection(url.raw_host, url.port, ssl=tls)
        except OSError as error:
            raise self.unreachable(error) from None
        writer.transport.abort()


class _Session:
    def __init__(self, target: HttpTarget, values: dict[str, Any]) -> None:
        self.target, self.values = target, values
        # `unsafe` only means that a host given by its IP address may set cookies.
        self.cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        self._history: list[tuple[str, str]] = []

    async def send(self, message: str, reply: Reply) -> None:
        target, settings = self.target, self.target.settings
        history = [*as_messages(self._history), {"role": "user", "content": message}]
        values = self.values | {"message": message, "history": history}
        url = (
            URL(fill_text(settings.url or "", values, _in_url)) if target.url_is_filled else target.client.url
        )
        headers = {
            name: fill_text(value, values, _in_header) for name, value in target.filled_headers.items()
        }
        if cookies := self.cookies.filter_cookies(url):
            fixed = [value for name, value in settings.headers.items() if name.lower() == "cookie"]
            given = [fill_text(value, values, _in_header) for value in fixed]
            headers["Cookie"] = "; ".join([*given, *(f"{c.key}={c.coded_value}" for c in cookies.values())])
        body = (
            None
            if settings.body is None
            else encode_json(fill_structure(settings.body, values, keep_types=True))
        )
        await target.client.send(url, body, _HttpReader(reply, self), settings.method, headers)
        self._history.append((message, reply.text))


class _HttpReader(Reader):
    def __init__(self, reply: Reply, session: _Session) -> None:
        super().__init__(reply)
        self._session, self._find = session, session.target.find
        self._matched = False
        self._plain = PlainText()
        self._unmatched_events = 0
        self._answer_is_whole_event = session.target.settings.answer == "@"
        self._last_data, self._last_at = b"", 0.0

    def read_headers(self, response: Response) -> None:
        self._session.cookies.update_cookies_from_headers(
            response.headers.getall("Set-Cookie", ()), response.url
        )

    def read_frames(self, frames: list[bytes], at: float) -> None:
        for frame in frames:
            data, event = field_of(frame), field_of(frame, b"event")
            if event == b"error":
                raise BotError(english("An error event: {data}", data=excerpt(data)))
            closing = data == b"[DONE]" or event in (b"done", b"end")
            if event != b"ping" and (not closing or data.startswith(b"{")):
                closing = self._read_event(frame, data, event, at) or closing
            if closing:
                self._plain.add_to(self.reply)
                self.over = True
                self.reply.complete(at)

    def _read_event(self, frame: bytes, data: bytes, event: bytes, at: float) -> bool:
        """True if it closes the stream."""
        if data:
            self._last_data, self._last_at = data, at
        if not self._matched and self._plain.takes(data):
            self._plain.keep(text_of(frame), event, at)
            return False
        if not data:
            return False
        document = decode(data, object)
        # `@` would take the JSON beside a plain answer, such as its usage, for the answer.
        beside = isinstance(document, dict) and (self._plain.count or event not in UNNAMED_EVENTS)
        self._read(document, at, with_answer=not (beside and self._answer_is_whole_event))
        closing = bool(self._find("done", document))
        if self._matched:
            self._plain.clear()
        elif not closing and event in UNNAMED_EVENTS:
            self._unmatched_events += 1
        return closing

    def read_body(self, body: bytes) -> None:
        self._last_data = body
        self._read(decode(body, object), None)
        self.over = True

    def _read(self, document: Any, at: float | None, *, with_answer: bool = True) -> None:
        if error := self._find("error", document):
            raise BotError(error_text(error))
        if (session_id := self._find("session_id", document)) not in (None, ""):
            # Some bots issue a new id with each reply, so the latest is the one to send.
            self._session.values["session_id"] = session_id
            self.reply.remote_id = str(session_id)
        if with_answer and (answer := self._find("answer", document)) is not None:
            self._matched = True
            parts = answer if isinstance(answer, list) else [answer]
            texts = (
                part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts
            )
            self.reply.add("\n".join(texts), at)

    def conclude(self) -> None:
        self._plain.add_to(self.reply)
        if not self._session.target.settings.done:
            # With no closing event to wait for, a clean close completes the reply as of its last event.
            self.over = True
            self.reply.complete(self._last_at)
        super().conclude()
        # A word such as "connected" before JSON events is no answer.
        if not (self._matched or self._plain.count > self._unmatched_events):
            raise BotError(
                english("`answer` finds nothing in: {last_data}", last_data=excerpt(self._last_data)),
                "invalid_response",
            )
