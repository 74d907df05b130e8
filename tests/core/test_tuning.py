import asyncio
import gc
import resource
import sys

import simulator
from tests.support.commands import until
from tests.support.dify import FakeDify


def host_settings():
    return gc.get_threshold(), sys.getswitchinterval(), resource.getrlimit(resource.RLIMIT_NOFILE)


async def test_overlapping_runs_leave_the_host_as_it_was(tmp_path):
    gates = {"first": asyncio.Event(), "second": asyncio.Event()}

    async def wait_at_gate(request, body):
        await gates[body["query"]].wait()

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(limits[1] - 1, 1000), limits[1]))
    ours = [[]]
    gc.freeze()
    try:
        before = host_settings()
        async with FakeDify(interfere=wait_at_gate).running() as bot:
            runs = {}
            for name in gates:
                scenario = bot.scenario(personas=[{"script": [name]}])
                runs[name] = asyncio.create_task(simulator.arun(scenario, tmp_path / name))
                await until(lambda: len(bot.bodies) == len(runs))
            gates["first"].set()
            await runs["first"]
            assert gc.get_threshold()[0] > 50_000
            gates["second"].set()
            await runs["second"]
        assert host_settings() == before
        # get_objects leaves out what is frozen.
        assert not any(item is ours for item in gc.get_objects())
    finally:
        gc.unfreeze()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
