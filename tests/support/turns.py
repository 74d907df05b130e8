"""One turn against a handler, through the real engine and a real socket."""

import msgspec

from simulator.core.events import Subscription
from simulator.core.records import Conversation, Spend
from simulator.plan.schedule import Shard
from simulator.runner.setup import prepare
from simulator.runner.worker import WorkerCommand, WorkerTask, run_worker
from tests.support.servers import serve


class Rows(list):
    """A journal in memory."""

    def append(self, lines):
        super().append(msgspec.json.decode(lines, type=Conversation))

    def save_checkpoint(self, checkpoint):
        self.checkpoint = checkpoint


async def rows_of(scenario, custom=None, shard=None, on_update=lambda update: WorkerCommand()):
    rows = Rows()
    await run_worker(
        WorkerTask(prepare(scenario, custom=custom), shard or Shard(), {}, "sim", Spend(), Subscription()),
        rows,
        on_update,
    )
    return rows


async def talk_to(url, script=("hello",), stop=None, **target):
    scenario = {
        "target": {"url": url, "api_key": "app-0123456789", **target},
        "personas": [{"name": "Aki", "script": list(script), "attributes": {"age": 34}}],
        "load": {"think_time": 0},
        "stop": stop or {},
    }
    (row,) = await rows_of(scenario)
    return row


async def talk(handler, script=("hello",), **target):
    async with serve(handler) as url:
        return await talk_to(url, script, **target)


async def one_turn(handler, **target):
    return (await talk(handler, **target)).requests[-1]
