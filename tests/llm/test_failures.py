"""Temporary or permanent, in virtual time."""

import asyncio
import random

import pytest

from simulator.core.timing import clock
from simulator.errors import ModelError, RunError
from simulator.llm.failures import Failure, Retries
from tests.support.virtual import run_virtually


def outcomes(fails, calls=20, apart=1.0):
    """Calls `apart` seconds apart. `fails(seconds, call)` gives the failure; the call is None for a test."""

    async def scenario():
        retries, start = Retries("m", "llm", str), clock.now()

        async def request(call):
            sent_at = clock.now()
            await asyncio.sleep(0.1)
            if failure := fails(sent_at - start, call):
                raise Failure(*failure)
            retries.note_answer(sent_at)
            return "ok"

        async def one(call):
            await asyncio.sleep(call * apart)
            try:
                return await retries.run(lambda: request(call), lambda: request(None), has_fallback=False)
            except (ModelError, RunError) as error:
                return "stopped" if isinstance(error, RunError) else "lost"

        return await asyncio.gather(*map(one, range(calls))), clock.now() - start

    random.seed(0)
    return run_virtually(scenario())


QUOTA = ("limit", "insufficient_quota", 429)


@pytest.mark.parametrize(
    ("failure", "begins", "ends"),
    [
        (QUOTA, 0, 60),
        (QUOTA, 5, 65),
        (("limit", "in flight", 402, 2.0), 0, 40),
        (("limit", "wait", 429, 120.0), 5, 125),
        (("refused", "no", 403), 5, 7),
        (("refused", "no", 401), 5, 5.05),
        (("fault", "down", 503), 5, 28),
        (("unreachable", "down"), 5, 28),
    ],
)
def test_what_passes_loses_nothing(failure, begins, ends):
    assert outcomes(lambda now, _: begins <= now < ends and failure)[0] == ["ok"] * 20


@pytest.mark.parametrize(
    ("failure", "within"),
    [
        (QUOTA, 80),
        (("limit", "by the day", 429, 40.0), 90),
        (("limit", "tomorrow", 429, 300.0), 1),
        (("refused", "dead key", 403), 6),
        (("refused", "bad", 400), 6),
        (("refused", "maximum context length", 400), 8),
        (("fault", "down", 500), 50),
    ],
)
@pytest.mark.parametrize("begins", [0, 3])
def test_what_keeps_happening_stops_the_run(failure, within, begins):
    found, seconds = outcomes(lambda now, _: now >= begins and failure, calls=begins + 3)
    assert found[:begins] == ["ok"] * begins and found[-1] == "stopped"
    assert seconds < begins + 2 + within


@pytest.mark.parametrize(
    "failure",
    [("refused", "flagged", 403), ("refused", "context length", 400), ("fault", "boom", 500), QUOTA],
)
@pytest.mark.parametrize("apart", [0, 1])
def test_requests_that_always_fail_are_lost_alone_even_if_they_come_first(failure, apart):
    found, _ = outcomes(lambda _, call: call in range(10) and failure, apart=apart)
    assert found == ["lost"] * 10 + ["ok"] * 10


def test_a_long_queue_behind_a_quota_by_the_minute_is_served():
    used = []

    def ten_a_minute(now, _):
        if used.count(now // 60) == 10:
            return QUOTA
        return used.append(now // 60)

    assert outcomes(ten_a_minute, calls=60, apart=0)[0] == ["ok"] * 60
