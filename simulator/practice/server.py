"""Serving the practice bot on loopback, in the current event loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from simulator.practice.bot import PracticeBot
from simulator.practice.dify_api import DifyApi
from simulator.practice.expense.api import ExpenseApi
from simulator.practice.knowledge.api import KnowledgeApi
from simulator.practice.openai_api import OpenAiApi
from simulator.practice.photo import PhotoApi
from simulator.practice.settings import BotSettings
from simulator.practice.stand_in import StandInModel
from simulator.practice.support.api import SupportApi

HOST = "127.0.0.1"
BACKLOG = 4096  # a load test opens its connections all at once
LARGEST_REQUEST = 32 * 1024 * 1024
_APIS: dict[str, list[type[DifyApi | OpenAiApi]]] = {
    "survey": [DifyApi, OpenAiApi],
    "support": [SupportApi],
    "knowledge": [KnowledgeApi],
    "expense": [ExpenseApi],
    "photo": [PhotoApi],
}


@asynccontextmanager
async def serving(settings: BotSettings, port: int = 0) -> AsyncIterator[str]:
    """Yield the base URL, which ends in /v1. Port 0 picks a free one; a taken port raises OSError."""
    bot = PracticeBot(settings)
    app = web.Application(client_max_size=LARGEST_REQUEST)
    for api in _APIS[settings.app]:
        app.add_routes(api(bot).routes())
    app.add_routes(StandInModel(settings.lang).routes())
    # Cancelling a handler when its client leaves is what frees the slot of a hung reply.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port, backlog=BACKLOG).start()
        yield f"http://{HOST}:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()
