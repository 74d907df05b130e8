"""Has each target open its connections before the clock starts, for the people who come first."""

from collections.abc import Iterable

from simulator.core.net.ahead import USED_WITHIN
from simulator.engine.timeline import Timeline
from simulator.plan.schedule import Schedule
from simulator.protocols import Target
from simulator.scenario.checks import thresholds_of
from simulator.scenario.model import Scenario
from simulator.targets.base import WebTarget

# The handshakes of fewer people move no percentile.
_FEWEST, _MOST = 50, 1000


async def open_ahead(targets: Iterable[Target], scenario: Scenario, schedule: Schedule) -> None:
    # A limit on `connect_ms` is about those very handshakes.
    if scenario.load.open_loop or any(rule.figure == "connect_ms" for rule in thresholds_of(scenario)):
        return
    timeline = Timeline(scenario.load, schedule.shard)
    start = timeline.position
    slots = schedule.own_slots[:_MOST]
    openings = (timeline.shape.opens_at(slot * schedule.slot_width, start) for slot in slots)
    count = sum(opens is not None and opens - start < USED_WITHIN for opens in openings)
    for target in targets if count >= _FEWEST else ():
        if isinstance(target, WebTarget):
            await target.client.open_ahead(count)
