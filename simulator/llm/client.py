"""The model that plays personas, writes them and judges: its limits and its bills."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from simulator.core.masking.redaction import Redactor
from simulator.core.money.budget import Budget, estimated_tokens
from simulator.core.records import Spend
from simulator.core.timing import clock
from simulator.core.timing.pacing import Pacer
from simulator.errors import RunError
from simulator.llm.completions import CompletionReader
from simulator.llm.endpoint import Endpoint
from simulator.llm.failures import Failure, Retries
from simulator.llm.usage import Usage
from simulator.scenario.model import LlmSettings

_EXPECTED_COMPLETION_TOKENS = 50

ChatMessage = dict[str, str]
OnSpend = Callable[[Spend], None]


class Completion(NamedTuple):
    """`text` may still hold reasoning in tags."""

    text: str
    truncated: bool


class _Request(NamedTuple):
    messages: Sequence[ChatMessage]
    params: dict[str, Any]
    prompt_estimate: int


_GREETING = _Request(
    [{"role": "system", "content": "Answer in one word."}, {"role": "user", "content": "Hello."}], {}, 16
)


class ChatModel:
    """Use it as an async context manager. `settings` has its variables resolved."""

    def __init__(self, settings: LlmSettings, budget: Budget, redactor: Redactor, key: str = "llm") -> None:
        self.settings = settings
        self._budget, self.redactor = budget, redactor
        self._slots: AbstractAsyncContextManager[object] = (
            asyncio.Semaphore(settings.concurrency) if settings.concurrency else nullcontext()
        )
        self._calls = Pacer(settings.rate_limit) if settings.rate_limit else None
        self._tokens = Pacer(settings.tokens_per_minute / 60) if settings.tokens_per_minute else None
        self._retries = Retries(settings.model, key, redactor.detail)
        self._endpoint = Endpoint(settings, key)
        # The shortest request that was answered. Sending it again tests whether the model still works.
        self._sound: _Request | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._endpoint.close()

    async def complete(
        self, messages: Sequence[ChatMessage], on_spend: OnSpend | None = None, **params: Any
    ) -> Completion:
        """One whole answer, after retries. The scenario's `params` win over those given here.

        Raises ModelError if this call failed, and RunError (or BudgetSpent) if no later one can work.
        """
        request = _Request(
            messages, params, sum(estimated_tokens(message["content"]) for message in messages)
        )
        return await self._retries.run(
            lambda: self._call(request, on_spend),
            lambda: self._call(self._sound or _GREETING, on_spend),
            has_fallback="response_format" in params,
        )

    async def greet(self) -> Completion:
        """One short call with no retry, to try the settings. Raises Failure."""
        return await self._call(_GREETING, None)

    async def _call(self, request: _Request, on_spend: OnSpend | None) -> Completion:
        async with self._slots:
            reserved = request.prompt_estimate + _EXPECTED_COMPLETION_TOKENS
            await self._wait_for_limits(reserved)
            answer: list[str] = []
            thoughts: list[str] = []
            reader = CompletionReader(
                lambda text, _: answer.append(text), lambda text, _: thoughts.append(text)
            )
            # This stays true if the call is cancelled.
            may_be_billed, sent_at = True, clock.now()
            try:
                await self._endpoint.post(self._fields(request), reader)
            except (Failure, RunError) as failure:
                may_be_billed = isinstance(failure, Failure) and failure.billed
                raise
            finally:
                spend = Spend()
                if reader.has_choice or reader.usage or may_be_billed:
                    spend = self._bill(reader.usage or Usage(), request.prompt_estimate, answer + thoughts)
                    if not (reader.has_choice or reader.usage):
                        spend = replace(spend, calls=0)
                    self._budget.model += spend
                    # A conversation keeps the counts that are known; the run warns of the others.
                    if on_spend and spend.calls:
                        on_spend(spend)
                if self._tokens:
                    self._tokens.charge(spend.tokens - reserved)
        self._retries.note_answer(sent_at)
        if not self._sound or request.prompt_estimate < self._sound.prompt_estimate:
            self._sound = request
        text = "".join(answer).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return Completion(self.redactor.text(text), reader.truncated)

    def _fields(self, request: _Request) -> dict[str, Any]:
        fields = {"model": self.settings.model, "messages": request.messages}
        params = request.params | self.settings.params
        if params.get("stream"):
            fields["stream_options"] = {"include_usage": True}  # type: ignore[assignment]
        # A null in `params` removes a field that a server refuses.
        return {name: value for name, value in (fields | params).items() if value is not None}

    async def _wait_for_limits(self, tokens: int) -> None:
        self._refuse_if_over()
        while (quiet_until := self._retries.quiet_until) > clock.now() + 1e-6:
            await clock.sleep_until(quiet_until)
        if self._tokens:
            await self._tokens.wait(tokens)
        if self._calls:
            await self._calls.wait()
        self._refuse_if_over()

    def _refuse_if_over(self) -> None:
        if self._retries.fatal or self._budget.exhausted():
            # Those in the queue need not wait for their turn to be refused.
            for pacer in filter(None, (self._calls, self._tokens)):
                pacer.lift()
        if self._retries.fatal:
            raise RunError(self._retries.fatal)
        self._budget.check()

    def _bill(self, usage: Usage, prompt_estimate: int, written: list[str]) -> Spend:
        """Without reported usage the size of the text stands in, so that a budget still ends the run."""
        price, split = self.settings.price, usage.billed_split
        if split and split[0]:
            (prompt, completion), known = split, True
        elif usage.total_tokens:
            prompt = min(prompt_estimate, usage.total_tokens)
            completion, known = usage.total_tokens - prompt, price is None
        else:
            prompt, known = usage.prompt_tokens or prompt_estimate, False
            completion = usage.completion_tokens or estimated_tokens("".join(written))
        usd = price.cost(prompt, completion) if price else 0.0
        return Spend(prompt + completion, usd, calls=1, unreported_calls=int(not known))
