"""The documents of a Dify knowledge base. Its key can also delete them, so every request is a GET."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

import aiohttp
import msgspec

from simulator.core.language import about, english, english_plural
from simulator.core.timing.pacing import Pacer
from simulator.errors import BotError, InputError, RunError, did_you_mean
from simulator.scenario.files.prose import Document, OnNotice, refuse_past_limit
from simulator.scenario.model import TargetSettings
from simulator.scenario.values import plain
from simulator.targets.wire.client import BotClient, describe, error_body_text

_PAGE, _TIMEOUT = 100, 60.0
_REQUESTS_A_SECOND = 10.0
# Dify Cloud counts the requests of the last minute, refused ones too. Its smallest plan allows 10.
_LIMIT_WINDOW, _LIMITED_A_SECOND, _MOST_WAITS = 61.0, 9 / 60, 3
_LIMITED = re.compile("rate limit", re.IGNORECASE)

Item = TypeVar("Item")


class _Page(msgspec.Struct, Generic[Item]):
    data: list[Item]
    has_more: bool = False


class _Named(msgspec.Struct):
    id: str
    name: str
    enabled: bool = True
    archived: bool = False
    indexing_status: str = "completed"


class _Segment(msgspec.Struct):
    content: str
    answer: str | None = None
    enabled: bool = True


class KnowledgeBase:
    """`settings` has the URL and the key, resolved."""

    def __init__(self, settings: TargetSettings, on_notice: OnNotice) -> None:
        self._client, self._on_notice = BotClient(settings), on_notice
        self._pacer = Pacer(_REQUESTS_A_SECOND)
        self._url = self._client.url.with_user(None).with_query(None).human_repr()

    async def read(self, name: str, on_progress: Callable[[int, int], None]) -> list[Document]:
        """Only what a search can find. `name` can also be its id."""
        try:
            path = f"datasets/{await self._id_of(name)}/documents"
            listed = [document async for document in self._items(path, _Named)]
            live = [d for d in listed if d.enabled and not d.archived and d.indexing_status == "completed"]
            documents, size = [], 0
            for done, document in enumerate(reversed(live)):
                on_progress(done, len(live))
                segments = self._items(f"{path}/{document.id}/segments", _Segment)
                parts = [f"{s.content}\n{s.answer or ''}".strip() async for s in segments if s.enabled]
                documents.append(Document(document.name, "\n\n".join(parts)))
                refuse_past_limit(size := size + len(documents[-1].text))
        finally:
            await self._client.close()
        if len(live) < len(listed):
            self._on_notice(
                english_plural(
                    "{n:,} document is left out, as it is disabled, archived or not indexed.",
                    "{n:,} documents are left out, as they are disabled, archived or not indexed.",
                    len(listed) - len(live),
                )
            )
        if not any(document.text for document in documents):
            empty = english("`{name}` has no text that a search can find. Choose another.", name=name)
            raise InputError(about("--knowledge", empty))
        return [document for document in documents if document.text]

    async def _id_of(self, name: str) -> str:
        bases = [base async for base in self._items("datasets", _Named)]
        exact = [base for base in bases if name in (base.id, base.name)]
        found = exact or [base for base in bases if plain(base.name).casefold() == plain(name).casefold()]
        if len(found) == 1:
            return found[0].id
        if found:
            ids = ", ".join(base.id for base in found)
            problem = english("several are called `{name}`. Give the id of one: {ids}.", name=name, ids=ids)
        else:
            names = [base.name for base in bases]
            problem = english(
                "this key opens no knowledge base called `{name}`.{near} It opens: {names}.",
                name=name,
                near=did_you_mean(name, names),
                names=", ".join(names[:20]) or "-",
            )
        raise InputError(about("--knowledge", problem))

    async def _items(self, path: str, kind: type[Item]) -> AsyncIterator[Item]:
        number, before = 1, b""
        # A gateway that drops the query would give the first page for ever.
        while (body := await self._get(path, number)) != before:
            try:
                page = msgspec.json.decode(body, type=_Page[kind])  # type: ignore[valid-type]
            except msgspec.DecodeError:
                break
            for item in page.data:
                yield item
            if not (page.has_more and page.data):
                return
            number, before = number + 1, body
        raise self._not_dify(200, body)

    async def _get(self, path: str, page: int) -> bytes:
        url = self._client.endpoint(path).update_query(page=page, limit=_PAGE)
        for waits_left in reversed(range(_MOST_WAITS + 1)):
            await self._pacer.wait()
            try:
                status, body, _ = await self._client.ask("GET", url, None, _TIMEOUT)
            except (aiohttp.ClientError, OSError, BotError) as error:
                why, fix = describe(error), self._client.advice(error, None)
                problem = english(
                    "cannot reach {shown_url} ({why}). {fix}", shown_url=self._url, why=why, fix=fix
                )
                raise RunError(about("--url", problem)) from None
            if status == 200:
                return body
            if not (status == 429 or (status == 403 and _LIMITED.search(error_body_text(body)))):
                raise self._refusal(status, body)
            if waits_left:
                self._on_notice(english("Dify's rate limit is reached. Reading goes on slowly in a minute."))
                self._pacer = Pacer(_LIMITED_A_SECOND)
                await asyncio.sleep(_LIMIT_WINDOW)
        raise RunError(english("Dify stays at its rate limit for knowledge requests. Try again later."))

    def _refusal(self, status: int, body: bytes) -> RunError:
        if status == 401:
            fix = english(
                "Dify refused the knowledge key. It starts with dataset-, and is under Knowledge > Service "
                "API. An app's key does not work."
            )
        elif status == 403:
            fix = english("Dify does not allow this. Switch on API Access in the knowledge base.")
        else:
            return self._not_dify(status, body)
        return RunError(fix + f" (HTTP {status}: {error_body_text(body)})")

    def _not_dify(self, status: int, body: bytes) -> RunError:
        problem = english(
            "{url} does not answer like {api}. Give the API's base URL, which usually ends in /v1.",
            url=self._url,
            api="Dify",
        )
        if status >= 500:
            problem = english("{url} is not ready. Read the server's log.", url=self._url)
        return RunError(about("--url", problem + f" (HTTP {status}: {error_body_text(body)})"))
