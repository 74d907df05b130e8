"""`--workers auto`: how many processes a load needs to be timed truly. docs/runs.md has the figures."""

import math
import os
from typing import NamedTuple

from simulator.runner.setup import Setup

# What one worker takes with room to spare, by whether a model writes the messages.
_REQUESTS, _EVENTS = {False: 800, True: 200}, {False: 21_000, True: 10_000}
# A reply of a bot that has not been measured yet.
_REPLY_SECONDS, _REPLY_EVENTS = 3.0, 120


class Traffic(NamedTuple):
    """A second."""

    requests: float
    events: float
    fewest_workers: int = 1


def planned_traffic(setup: Setup) -> Traffic:
    load, targets = setup.scenario.load, len(setup.targets)
    arrivals = load.arrival_rate or max((stage.arrival_rate or 0 for stage in load.stages or ()), default=0)
    longest = max((persona.most_messages or math.inf for persona in setup.personas), default=math.inf)
    people = min(load.peak_concurrency or math.inf, (setup.plan().conversations or math.inf) * targets)
    requests = min(
        people / (_REPLY_SECONDS + (load.typical_think_time if longest > 1 else 0)),
        arrivals * targets * min(longest, setup.scenario.stop.max_turns) or math.inf,
        load.rate_limit or math.inf,
    )
    return Traffic(requests, requests * _REPLY_EVENTS)


def workers_for(setup: Setup, traffic: Traffic) -> int:
    played = setup.llm is not None
    cores = max(traffic.requests / _REQUESTS[played], traffic.events / _EVENTS[played])
    return max(math.ceil(cores), traffic.fewest_workers)


def usable_cores() -> int:
    """On a larger machine, one is left for the parent and its progress line."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores - (cores > 2)
