"""The model that plays personas, writes them and judges: its limits, retries and bills."""

import asyncio
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

import msgspec
import openai

from simulator.core import clock
from simulator.core.budget import Budget
from simulator.core.network import proxy_for, raise_if_local, retry_after, tls_context
from simulator.core.pacing import Pacer
from simulator.core.reasoning import without_reasoning
from simulator.core.records import Spend
from simulator.core.redaction import Redactor
from simulator.errors import ModelError, RunError
from simulator.scenario.model import LlmSettings

_MOST_TRIES = {"rate limit": 8, "fault": 4, "timeout": 2}
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0
_BYTES_PER_TOKEN = 3
_EXPECTED_COMPLETION_TOKENS = 50
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit[ _]balance", re.IGNORECASE)
_NO_MODEL = re.compile(r"model_not_found|DeploymentNotFound|(invalid|unknown) model", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)

ChatMessage = dict[str, str]


class Completion(NamedTuple):
    text: str
    truncated: bool


class RequestRefused(ModelError):
    """HTTP 400 or 422: the same request will fail again, though one with other parameters may not."""


class _TryAgain(Exception):
    def __init__(self, kind: str, detail: str, wait: float | None = None, *, reached: bool = True) -> None:
        super().__init__(detail)
        self.kind, self.wait, self.reached = kind, wait, reached


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Body(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class ChatModel:
    """Use it as an async context manager. `settings` has its variables resolved."""

    def __init__(self, settings: LlmSettings, budget: Budget, redactor: Redactor, key: str = "llm") -> None:
        self.settings = settings
        self._budget, self._redactor, self._key = budget, redactor, key
        self._slots: AbstractAsyncContextManager[object] = (
            asyncio.Semaphore(settings.concurrency) if settings.concurrency else nullcontext()
        )
        self._calls = Pacer(settings.rate_limit) if settings.rate_limit else None
        self._tokens = Pacer(settings.tokens_per_minute / 60) if settings.tokens_per_minute else None
        self._quiet_until = 0.0
        self._has_answered = False
        self._fatal: str | None = None
        base_url, _, query = (settings.url or "").partition("?")
        self._client = openai.AsyncOpenAI(
            base_url=base_url or None,
            default_query=dict(parse_qsl(query)),
            api_key=settings.api_key or "no-key-needed",
            default_headers=settings.headers,
            # Ours instead: the package's retries ignore the rate limits, and go on through an empty quota.
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAioHttpClient(
                verify=tls_context(settings.ca_file),
                proxy=proxy_for(settings.url or "https://api.openai.com"),
                trust_env=False,
                follow_redirects=False,
            ),
        )
        # The first use imports half a second of modules; that must not stall a running load.
        self._create = self._client.chat.completions.with_raw_response.create

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def complete(
        self, messages: Sequence[ChatMessage], on_spend: Callable[[Spend], None] | None = None, **params: Any
    ) -> Completion:
        """One answer, after retries. The scenario's `params` win over those given here.

        Raises ModelError if this call failed, and RunError (or BudgetSpent) if no later one can work.
        """
        failures: Counter[str] = Counter()
        while True:
            try:
                async with self._slots:
                    return await self._call(messages, params | self.settings.params, on_spend)
            except _TryAgain as failure:
                failures[failure.kind] += 1
                if failures[failure.kind] >= _MOST_TRIES[failure.kind]:
                    detail = self._redactor.detail(str(failure))
                    if not (failure.reached or self._has_answered):
                        raise self._end(f"cannot be reached ({detail}). Check `{self._key}.url`.") from None
                    raise ModelError(f"The model failed {failures.total()} times: {detail}") from None
                backoff = min(_FIRST_BACKOFF * 2 ** (failures.total() - 1), _LONGEST_BACKOFF)
                if failure.wait:
                    self._quiet_until = max(self._quiet_until, clock.now() + failure.wait)
                await asyncio.sleep(failure.wait or backoff * random.uniform(0.75, 1.25))

    async def _call(
        self,
        messages: Sequence[ChatMessage],
        params: dict[str, Any],
        on_spend: Callable[[Spend], None] | None,
    ) -> Completion:
        prompt_estimate = sum(_estimate(message["content"]) for message in messages)
        reserved = prompt_estimate + _EXPECTED_COMPLETION_TOKENS
        await self._wait_for_limits(reserved)
        used = 0
        try:
            content = await self._post(messages, params)
            try:
                body = msgspec.json.decode(content, type=_Body)
            except ValueError:
                body = _Body()
            if not body.choices:
                raise self._from_empty(content.decode(errors="replace"))
            self._has_answered = True
            text = body.choices[0].message.content or ""
            spend = self._bill(body.usage or _Usage(), prompt_estimate, text)
            used = spend.tokens
        finally:
            if self._tokens:
                self._tokens.charge(used - reserved)
        self._budget.model += spend
        if on_spend:
            on_spend(spend)
        return Completion(self._redactor.text(text), body.choices[0].finish_reason == "length")

    async def _wait_for_limits(self, tokens: int) -> None:
        self._refuse_if_over()
        await clock.sleep_until(self._quiet_until)
        if self._tokens:
            await self._tokens.wait(tokens)
        if self._calls:
            await self._calls.wait()
        self._refuse_if_over()

    def _refuse_if_over(self) -> None:
        if self._fatal or self._budget.exhausted():
            # Those in the queue need not wait for their turn to be refused.
            for pacer in filter(None, (self._calls, self._tokens)):
                pacer.lift()
        if self._fatal:
            raise RunError(self._fatal)
        self._budget.check()

    async def _post(self, messages: Any, params: dict[str, Any]) -> bytes:
        try:
            async with asyncio.timeout(self.settings.timeout):
                # The package sends `extra_body` without walking its types, which halves the CPU.
                response = await self._create(
                    model=self.settings.model, messages=[], extra_body={"messages": messages, **params}
                )
        except TimeoutError:
            detail = f"no answer in {self.settings.timeout:g} s (`{self._key}.timeout`)"
            raise _TryAgain("timeout", detail) from None
        except openai.APIStatusError as error:
            raise self._from_status(error) from None
        except openai.APIConnectionError as error:
            raise_if_local(error)
            raise _TryAgain("fault", str(error.__cause__ or error), reached=False) from None
        return response.content

    def _from_status(self, error: openai.APIStatusError) -> Exception:
        status, body = error.status_code, error.response.text
        said = error.body.get("message") if isinstance(error.body, dict) else None
        detail = self._redactor.detail(f"HTTP {status}: {said or body}")
        if status == 402 or _NO_QUOTA.search(body):
            return self._end(f"is out of quota ({detail}). Add credit with the provider.")
        # Some providers answer 403 to a single moderated message.
        if status == 401 or (status == 403 and not self._has_answered):
            return self._end(f"refused the key ({detail}). Check `{self._key}.api_key`.")
        if status in (404, 405) or status < 400 or (status < 500 and _NO_MODEL.search(body)):
            return self._end(f"was not found ({detail}). Check `{self._key}.model` and `{self._key}.url`.")
        if status != 429 and _OVERFLOW.search(body):
            return ModelError(
                f"Context overflow: the conversation no longer fits the model's context window ({detail})."
            )
        if status in (408, 409, 429) or status >= 500:
            kind = "rate limit" if status == 429 else "fault"
            return _TryAgain(kind, detail, retry_after(error.response.headers))
        return RequestRefused(f"The model refused the request: {detail}")

    def _from_empty(self, body: str) -> Exception:
        """Gateways pass on a provider's error inside HTTP 200."""
        detail = self._redactor.detail(f"HTTP 200 with no completion: {body}")
        if _NO_QUOTA.search(body):
            return self._end(f"is out of quota ({detail}). Add credit with the provider.")
        return _TryAgain("fault", detail)

    def _end(self, what: str) -> RunError:
        self._fatal = f"The model `{self.settings.model}` {what}"
        return RunError(self._fatal)

    def _bill(self, usage: _Usage, prompt_estimate: int, text: str) -> Spend:
        """Without reported usage the size of the text stands in, so that a budget still ends the run."""
        prompt = usage.prompt_tokens or prompt_estimate
        completion = (usage.completion_tokens or 0) if usage.prompt_tokens else _estimate(text)
        usd = self.settings.price.cost(prompt, completion) if self.settings.price else 0.0
        return Spend(prompt + completion, usd, calls=1, unreported_calls=int(not usage.prompt_tokens))


__all__ = ["ChatMessage", "ChatModel", "RequestRefused", "without_reasoning"]


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN + 4
