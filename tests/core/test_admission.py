"""The real worker under a budget, in virtual time."""

from collections import Counter

import pytest

from simulator.core.events import Subscription
from simulator.core.records import Spend
from simulator.errors import BotError
from simulator.plan.schedule import Shard
from simulator.runner.forecast import forecast_of
from simulator.runner.setup import CustomObjects, prepare
from simulator.runner.worker import WorkerCommand, WorkerTask, run_worker
from simulator.store.folder import Segment
from tests.support.runs import START
from tests.support.simulation import SleepingBot, live_at
from tests.support.turns import Rows
from tests.support.virtual import run_virtually

CLOSED = {"conversations": 300, "concurrency": 300}
LOADS = [
    CLOSED,
    {"duration": 30, "concurrency": 300, "ramp_up": 5},
    {"conversations": 300, "arrival_rate": 200},
    {"stages": [{"duration": 5, "concurrency": 100}, {"duration": 5, "concurrency": 0}]},
]


def billing(tokens=1000, turns=3):
    """`tokens` may be a function of the turn. A token costs $0.00001."""

    def answer(person, turn, reply):
        reply.add("bye" if turn == turns else f"reply {turn}")
        if tokens is not None:
            used = tokens(turn) if callable(tokens) else tokens
            reply.completion_tokens, reply.cost, reply.currency = used, used / 1e5, "USD"

    return SleepingBot(answer=answer)


def held(bot, load, budget, lines=20, earlier=(), lengths=None):
    """The rows, the last checkpoint and the halt."""
    scenario = {"load": load, "budget": budget, "stop": {"phrases": ["bye"]}}
    scenario["personas"] = [{"script": [f"line {number}" for number in range(lines)]}]
    setup = prepare(scenario, custom=CustomObjects(bot if isinstance(bot, dict) else {"default": bot}))
    spent = sum((segment.bot for segment in earlier), Spend())
    forecast = forecast_of(setup, earlier, lengths or {})
    rows, halts = Rows(), []

    def on_update(update):
        halts.append(update.halt)
        return WorkerCommand()

    run_virtually(
        run_worker(WorkerTask(setup, Shard(), {}, "sim", spent, Subscription(), forecast), rows, on_update)
    )
    return rows, rows.checkpoint, halts[-1]


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("budget", [{"tokens": 10_000}, {"usd": 0.1}])
@pytest.mark.parametrize(("turns", "finished"), [(1, 10), (3, 3), (5, 2), (10, 1)])
def test_a_small_budget_is_kept_and_finishes_conversations(load, budget, turns, finished):
    rows, checkpoint, halt = held(billing(turns=turns), load, budget)
    assert checkpoint.bot.tokens <= 11_000
    assert Counter(row.termination for row in rows)["stop_phrase"] >= finished
    assert (halt.status, f"--set budget.{next(iter(budget))}=" in halt.detail) == ("budget", True)
    assert checkpoint.held_seconds > 0


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("tokens", [1000, None])
def test_an_ample_budget_changes_no_start_time(load, tokens):
    free, limited = billing(tokens), billing(tokens)
    held(free, load, {})
    _, checkpoint, halt = held(limited, load, {"tokens": 10_000_000, "usd": 100})
    assert (limited.sent, checkpoint.held_seconds, halt) == (free.sent, 0, None)


def test_most_of_a_budget_that_is_half_enough_goes_to_finished_conversations():
    rows, checkpoint, _ = held(billing(turns=4), CLOSED, {"tokens": 600_000})
    assert checkpoint.bot.tokens <= 601_000
    assert sum(row.termination == "stop_phrase" for row in rows) >= 95


@pytest.mark.parametrize("tokens", [lambda turn: 500 * turn, lambda turn: 1500 * (turn > 1)])
def test_replies_that_cost_more_as_a_conversation_goes_on(tokens):
    rows, checkpoint, _ = held(billing(tokens), CLOSED, {"tokens": 10_000})
    assert checkpoint.bot.tokens <= 20_000
    assert sum(row.termination == "stop_phrase" for row in rows) >= 2


@pytest.mark.parametrize("tokens", [None, 1])
def test_a_free_or_cheap_bot_is_held_only_until_its_first_reply(tokens):
    rows, checkpoint, halt = held(billing(tokens), CLOSED, {"tokens": 100_000})
    assert (len(rows), live_at(rows, 1.5), halt) == (300, 300, None)
    assert checkpoint.held_seconds == pytest.approx(1, abs=0.01)


def test_a_resume_knows_the_cost_from_the_start():
    earlier = [Segment(START, bot=Spend(30, calls=30))]
    rows, checkpoint, _ = held(billing(1), CLOSED, {"tokens": 1000}, earlier=earlier, lengths={3: 10})
    assert (live_at(rows, 0.5), checkpoint.held_seconds) == (300, 0)
    rows, _, halt = held(billing(1), CLOSED, {"tokens": 32}, earlier=earlier, lengths={3: 10})
    assert (rows, halt.detail.startswith("Too little of `budget.tokens`")) == ([], True)


def test_a_bot_that_only_fails_is_not_asked_one_at_a_time():
    def fail(*_):
        raise BotError("no")

    rows, checkpoint, halt = held(SleepingBot(answer=fail), CLOSED, {"tokens": 10_000})
    assert (len(rows), halt, checkpoint.position < 10) == (300, None, True)


def test_several_targets_begin_together_and_share_the_budget():
    rows, checkpoint, _ = held({"a": billing(), "b": billing()}, CLOSED, {"tokens": 12_000}, lines=3)
    assert sorted((row.conversation, row.target, row.termination) for row in rows) == [
        (number, target, "stop_phrase") for number in (0, 1) for target in "ab"
    ]
    assert checkpoint.bot.tokens == 12_000


def test_held_arrivals_are_neither_dropped_nor_sent_in_a_burst():
    load = {"conversations": 100, "arrival_rate": 20, "concurrency": 100}
    free, bot = billing(1, turns=1), billing(1, turns=1)
    held(free, load, {})
    rows, _, _ = held(bot, load, {"tokens": 1000})
    assert {row.termination for row in rows} == {"stop_phrase"}
    delay = bot.times[1] - free.times[1]
    assert (delay > 0.5, bot.times[1:]) == (
        True,
        pytest.approx([t + delay for t in free.times[1:]], abs=0.002),
    )
