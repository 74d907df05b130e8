import asyncio
import random

import pytest

from simulator.core.timing import clock
from simulator.core.timing.alarms import Alarms
from tests.support.virtual import run_virtually


def test_each_wait_ends_at_its_time_whatever_the_order():
    dues = random.Random(0).choices([0.5, 1.0, 2.5, 60.0], k=100)

    async def waits():
        alarms, began = Alarms(), clock.now()

        async def wait(due):
            await alarms.at(began + due)
            return clock.now() - began

        alarms.at(began + 0.1).cancel()
        return await asyncio.gather(*map(wait, dues))

    assert run_virtually(waits()) == pytest.approx(dues)
