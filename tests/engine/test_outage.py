"""Waiting for a bot that is down, in virtual time."""

import asyncio

import pytest

from simulator.core.timing import clock
from simulator.errors import BotError
from simulator.plan.schedule import Shard
from simulator.runner.setup import CustomObjects
from simulator.runner.worker import WorkerCommand
from tests.support.simulation import SleepingBot, simulate
from tests.support.turns import rows_of
from tests.support.virtual import run_virtually

LOGS = {"conversations": 100, "concurrency": 5, "think_time": 0}


def down(start, end, status=None, only=None):
    """With no `status`, it refuses connections."""

    def answer(person, turn, reply):
        if start <= clock.now() - 1000 < end and (only is None or person.number in only):
            reply.http_status = status
            raise BotError("down", "http_error" if status else "connection_error", untaken=not status)
        reply.add(f"reply {turn}")

    return SleepingBot(0.1, answer)


def lost(rows):
    return [row.conversation for row in rows if row.fault]


def watched(bot, load, persona=None):
    updates = []
    scenario = {"load": load} | ({} if persona else {"personas": [{"script": ["a", "b"]}]})
    custom = CustomObjects({"default": bot}, persona)
    rows = run_virtually(rows_of(scenario, custom, None, lambda one: updates.append(one) or WorkerCommand()))
    return rows, updates


@pytest.mark.parametrize(
    "shard", [Shard(), Shard(worker=1, workers=2), Shard(segment=1, completed=b"\1" * 20)]
)
@pytest.mark.parametrize(("status", "most_lost"), [(None, 0), (502, 5)])
def test_an_outage_loses_at_most_those_who_were_talking(shard, status, most_lost):
    bot = down(1.05, 16, status)
    rows = simulate(bot, LOGS, turns=4, shard=shard)
    assert len(rows) == len(simulate(SleepingBot(0), LOGS, shard=shard)) and len(lost(rows)) <= most_lost
    assert sum(1.05 < time < 16 for time in bot.times) < 20
    assert min(time for time in bot.times if time > 16) < 24
    requests = [turn for row in rows for turn in row.requests]
    assert any(turn.error for turn in requests) and max(turn.late_ms for turn in requests) < 1


def test_replies_that_a_closing_server_finishes_do_not_end_the_outage():
    def is_down(time):
        return 0.5 < time < 30

    class Closing(SleepingBot):
        latency = property(lambda self: 0 if is_down(self.times[-1]) else len(self.sent), lambda *_: None)

    def answer(person, turn, reply):
        if is_down(next(time for time, number, _ in reversed(bot.sent) if number == person.number)):
            reply.http_status = 502
            raise BotError("down", "http_error")
        reply.add("hello")

    bot = Closing(answer=answer)
    assert lost(simulate(bot, LOGS | {"conversations": 30})) == [5, 6]


def test_a_message_that_the_bot_may_have_stored_is_resent_only_as_a_new_user():
    rows = simulate(down(1.05, 16, 502), LOGS, turns=4)
    resent = [(row, turn) for row in rows for turn in row.requests if turn.attempt > 1]
    assert resent and all(turn.turn == 1 and "-again" in row.remote_user for row, turn in resent)


def test_the_wait_is_told_and_bounded_and_leaves_the_rest_to_a_resume():
    rows, updates = watched(down(1.05, 10**6), LOGS | {"outage_wait": "1m"})
    assert {row.termination for row in rows} == {"script_end", "cancelled"} and len(rows) < 40
    assert updates[-1].halt.status == "failed" and "still down after 60 s" in updates[-1].halt.detail
    assert 59 < max(stall.seconds for one in updates for stall in one.stalls if stall.cause == "down") < 71


def test_messages_that_always_fail_do_not_stop_the_run():
    rows = simulate(down(0, 10**6, 502, only=range(5, 10)), {"conversations": 10, "concurrency": 1})
    assert (lost(rows), rows[-1].termination) == ([5, 6, 7, 8, 9], "http_error")


@pytest.mark.parametrize("load", [{"duration": 60}, {"warm_up": 0.1}, {"outage_wait": 0}])
def test_a_test_of_load_does_not_wait(load):
    assert len(lost(simulate(down(1.05, 16), LOGS | load, turns=4))) > 80


def test_long_waits_are_told_with_their_owner():
    class Slow:
        async def speak(self, person, transcript):
            await asyncio.sleep(0 if transcript.exchanges else 30)
            return "hello"

    _, updates = watched(SleepingBot(12), {"conversations": 1}, Slow())
    longest = {}
    for stall in (stall for update in updates for stall in update.stalls):
        longest[stall.cause] = round(stall.seconds)
    assert longest == {"model": 30, "bot": 12}
