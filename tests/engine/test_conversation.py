import asyncio
import errno

import pytest

from simulator import BotError, Message
from simulator.core.net.settings import raise_if_local
from simulator.errors import ModelError, RunError
from tests.support.simulation import SleepingBot, simulate

ONE = {"conversations": 1}


def saying(*texts):
    return SleepingBot(answer=lambda person, turn, reply: reply.add(texts[min(turn, len(texts)) - 1]))


class Writer:
    def __init__(self, *messages, seconds=0.0):
        self.messages, self.seconds = messages, seconds

    async def speak(self, person, transcript):
        await asyncio.sleep(self.seconds)
        message = self.messages[min(len(transcript.exchanges), len(self.messages) - 1)]
        if isinstance(message, Exception):
            raise message
        return message


@pytest.mark.parametrize(
    ("bot", "stop", "lines", "ending", "turns"),
    [
        (saying("a", "協力おおきに！ﾎﾅﾏﾀﾅ!"), {"phrases": ["ホナマタナ！"]}, 9, "stop_phrase", 2),
        (saying("a", "GOODBYE now"), {"phrases": ["goodbye"], "max_turns": 2}, 2, "stop_phrase", 2),
        (saying("ticket １２３"), {"patterns": ["ticket [0-9]+"]}, 9, "stop_phrase", 1),
        (saying("a", "b", "c"), {"phrases": ["line"]}, 3, "script_end", 3),
        (saying("a", "b"), {}, 4, "loop", 4),
        (saying("a", "a", "b", "a", "a"), {}, 5, "script_end", 5),
        (saying("a"), {"repeats": 0, "max_turns": 5}, 9, "max_turns", 5),
        (saying("a", "b"), {"max_turns": 2}, 2, "script_end", 2),
        (saying("a", " \n"), {}, 9, "empty_reply", 1),
    ],
)
def test_the_first_cause_is_kept(bot, stop, lines, ending, turns):
    (row,) = simulate(bot, ONE, lines, stop=stop)
    assert (row.termination, row.turns) == (ending, turns)


def test_an_opening_comes_first_and_choices_follow_the_seed():
    def messages(seed):
        persona = {"opening": "hi {{ name }}", "name": "Aki", "script": [["a", "b", "c"], "bye"]}
        rows = simulate(SleepingBot(), {"conversations": 30}, personas=[persona], seed=seed)
        return [tuple(turn.user_message for turn in row.requests) for row in rows]

    assert set(messages(0)) == {("hi Aki", choice, "bye") for choice in "abc"}
    assert messages(0) == messages(0) != messages(1)


@pytest.mark.parametrize(("last_words", "turns"), [("bye", 2), ("", 1)])
def test_last_words_are_sent_and_answered(last_words, turns):
    (row,) = simulate(SleepingBot(), ONE, persona=Writer("hi", Message(last_words, "persona_gave_up")))
    assert (row.termination, row.turns, row.fault) == ("persona_gave_up", turns, None)


@pytest.mark.parametrize(
    ("leaving", "replies", "ending"),
    [
        ("persona_gave_up", ["a", "Goodbye"], "persona_gave_up"),
        ("persona_gave_up", ["a"], "persona_gave_up"),
        ("persona_done", ["a", "Goodbye"], "stop_phrase"),
        ("persona_done", ["a"], "loop"),
    ],
)
def test_giving_up_outranks_the_closing_phrase_and_a_loop(leaving, replies, ending):
    stop = {"phrases": ["goodbye"], "repeats": 2}
    (row,) = simulate(saying(*replies), ONE, persona=Writer("hi", Message("enough", leaving)), stop=stop)
    assert (row.termination, row.turns) == (ending, 2)


@pytest.mark.parametrize(("writing", "gap", "late_ms"), [(2, 6, 0), (8, 9, 3000)])
def test_the_persona_writes_during_the_think_time_and_is_never_the_bots_time(writing, gap, late_ms):
    bot = SleepingBot(latency=1)
    (row,) = simulate(
        bot, ONE | {"think_time": 5}, persona=Writer("x", seconds=writing), stop={"max_turns": 2}
    )
    second = row.requests[1]
    assert bot.times[1] - bot.times[0] == pytest.approx(gap)
    assert (second.latency_ms, second.persona_ms, second.late_ms) == pytest.approx(
        (1000, writing * 1000, late_ms), abs=1
    )


@pytest.mark.parametrize("trouble", [ModelError("no"), KeyError("bug"), "  ", None, Message("x", "bored")])
def test_a_personas_failure_is_not_the_bots(trouble):
    (row,) = simulate(SleepingBot(), ONE, persona=Writer("hi", trouble))
    assert (row.termination, row.fault, [turn.error for turn in row.requests]) == (
        "persona_error",
        "persona",
        [None],
    )


def test_a_model_that_can_never_work_stops_the_run():
    rows = simulate(
        SleepingBot(), {"conversations": 500, "concurrency": 2}, persona=Writer(RunError("key refused"))
    )
    assert [(row.termination, row.detail) for row in rows] == [("persona_error", "key refused")]


def test_a_failure_ends_its_own_conversation_only():
    def answer(person, turn, reply):
        if person.number == 1:
            raise BotError("boom")
        if person.number == 2:
            raise ZeroDivisionError
        if person.number == 3:
            raise_if_local(OSError(errno.EMFILE, "Too many open files"))
        reply.add("ok")

    rows = simulate(SleepingBot(answer=answer), {"conversations": 5})
    assert [(row.termination, row.fault, row.requests[0].error) for row in rows] == [
        ("script_end", None, None),
        ("bot_error", "bot", "bot_error"),
        ("simulator_error", "simulator", "cancelled"),
        ("simulator_error", "simulator", "cancelled"),
        ("script_end", None, None),
    ]


def test_an_own_target_has_the_same_deadline():
    (row,) = simulate(SleepingBot(latency=500), ONE, target={"timeout": "30s"})
    assert (row.termination, row.requests[0].latency_ms) == ("timeout", pytest.approx(30_000))


def test_a_budget_is_overshot_by_no_more_than_the_calls_in_flight():
    def answer(person, turn, reply):
        reply.add(f"reply {turn}")
        reply.total_tokens = 100

    load = {"conversations": 1000, "concurrency": 7, "think_time": {"min": 0, "max": 60}}
    bot = SleepingBot(latency=10, answer=answer)
    rows = simulate(bot, load, turns=5, budget={"tokens": 5000})
    requests = [turn for row in rows for turn in row.requests]
    assert 50 <= len(bot.sent) <= 56
    assert [turn.error for turn in requests] == [None] * len(bot.sent)
    assert {row.termination for row in rows} == {"script_end", "budget"}
