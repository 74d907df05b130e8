"""The real worker in virtual time, with a bot that only sleeps."""

import asyncio

from simulator.core.timing import clock
from simulator.runner.setup import CustomObjects
from tests.support.turns import rows_of
from tests.support.virtual import run_virtually


class SleepingBot:
    """Takes `latency` seconds. `answer` gets the person, the turn and the reply, and may raise."""

    def __init__(self, latency=1.0, answer=None):
        self.latency = latency
        self.answer = answer or (lambda person, turn, reply: reply.add(f"reply {turn}"))
        self.sent = []  # seconds since the loop began, conversation, message

    def open(self, person, user):
        return _Session(self, person)

    @property
    def times(self):
        return [time for time, _, _ in self.sent]


class _Session:
    def __init__(self, bot, person):
        self.bot, self.person, self.turn = bot, person, 0

    async def send(self, message, reply):
        self.turn += 1
        self.bot.sent.append((clock.now() - 1000, self.person.number, message))
        await asyncio.sleep(self.bot.latency)
        self.bot.answer(self.person, self.turn, reply)


def simulate(bot, load, turns=1, persona=None, shard=None, meanwhile=None, **keys):
    scenario = {"load": load, **keys}
    if not persona:
        scenario.setdefault("personas", [{"script": [f"line {number}" for number in range(turns)]}])
    custom = CustomObjects(bot if isinstance(bot, dict) else {"default": bot}, persona)

    async def run():
        side = asyncio.create_task(meanwhile()) if meanwhile else None
        rows = await rows_of(scenario, custom, shard)
        if side:
            await side
        return sorted(rows, key=lambda row: (row.conversation, row.target))

    return run_virtually(run())


def spans(rows):
    """When each conversation began and ended, in seconds from the first."""
    first = min(row.started_at for row in rows)
    return [
        ((row.started_at - first) / 1e6, (row.started_at - first) / 1e6 + row.duration_ms / 1000)
        for row in rows
    ]


def live_at(rows, time):
    return sum(start <= time < end for start, end in spans(rows))
