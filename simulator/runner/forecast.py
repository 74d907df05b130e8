"""What a segment is expected to cost, from its scenario and from the segments before it."""

import math
from collections.abc import Mapping, Sequence

from simulator.core.money.admission import Admission, Forecast, guessed_cost
from simulator.core.money.budget import Budget, Cost
from simulator.core.records import Spend
from simulator.runner.setup import Setup
from simulator.scenario.model import TargetSettings
from simulator.store.folder import Segment

# For a bot that prices its own replies.
_GUESSED_USD = 0.005
_SECONDS_TO_FIRST_REPLY = 3.0
# Each worker has its own part of the budget, and a part that is too small finishes nothing.
_CONVERSATIONS_FOR_A_WORKER = 2


def forecast_of(setup: Setup, earlier: Sequence[Segment], lengths: Mapping[int, int]) -> Forecast:
    load, targets = setup.scenario.load, setup.targets.values()
    rate = load.arrival_rate or max((stage.arrival_rate or 0 for stage in load.stages or ()), default=0)
    at_once = min(
        load.peak_concurrency or math.inf,
        (rate * _SECONDS_TO_FIRST_REPLY or math.inf) * len(targets),
        (setup.plan().conversations or math.inf) * len(targets),
    )
    most_turns = 1 if all(target.single_turn for target in targets) else setup.scenario.stop.max_turns
    if setup.personas and all(persona.script for persona in setup.personas):
        most_turns = min(most_turns, max(len(persona.script or ()) for persona in setup.personas))
    reports_usage = setup.llm or any(target.kind.reports != "nothing" for target in targets)
    model = guessed_cost(setup.llm.price if setup.llm else None)
    return Forecast(
        Cost(model.tokens if reports_usage else 0, model.usd + max(map(_guessed_usd, targets))),
        at_once,
        most_turns,
        len(targets),
        sum((segment.bot for segment in earlier), Spend()),
        sum((segment.model for segment in earlier), Spend()),
        dict(lengths),
    )


def workers_covered(budget: Budget, forecast: Forecast, wanted: int) -> int:
    admission = Admission(budget, forecast)
    if admission.ample:
        return wanted
    return max(int(min(wanted, admission.conversations_covered() / _CONVERSATIONS_FOR_A_WORKER)), 1)


def _guessed_usd(target: TargetSettings) -> float:
    return _GUESSED_USD if target.kind.reports == "cost" else guessed_cost(target.price).usd
