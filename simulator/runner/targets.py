"""From the scenario's targets to objects that talk to them."""

from collections.abc import Iterator
from contextlib import AsyncExitStack

from simulator.errors import DoppelsimError
from simulator.plan.people import Plan
from simulator.protocols import Person, Target
from simulator.runner.setup import Setup
from simulator.targets.base import WebTarget
from simulator.targets.dify import DifyTarget
from simulator.targets.generic_http import HttpTarget
from simulator.targets.openai_chat import OpenAITarget
from simulator.targets.python import PythonTarget

_SAMPLE = 1000
_SHORTEST_SAFE_THINK_TIME = 1.0


async def open_targets(setup: Setup, stack: AsyncExitStack) -> dict[str, Target]:
    targets: dict[str, Target] = {}
    for name, settings in setup.targets.items():
        if name in setup.custom.targets:
            targets[name] = PythonTarget(setup.custom.targets[name], settings.timeout)
        else:
            kind = {"openai": OpenAITarget, "http": HttpTarget}.get(settings.type, DifyTarget)
            targets[name] = await stack.enter_async_context(
                kind(settings, setup.scenario.key_of_target(name))
            )
    return targets


def plan_sample(plan: Plan) -> list[Person]:
    return [plan.person(number) for number in range(min(plan.conversations or _SAMPLE, _SAMPLE))]


async def preflight(setup: Setup) -> dict[str, str | None]:
    """Checks every target without calling a model, and returns each one's opening statement."""
    people = plan_sample(setup.plan())
    greetings = {}
    async with AsyncExitStack() as stack:
        for name, target in (await open_targets(setup, stack)).items():
            try:
                greeting = await target.preflight(people) if isinstance(target, WebTarget) else None
            except DoppelsimError as error:
                where = f"{setup.source}: " if setup.source else ""
                raise type(error)(where + setup.redactor.detail(str(error))) from None
            greetings[name] = greeting and setup.redactor.text(greeting)
    return greetings


def setup_warnings(setup: Setup) -> Iterator[str]:
    """What is allowed, but probably not meant."""
    load, stop = setup.scenario.load, setup.scenario.stop
    shortest = getattr(load.think_time, "min", load.typical_think_time)
    chats = any(target.type == "dify" for target in setup.targets.values())
    if chats and shortest < _SHORTEST_SAFE_THINK_TIME and stop.max_turns > 1:
        yield (
            "`load.think_time` is under 1 s. Dify sorts its history by whole seconds, "
            "so its model may see these messages doubled or out of order."
        )
