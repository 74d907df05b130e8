import asyncio
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import simulator
from simulator.core.records import File, Spend, Tag
from simulator.engine.state import Halt
from simulator.runner.setup import CustomObjects
from simulator.runner.worker import WorkerCommand
from tests.support.dify import CLOSING, FakeDify
from tests.support.turns import rows_of

SCENARIO = {"personas": [{"script": ["hi"]}], "load": {"think_time": 0}}


class Bot:
    def __init__(self, text="hello", hold=0, **fields):
        self.text, self.hold, self.fields = text, hold, fields

    def open(self, person, user):
        return self

    async def send(self, message, reply):
        reply.add(self.text)
        vars(reply).update(self.fields)
        reply.complete()
        await asyncio.sleep(self.hold)


async def row_of(bot, scenario=SCENARIO, **options):
    (row,) = await rows_of(scenario, CustomObjects({"default": bot}), **options)
    return row


@pytest.mark.parametrize("value", [12.0, np.int64(12), np.float32(12), Decimal(12), Fraction(24, 2), "12"])
async def test_any_number_is_taken(value):
    (turn,) = (await row_of(Bot(completion_tokens=value, cost=value, http_status=value))).requests
    assert (turn.bot_completion_tokens, turn.bot_tokens, turn.bot_cost, turn.http_status) == (12,) * 4


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), -1, 10**400, Decimal("sNaN"), "many", [1], True], ids=range(8)
)
async def test_an_odd_number_is_not_reported(value):
    row = await row_of(Bot(prompt_tokens=value, total_tokens=value, cost=value, currency="USD"))
    assert (row.termination, row.requests[0].bot_tokens, row.requests[0].bot_cost) == (
        "script_end",
        None,
        None,
    )


async def test_odd_values_of_a_target_and_a_persona_leave_the_run_readable(tmp_path):
    class Persona:
        async def speak(self, person, transcript):
            transcript.spent += Spend(np.float64(2.0), float("nan"), 1)
            return simulator.Message(np.str_("hi"), "persona_done", tags=[Tag(name="n", value=np.int64(3))])

    bot = Bot(np.str_("yo"), remote_id=7, message_id="a\ud800", currency=b"USD", cost=Decimal("0.5"))
    bot.fields["files"] = [File(direction="received", name=np.str_("a.png"), bytes=np.int64(5))]
    run = await simulator.arun({"load": {"think_time": 0}}, out=tmp_path, target=bot, persona=Persona())
    assert run.conversations.select("remote_id", "persona_tokens").row(0) == ("7", 2)
    assert (run.tags["value"].item(), run.files.select("name", "bytes").row(0)) == ("3", ("a.png", 5))
    columns = ("user_message", "bot_message", "message_id", "bot_currency", "bot_cost")
    assert run.turns.select(columns).row(0) == ("hi", "yo", "a?", "USD", 0.5)


async def test_a_completed_reply_outlives_an_interrupt():
    row = await row_of(
        Bot(hold=600), on_update=lambda update: WorkerCommand(update.in_flight and Halt("interrupted"))
    )
    assert row.termination == "script_end"


async def test_an_error_phrase_is_folded_and_applies_to_a_python_target():
    row = await row_of(Bot("ＥＲＲＯＲ です"), SCENARIO | {"target": {"error_phrases": "error"}})
    assert (row.termination, row.fault, row.turns) == ("bot_error", "bot", 0)
    assert row.detail.endswith("ＥＲＲＯＲ です")


async def test_an_error_phrase_wins_over_a_stop_phrase():
    async with FakeDify(turns=2).running() as bot:
        (row,) = await rows_of(bot.scenario(target={"error_phrases": [CLOSING[:3]], "retries": 2}))
    assert [turn.error for turn in row.requests] == [None, "bot_error"]
