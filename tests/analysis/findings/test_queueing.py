import asyncio
import random
from contextlib import nullcontext

import pytest

from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.kinds.queueing import queue_of
from simulator.analysis.findings.rule import TargetRows
from simulator.core.timing import clock
from tests.support.runs import stored_run
from tests.support.simulation import simulate

OPENAI = {"target": {"type": "openai", "url": "http://127.0.0.1:9/v1", "model": "m"}}


class Workers:
    """Serves `slots` requests at once. Without slots, each turn is slower than the one before."""

    def __init__(self, slots, reports_queue):
        self.slots = asyncio.Semaphore(slots) if slots else nullcontext()
        self.growth, self.reports_queue, self.random = 0 if slots else 1, reports_queue, random.Random(0)

    def open(self, person, user):
        return self

    async def send(self, message, reply):
        async with self.slots:
            reply.queued_until = clock.now() if self.reports_queue else None
            await asyncio.sleep((1 + self.growth * int(message[-1])) * self.random.lognormvariate(0, 0.15))
        reply.add(f"reply to {message}")


class BusyCpu(Workers):
    async def send(self, message, reply):
        async with self.slots:
            reply.queued_until, self.growth = clock.now(), self.growth + 1
            await asyncio.sleep(max(self.growth / 2, 1))
            self.growth -= 1
        reply.add(f"reply to {message}")


def test_no_setting_is_named_where_the_work_itself_slows_down(tmp_path):
    load = {"conversations": 100, "concurrency": 30, "think_time": 0, "ramp_up": 60}
    queue = queue_of(TargetRows(stored_run(tmp_path, simulate(BusyCpu(10, True), load, turns=3)), "default"))
    assert (queue.in_flight, queue.setting) == (10, None) and "5.0 times as long" in queue.advice


class SlowToStart(Workers):
    async def send(self, message, reply):
        async with self.slots:
            await asyncio.sleep(1)
            reply.queued_until = clock.now()
            await asyncio.sleep(0.2 * self.random.lognormvariate(0, 0.15))
        reply.add(f"reply to {message}")


def test_a_place_that_is_taken_long_before_the_workflow_starts(tmp_path):
    load = {"conversations": 100, "concurrency": 30, "think_time": 0, "ramp_up": 30}
    run = stored_run(tmp_path, simulate(SlowToStart(8, True), load, turns=3))
    queue = queue_of(TargetRows(run, "default"))
    assert queue.in_flight == pytest.approx(8, abs=1)
    assert queue.requests_per_second == pytest.approx(8 / 1.2, rel=0.2)


def run_with(path, slots, reports_queue, scenario=None, **load):
    load = {"conversations": 100, "concurrency": 30, "think_time": 0} | load
    return stored_run(
        path, simulate(Workers(slots, reports_queue), load, turns=3), {"stop": {}} | (scenario or {})
    )


@pytest.mark.parametrize(
    ("slots", "reports_queue", "scenario", "setting"),
    [
        (10, True, None, "SERVER_WORKER_CONNECTIONS"),
        (10, False, None, "SERVER_WORKER_CONNECTIONS"),
        (4, True, None, "CELERY_WORKER_AMOUNT"),
        (7, True, None, None),
        (10, False, OPENAI, None),
    ],
)
def test_the_limit_is_found(tmp_path, slots, reports_queue, scenario, setting):
    run = run_with(tmp_path, slots, reports_queue, scenario)
    queue = queue_of(TargetRows(run, "default"))
    assert queue.in_flight == pytest.approx(slots, abs=0 if reports_queue else 1)
    assert queue.requests_per_second == pytest.approx(slots, rel=0.2)
    assert queue.setting == setting
    (finding,) = findings_of(run)
    assert finding.kind == "queueing" and ("Dify" in finding.advice) == (scenario is None)


@pytest.mark.parametrize("reports_queue", [True, False])
@pytest.mark.parametrize("ramp_up", [0, 10])
def test_turns_that_get_slower_are_no_queue(tmp_path, reports_queue, ramp_up):
    assert queue_of(TargetRows(run_with(tmp_path, 0, reports_queue, ramp_up=ramp_up), "default")) is None
