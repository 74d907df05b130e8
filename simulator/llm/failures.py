"""Whether a failure of the model is one request's, a passing one, or the end of the run.

The status only chooses how long to try. What decides is whether a sound request fails too.
"""

import asyncio
import random
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from simulator.core.language import english, english_template
from simulator.core.net.retry_hints import LONGEST_WAIT
from simulator.core.timing import clock
from simulator.errors import ModelError, RunError
from simulator.llm.retired import is_retired

Answer = TypeVar("Answer")
Kind = Literal["limit", "fault", "unreachable", "timeout", "refused", "declined"]

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 8.0
_MOST_TRIES = {"fault": 4, "unreachable": 4, "timeout": 2, "refused": 1, "declined": 3}
# Tests of a model that has answered before. With their backoff, a refusal may last 4 s and an outage 30 s.
_MOST_TESTS = {"limit": 1, "fault": 8, "unreachable": 8, "timeout": 1, "refused": 4}
_MOST_RECOVERIES = 3
# Long conversations overflow in the ordinary way, so only so many in a row are worth a test.
_OVERFLOWS_TO_TEST = 3
# A quota by the minute has been renewed by then. Its error can be the same as that of an empty account.
_QUOTA_WINDOW = 65.0
_LONGEST_LIMITED = 1800.0
# A router answers 404 or 405 when none of its providers takes a schema.
_NO_SCHEMA = (400, 404, 405, 422)

NO_QUOTA = re.compile(r"quota|billing|credit|balance", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model_?(not_found|decommissioned|deprecated)|DeploymentNotFound|(invalid|unknown) model", re.IGNORECASE
)
_RETIRED = re.compile(r"deprecated|decommissioned|retired|no longer|shut down|end.of.life", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)
_ENDINGS = {
    "unreachable": english_template("The model `{model}` cannot be reached ({detail}). Check `{key}.url`."),
    "timeout": english_template(
        "The model `{model}` does not answer ({detail}). Raise it, or set `{key}.concurrency`."
    ),
    "quota": english_template(
        "The model `{model}` is out of quota ({detail}). Add credit with the provider."
    ),
    "limit": english_template(
        "The model `{model}` stays at its rate limit ({detail}). Wait, or set `{key}.rate_limit`."
    ),
    "model": english_template(
        "The model `{model}` was not found ({detail}). Check `{key}.model` and `{key}.url`."
    ),
    "retired": english_template(
        "The model `{model}` is retired ({detail}). Put a current one of the provider in `{key}.model`."
    ),
    "key": english_template(
        "The model `{model}` refused the key ({detail}). Check `{key}.api_key`. Without it, "
        "OPENAI_API_KEY is sent only to OpenAI and to OPENAI_BASE_URL."
    ),
    "refused": english_template(
        "The model `{model}` refuses every request ({detail}). Check `{key}.params` and the model."
    ),
    "fault": english_template(
        "The model `{model}` fails every request ({detail}). Check the provider, and `{key}.url`."
    ),
}


class RequestRefused(ModelError):
    """The same request will fail again, though one with other parameters may not."""


class Failure(Exception):
    """One try failed. `wait` is the time that the server asked for."""

    # What a proxy or a certificate has to do with it, after a space.
    advice = ""

    def __init__(
        self,
        kind: Kind,
        detail: str,
        status: int | None = None,
        wait: float | None = None,
        *,
        billed: bool = False,
    ) -> None:
        super().__init__(detail)
        self.kind, self.status, self.wait = kind, status, wait
        # The model may have worked on it, and has not said for how many tokens.
        self.billed = billed
        self.is_overflow = kind != "limit" and bool(_OVERFLOW.search(detail))

    @property
    def cause(self) -> str:
        """Its kind, or `quota`, `model` or `key`. The wording chooses only the advice, never the retries."""
        said, status = str(self), self.status or 0
        if self.kind in ("unreachable", "timeout"):
            return self.kind
        if status == 402 or (status != 401 and NO_QUOTA.search(said)):
            return "quota"
        if self.kind == "limit":
            return self.kind
        if status in (404, 405, 410) or 300 <= status < 400 or _NO_MODEL.search(said):
            return "model"
        if status in (401, 403) or _BAD_KEY.search(said):
            return "key"
        return "refused" if self.kind == "refused" else "fault"

    def cause_with(self, model: str) -> str:
        """`cause`, or `retired`. OpenAI says of a retired model only that it does not exist."""
        said = str(self)
        is_about_it = self.cause == "model" and (model in said or _NO_MODEL.search(said))
        return "retired" if is_about_it and (_RETIRED.search(said) or is_retired(model)) else self.cause


class Retries:
    """One for each model, since all its calls are evidence. `key` is where it stands in the scenario."""

    def __init__(self, model: str, key: str, mask: Callable[[str], str]) -> None:
        self._model, self._key, self._mask = model, key, mask
        # Why no call can work any more.
        self.fatal: str | None = None
        self.quiet_until = 0.0
        # When the latest request that was answered had been sent.
        self._worked_at: float | None = None
        # Until when the model is taken to have been down: from a failed test to the next one.
        self._was_down_at = 0.0
        self._overflows_in_a_row = 0
        self._testing = asyncio.Lock()

    def note_answer(self, sent_at: float) -> None:
        self._worked_at = max(self._worked_at or sent_at, sent_at)
        self._overflows_in_a_row = 0

    async def run(
        self,
        call: Callable[[], Awaitable[Answer]],
        test: Callable[[], Awaitable[object]],
        *,
        has_fallback: bool,
    ) -> Answer:
        """`test` sends a sound request. With `has_fallback`, the caller has another request to try."""
        tries: Counter[str] = Counter()
        began, recoveries = clock.now(), 0
        while True:
            try:
                return await call()
            except Failure as error:
                failure = error
            failed_at = clock.now()
            began = began if tries else failed_at
            tries[failure.kind] += 1
            if self._is_worth_repeating(failure, tries[failure.kind], began):
                await self._pause(failure, tries.total())
                continue
            if failure.kind == "declined" or (has_fallback and failure.status in _NO_SCHEMA):
                raise self._lost(failure, tries.total())
            self._overflows_in_a_row += failure.is_overflow
            if not failure.is_overflow or self._overflows_in_a_row >= _OVERFLOWS_TO_TEST:
                await self._stop_if_down(failure, failed_at, test)
            # These may say nothing about the request, so one of them alone may be a gateway's slip.
            passing = failure.kind == "limit" or failure.status in (401, 402, 403, 404)
            recoveries += 1
            if recoveries > (_MOST_RECOVERIES if self._was_down_at >= failed_at else int(passing)):
                raise self._lost(failure, tries.total())

    def _is_worth_repeating(self, failure: Failure, tries: int, began: float) -> bool:
        if failure.kind != "limit":
            return tries < _MOST_TRIES[failure.kind] and not failure.is_overflow
        now, unanswered_since = clock.now(), max(began, self._worked_at or began)
        if now - began > _LONGEST_LIMITED or (failure.wait or 0) >= LONGEST_WAIT:
            return False
        return now - unanswered_since < _QUOTA_WINDOW

    async def _pause(self, failure: Failure, tries: int) -> None:
        if failure.wait:
            self.quiet_until = max(self.quiet_until, clock.now() + failure.wait)
        # A short hint that keeps proving wrong gives way to the backoff.
        backoff = 0.0 if failure.wait and tries <= 8 else _backoff(tries)
        await asyncio.sleep(max(failure.wait or 0.0, backoff))

    async def _stop_if_down(
        self, failure: Failure, failed_at: float, test: Callable[[], Awaitable[object]]
    ) -> None:
        """Other failed calls wait here for the result, so a short outage loses no conversation."""
        async with self._testing:
            if self.fatal:
                raise RunError(self.fatal)
            never_worked = self._worked_at is None
            if never_worked and (failure.kind in ("unreachable", "limit") or _is_misaddressed(failure)):
                raise self._end(failure)
            for number in range(
                2 if never_worked and failure.kind != "timeout" else _MOST_TESTS[failure.kind]
            ):
                if number:
                    await asyncio.sleep(_backoff(number))
                    self._was_down_at = clock.now()
                if (self._worked_at or 0.0) > failed_at:
                    return
                try:
                    await test()
                    return
                except Failure as result:
                    if result.kind == "declined" or (result.kind == "limit" and failure.kind != "limit"):
                        return
                    last = result
            # A test that fails in another way says nothing about a refusal.
            if (self._worked_at or 0.0) <= failed_at and (
                failure.kind != "refused" or last.kind == "refused"
            ):
                raise self._end(last)

    def _lost(self, failure: Failure, tries: int) -> ModelError:
        detail = self._mask(str(failure))
        if failure.is_overflow:
            return ModelError(
                english(
                    "Context overflow: the conversation no longer fits the model's context window "
                    "({detail}).",
                    detail=detail,
                )
            )
        if failure.kind == "refused":
            return RequestRefused(english("The model refused the request: {detail}", detail=detail))
        return ModelError(english("The model failed {tries} times: {detail}", tries=tries, detail=detail))

    def _end(self, failure: Failure) -> RunError:
        text = _ENDINGS[failure.cause_with(self._model)]
        said = text.format(model=self._model, detail=self._mask(str(failure)), key=self._key)
        self.fatal = said + failure.advice
        return RunError(self.fatal)


def _is_misaddressed(failure: Failure) -> bool:
    status = failure.status or 0
    return failure.kind == "refused" and (status in (401, 404, 405, 410) or 300 <= status < 400)


def _backoff(tries: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(tries - 1, 20), _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
