"""One turn against a handler, through the real engine and a real socket."""

import msgspec

from simulator.plan.schedule import Slice
from simulator.records import Conversation, Spend
from simulator.runner.setup import prepare
from simulator.runner.worker import Job, Order, work
from tests.support.servers import serve


class Rows(list):
    """A journal in memory."""

    def append(self, lines):
        super().append(msgspec.json.decode(lines, type=Conversation))

    def note(self, meter):
        self.meter = meter


async def rows_of(scenario, own=None, part=None, on_pulse=lambda pulse: Order()):
    rows = Rows()
    await work(Job(prepare(scenario, own=own), part or Slice(), {}, "sim", Spend()), rows, on_pulse)
    return rows


async def talk_to(url, script=("hello",), **target):
    scenario = {
        "target": {"url": url, "api_key": "app-0123456789", **target},
        "personas": [{"name": "Aki", "script": list(script), "attributes": {"age": 34}}],
        "load": {"think_time": 0},
    }
    (row,) = await rows_of(scenario)
    return row


async def talk(handler, script=("hello",), **target):
    async with serve(handler) as url:
        return await talk_to(url, script, **target)


async def one_turn(handler, **target):
    return (await talk(handler, **target)).requests[-1]
