import asyncio
import socket

import pytest
from aiohttp import web

from simulator.core.masking.redaction import Redactor
from simulator.core.money.budget import Budget
from simulator.core.records import Spend
from simulator.core.timing import clock
from simulator.errors import BudgetSpent, ModelError, RunError
from simulator.llm import client as llm
from simulator.scenario.model import BudgetSettings, LlmSettings
from tests.support.models import FakeModel
from tests.support.servers import completion
from tests.support.virtual import in_virtual_time

HELLO = [{"role": "user", "content": "hello"}]
KEY = "sk-test-0123456789abcdef"


def refusal(status, message="no", code=None, headers=None):
    body = {"error": {"message": message, "code": code}}
    return lambda _: web.json_response(body, status=status, headers=headers)


def timed(times, answer="ok"):
    def note(body):
        times.append(clock.now())
        return answer(body) if callable(answer) else answer

    return note


@in_virtual_time
async def test_a_call_is_billed_and_the_scenarios_params_win():
    server, budget, bills = FakeModel(completion("hi", 1000, 500, "length")), Budget(), []
    settings = {"api_key": KEY, "price": {"input": 1, "output": 4}, "params": {"top_p": 0.5}}
    async with server.connected(budget, **settings) as model:
        assert await model.complete(HELLO, bills.append, top_p=1, seed=3) == ("hi", True)
    assert server.bodies == [{"model": "fake", "messages": HELLO, "top_p": 0.5, "seed": 3}]
    assert server.keys == [f"Bearer {KEY}"]
    assert bills == [budget.model] == [Spend(1500, 0.003, 1, 0)]


@in_virtual_time
async def test_unreported_usage_is_estimated_so_that_a_budget_still_ends():
    server = FakeModel(lambda _: completion("x" * 300, prompt_tokens=None))
    budget = Budget(BudgetSettings(tokens=200))
    async with server.connected(budget) as model:
        await model.complete(HELLO)
        await model.complete(HELLO)
        with pytest.raises(BudgetSpent, match=r"budget\.tokens"):
            await model.complete(HELLO)
    assert (budget.model, len(server.bodies)) == (Spend(218, 0.0, 2, 2), 2)


@in_virtual_time
async def test_retry_after_delays_every_call():
    times = []
    server = FakeModel(timed(times, refusal(429, headers={"Retry-After": "0.3"})), timed(times))
    async with server.connected(concurrency=1) as model:
        await asyncio.gather(model.complete(HELLO), model.complete(HELLO))
    assert len(times) == 3 and round(times[1] - times[0], 6) >= 0.3


@in_virtual_time
async def test_backoff_doubles():
    times = []
    async with FakeModel(*[timed(times, refusal(503))] * 3, timed(times)).connected() as model:
        assert (await model.complete(HELLO)).text == "ok"
    assert all(times[n + 1] - times[n] >= 0.37 * 2**n for n in range(3))


@pytest.mark.parametrize(
    ("answer", "tries", "message"),
    [
        (refusal(500, "boom"), 4, "HTTP 500: boom"),
        (lambda _: web.Response(text="<html>Sign in</html>", content_type="text/html"), 4, "Sign in"),
        (refusal(200, "upstream broke"), 4, "no completion.*upstream broke"),
        (refusal(400, "maximum context length is 8192"), 1, "Context overflow"),
        (refusal(400, "the request exceeds the available context size"), 1, "Context overflow"),
        (refusal(400, "bad field"), 1, "refused the request"),
    ],
)
@in_virtual_time
async def test_failures_of_one_call_leave_the_next_alone(answer, tries, message):
    server = FakeModel(*[answer] * tries, "ok")
    async with server.connected() as model:
        with pytest.raises(ModelError, match=message):
            await model.complete(HELLO)
        # One more request is the test that shows the model to be working.
        assert len(server.bodies) == tries + (message != "Context overflow")
        assert (await model.complete(HELLO)).text == "ok"


@in_virtual_time
async def test_a_silent_model_times_out():
    budget, bills = Budget(), []
    async with FakeModel(lambda _: asyncio.sleep(30)).connected(budget, timeout=0.05) as model:
        with pytest.raises(RunError, match=r"does not answer.*llm\.timeout"):
            await model.complete(HELLO, bills.append)
    # Two tries and a test may have been billed. The run warns of them, and no conversation counts them.
    assert (budget.model.unreported_calls, bills) == (3, [])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (refusal(401), r"llm\.api_key"),
        (refusal(403), r"llm\.api_key"),
        (refusal(404), r"llm\.model"),
        (refusal(400, code="model_not_found"), r"llm\.model"),
        (refusal(429, code="insufficient_quota"), "out of quota"),
        (refusal(200, code="insufficient_quota"), "out of quota"),
        (refusal(402, "Insufficient credits"), "out of quota"),
        (refusal(429, "slow down"), r"llm\.rate_limit"),
        (refusal(400, "temperature is not supported"), r"temperature.*llm\.params"),
        (refusal(503, "boom"), "fails every request.*boom"),
        (refusal(307, headers={"Location": "/elsewhere"}), r"llm\.url"),
    ],
)
@in_virtual_time
async def test_a_permanent_error_stops_everything(answer, message):
    server = FakeModel(answer)
    async with server.connected() as model:
        with pytest.raises(RunError, match=message):
            await model.complete(HELLO)
        server.bodies.clear()
        with pytest.raises(RunError, match=message):
            await model.complete(HELLO)
    assert server.bodies == []


@in_virtual_time
async def test_a_server_that_is_not_there():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        settings = LlmSettings(model="fake", url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        async with llm.ChatModel(settings, Budget(), Redactor(), "judge.llm") as model:
            with pytest.raises(RunError, match=r"cannot be reached.*judge\.llm\.url"):
                await model.complete(HELLO)


@pytest.mark.parametrize(("limit", "calls"), [(3, 12), (None, 150)])
@in_virtual_time
async def test_concurrency_is_reached_and_not_passed(limit, calls):
    full = asyncio.Event()

    async def held(_):
        if server.live == (limit or calls):
            full.set()
        await full.wait()
        return await asyncio.sleep(0.01, "ok")

    server = FakeModel(held)
    async with server.connected(concurrency=limit) as model, asyncio.timeout(20):
        await asyncio.gather(*(model.complete(HELLO) for _ in range(calls)))
    assert server.most_live == (limit or calls)


@pytest.mark.parametrize("limit", [{"rate_limit": "20/s"}, {"tokens_per_minute": 48_000}])
@in_virtual_time
async def test_rate_limits_allow_no_burst(limit):
    """Either limit is a call every 50 ms, at 40 tokens a call."""
    async with FakeModel("ok").connected(**limit) as model:
        start = clock.now()
        await asyncio.gather(*(model.complete(HELLO) for _ in range(7)))
    assert clock.now() - start >= 0.29


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@in_virtual_time
async def test_an_echoed_key_is_masked(status):
    async with FakeModel(
        refusal(status, f"bad key {KEY}"),
    ).connected(api_key=KEY) as model:
        with pytest.raises((ModelError, RunError), match=r"bad key \[redacted\]") as failure:
            await model.complete(HELLO)
    assert KEY not in str(failure.value)
    async with FakeModel(f"my key is {KEY}").connected(api_key=KEY) as model:
        assert (await model.complete(HELLO)).text == "my key is [redacted]"
