"""What the practice bot does on every protocol: admit a request, pick its fault, and pace the reply."""

import asyncio
import random
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress

from simulator.practice.settings import BotSettings
from simulator.practice.survey import Survey, SurveyState

# Up to two English words, or six characters of Japanese.
CHUNK = re.compile(r"(?:\s*[!-~]+){1,2}|.{1,6}", re.DOTALL)
LONGEST_HANG = 1200.0  # seconds; Dify's own cap on a run
MODEL_ERROR = "The model is unavailable (a practice fault)."
# These happen after the first chunk, so that a client has to discard a partial reply.
MID_REPLY_FAULTS = ("bot_error", "connection_error", "invalid_response")


class Generation:
    """One reply as a model would produce it. Its clock starts at `begin`, once it has a slot."""

    def __init__(
        self, text: str, prompt_characters: int, latency: float, chunk_delay: float, fault: str | None
    ) -> None:
        self.fault = fault
        self.text = ""  # what has been produced so far
        self.stopped = asyncio.Event()
        self.prompt_tokens = 40 + prompt_characters // 3
        self._chunks = [] if fault in ("empty_reply", "timeout") else CHUNK.findall(text)
        if fault in MID_REPLY_FAULTS:
            del self._chunks[1:]
        self._latency = latency
        self._chunk_delay = chunk_delay
        self._began = 0.0

    def begin(self) -> None:
        self._began = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began

    @property
    def completion_tokens(self) -> int:
        return (len(self.text) + 2) // 3

    async def spend(self, share_of_latency: float) -> None:
        """Wait for the early part of the latency, for a step that comes before the model."""
        await self._wait_until(self._latency * share_of_latency)

    async def chunks(self) -> AsyncIterator[str]:
        await self._wait_until(LONGEST_HANG if self.fault == "timeout" else self._latency)
        for index, chunk in enumerate(self._chunks):
            await self._wait_until(self._latency + index * self._chunk_delay)
            if self.stopped.is_set():
                return
            self.text += chunk
            yield chunk

    async def complete(self) -> None:
        async for _ in self.chunks():
            pass

    async def _wait_until(self, elapsed: float) -> None:
        # Timers may fire a little early, and the latency is promised as a minimum.
        while (remaining := elapsed - self.elapsed) > 0 and not self.stopped.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(max(remaining, 0.001)):
                    await self.stopped.wait()


class PracticeBot:
    def __init__(self, settings: BotSettings) -> None:
        self.settings = settings
        self.survey = Survey(settings)
        self._random = random.Random(settings.seed)
        self._active = 0
        self._slots: AbstractAsyncContextManager[None] = (
            asyncio.Semaphore(settings.slots) if settings.slots else nullcontext()
        )

    def draw_fault(self, *, has_conversation: bool = False) -> str | None:
        """What goes wrong with the next request. A full bot also gives `rate_limited`."""
        if 0 < self.settings.max_active <= self._active:
            return "rate_limited"
        if self._random.random() >= self.settings.fault_rate:
            return None
        possible = [name for name in self.settings.faults if has_conversation or name != "conversation_lost"]
        return self._random.choice(possible) if possible else None

    def answer(
        self, state: SurveyState, message: str, fault: str | None, nickname: str = ""
    ) -> tuple[Generation, SurveyState]:
        text, next_state = self.survey.reply(state, message, nickname)
        latency = self.settings.latency * self._random.lognormvariate(0, self.settings.jitter)
        prompt_characters = state.characters + len(message)
        return Generation(text, prompt_characters, latency, self.settings.chunk_delay, fault), next_state

    @asynccontextmanager
    async def slot(self, generation: Generation) -> AsyncIterator[None]:
        """Queue for a slot. The request counts as active while it waits."""
        self._active += 1
        try:
            async with self._slots:
                generation.begin()
                yield
        finally:
            self._active -= 1
