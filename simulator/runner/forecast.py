"""What a segment is expected to cost, from its scenario and from the segments before it."""

import math
from collections.abc import Mapping, Sequence

from simulator.core.asking import Ask
from simulator.core.language import tr
from simulator.core.money.admission import GUESSED_TURNS, Admission, Forecast, guessed_cost
from simulator.core.money.budget import Budget, Cost
from simulator.core.records import Spend
from simulator.errors import bad_input
from simulator.plan.shape import Shape
from simulator.runner.setup import Setup
from simulator.scenario.model import TargetSettings
from simulator.store.folder import Segment

# For a bot that prices its own replies.
_GUESSED_USD = 0.005
_SECONDS_TO_FIRST_REPLY = 3.0
# Each worker has its own part of the budget, and a part that is too small finishes nothing.
_CONVERSATIONS_FOR_A_WORKER = 2
_LARGE_MESSAGES = 10_000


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
        most_turns = min(most_turns, max(persona.most_messages or 0 for persona in setup.personas))
    model = guessed_cost(setup.llm.price if setup.llm else None)
    return Forecast(
        Cost(model.tokens, model.usd + max(map(_guessed_usd, targets))),
        at_once,
        most_turns,
        len(targets),
        sum((segment.bot for segment in earlier), Spend()),
        sum((segment.model for segment in earlier), Spend()),
        dict(lengths),
    )


def confirm_large_run(setup: Setup, ask: Ask) -> None:
    """The estimate sends nothing, so it is rough. A budget is an answer given in advance."""
    if Budget(setup.scenario.budget).is_limited:
        return
    load, forecast = setup.scenario.load, forecast_of(setup, (), {})
    turns = min(forecast.most_turns, GUESSED_TURNS)
    count = (setup.plan().conversations or math.inf) * forecast.targets
    if duration := load.total_duration:
        seconds = turns * _SECONDS_TO_FIRST_REPLY + (turns - 1) * load.typical_think_time
        fit = Shape.of(load).area * (forecast.targets if load.open_loop else 1 / seconds)
        count = min(count, fit, duration * (load.rate_limit or math.inf) / turns)
    if count * turns < _LARGE_MESSAGES:
        return
    question = tr(
        "This run has no `budget`. It will hold about {conversations:,.0f} conversations: very roughly "
        "{messages:,.0f} messages and {tokens:,.0f} million tokens. `doppelsim check` measures the cost. "
        "Start it?",
        conversations=count,
        messages=count * turns,
        tokens=count * turns * forecast.guess.tokens * (2 if setup.llm else 1) / 1e6,
    )
    if not ask(question):
        raise bad_input("Nothing was sent. Set `budget`, make the run smaller, or add --yes.")


def workers_covered(budget: Budget, forecast: Forecast, wanted: int) -> int:
    admission = Admission(budget, forecast)
    if admission.ample:
        return wanted
    return max(int(min(wanted, admission.conversations_covered() / _CONVERSATIONS_FOR_A_WORKER)), 1)


def _guessed_usd(target: TargetSettings) -> float:
    return _GUESSED_USD if target.kind.reports == "cost" else guessed_cost(target.price).usd
