"""Puts the web app together, and listens."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from aiohttp import web
from yarl import URL

from simulator.core.language import asked_language, english
from simulator.errors import RunError
from simulator.store.files import cannot_write
from simulator.web import guards, pages, routes
from simulator.web.wording import page_words
from simulator.web.workspace import WORKSPACE, Workspace

LARGEST_REQUEST = 20 * 2**20
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}


@dataclass(repr=False)
class Server:
    origin: str
    access: guards.Access
    workspace: Workspace

    @property
    def url(self) -> str:
        return f"{self.origin}/?token={self.access.token}"

    @property
    def single_use_url(self) -> str:
        return f"{self.origin}/?token={self.access.single_use_token}"


@asynccontextmanager
async def serving(folder: Path, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[Server]:
    """Jobs go on after it ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from None
    access, workspace = guards.Access(host), Workspace(folder)
    app = web.Application(
        middlewares=[pages.language(asked_language()), guards.guard(access), page_words, pages.errors],
        client_max_size=LARGEST_REQUEST,
    )
    app[WORKSPACE] = workspace
    app.on_response_prepare.append(guards.add_headers)
    for module in pkgutil.iter_modules(routes.__path__):
        app.add_routes(import_module(f"{routes.__name__}.{module.name}").routes)
    # An access log would hold the token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise RunError(
                english(
                    "Cannot listen on {address} ({reason}). If the web app is already open, use that one. "
                    "Otherwise choose another --port.",
                    address=f"{host}:{port}",
                    reason=getattr(error, "strerror", None) or error,
                )
            ) from None
        origin = URL.build(scheme="http", host=_EVERY_ADDRESS.get(host, host), port=runner.addresses[0][1])
        yield Server(str(origin), access, workspace)
    finally:
        await runner.cleanup()
