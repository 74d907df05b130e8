"""The conversation variables of a chatflow, asked for once a conversation has ended."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec

from simulator.core.records import Tag
from simulator.errors import BotError
from simulator.targets.dify.details import as_json
from simulator.targets.wire.client import BotClient
from simulator.targets.wire.frames import decode

# Few at once, so that these requests never fill the server's own slots. Under overload they are given up.
_AT_ONCE, _DEADLINE = 2, 10.0
_LARGEST_PAGE = 100


class _Variable(msgspec.Struct):
    name: str
    value: Any = None


class _Page(msgspec.Struct):
    data: list[_Variable]


class Variables:
    def __init__(self, client: BotClient) -> None:
        self._client = client
        self._turn = asyncio.Semaphore(_AT_ONCE)
        # False once the app turns out to have none, or the server is too old to tell them.
        self.may_exist = True

    async def read(self, conversation_id: str, user: str) -> list[Tag]:
        path = f"conversations/{quote(conversation_id, safe='', errors='replace')}/variables"
        url = self._client.endpoint(path).update_query(user=user, limit=_LARGEST_PAGE)
        with suppress(aiohttp.ClientError, OSError, BotError):
            async with asyncio.timeout(_DEADLINE), self._turn:
                if not self.may_exist:
                    return []
                status, body, _ = await self._client.ask("GET", url, None, _DEADLINE)
            if status == 200 and (found := decode(body, _Page).data):
                return [Tag(name="variables", value=as_json({item.name: item.value for item in found}))]
            # Dify makes every declared variable with the first message, so one empty answer holds for all.
            if status in (200, 403, 405) or (status == 404 and b"Conversation" not in body):
                self.may_exist = False
        return []
