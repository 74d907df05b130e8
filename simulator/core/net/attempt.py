"""One request's way to a connection, shared by the session and its connector."""

import asyncio
from contextvars import ContextVar

import aiohttp


class NeverReceived(aiohttp.ServerDisconnectedError):
    """The server had closed the connection before the request reached it."""


class Attempt:
    """Subclass it to learn when the request has its connection, and when it leaves."""

    needs_new = False
    reused = False
    # Seconds that it waited to see whether the server would close the connection. Negative for the time
    # that its connection took to open before the run.
    waited = 0.0
    ports_are_short = False
    # aiohttp's key for the server, where connections are pooled.
    server_key: object = None

    def connected(self, transport: asyncio.Transport) -> None:
        pass

    def writing(self) -> None:
        """Called for a body of bytes."""


current_attempt: ContextVar[Attempt] = ContextVar("attempt")
