"""A model server that answers as a test tells it to."""

import asyncio
import inspect
import threading
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from simulator.core.masking.redaction import Redactor
from simulator.core.money.budget import Budget
from simulator.llm.client import ChatModel
from simulator.scenario.model import LlmSettings
from tests.support.servers import completion, serve


class FakeModel:
    """Each answer is a text, a response, or a function from the request's body to either.

    The last answer is given again and again.
    """

    def __init__(self, *answers):
        self.answers = list(answers)
        self.bodies, self.keys = [], []
        self.live = self.most_live = 0
        self.url = None

    async def handle(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.keys.append(request.headers.get("Authorization"))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        self.live += 1
        self.most_live = max(self.most_live, self.live)
        try:
            answer = answer(body) if callable(answer) else answer
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.live -= 1
        return completion(answer) if isinstance(answer, str) else answer

    @asynccontextmanager
    async def connected(self, budget=None, **settings):
        async with serve(self.handle) as self.url:
            llm = LlmSettings(model="fake", url=self.url, **settings)
            async with ChatModel(llm, budget or Budget(), Redactor([llm.api_key or ""])) as model:
                yield model

    @contextmanager
    def in_thread(self):
        """For code that runs a loop of its own."""
        loop, stack = asyncio.new_event_loop(), AsyncExitStack()
        self.url = loop.run_until_complete(stack.enter_async_context(serve(self.handle)))
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
