"""From the scenario's targets to objects that talk to them."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

from simulator.core.language import english, english_template
from simulator.errors import DoppelsimError
from simulator.plan.people import Plan
from simulator.plan.variants import Variants
from simulator.protocols import Person, Target
from simulator.runner.graphs import check_graph, graph_problems, graph_warnings
from simulator.runner.named import naming_problems
from simulator.runner.persona_warnings import persona_warnings
from simulator.runner.setup import Setup
from simulator.scenario.files.text import TEXT_SUFFIXES, encoding_notice, log_encoding_notice
from simulator.scenario.validation import problems_in
from simulator.targets.base import WebTarget
from simulator.targets.dify.checks import AppChecks
from simulator.targets.dify.target import DifyTarget
from simulator.targets.facts import TargetFacts
from simulator.targets.generic_http import HttpTarget
from simulator.targets.openai.chat import OpenAITarget
from simulator.targets.python import PythonTarget

_SAMPLE = 1000
_MOST_APP_PROBLEMS = 20
_SHORTEST_SAFE_THINK_TIME = 1.0
_ON_BARE_GUNICORN = {
    "auto": english_template(
        "`{key}.connections: auto` means `per_request` here: each request opens its own connection. "
        "This Dify runs on gunicorn with no nginx in front, where a reused connection skips the "
        "queue."
    ),
    "shared": english_template(
        "This Dify runs on gunicorn with no nginx in front, where a reused connection skips the "
        "queue. `{key}.connections: shared` may distort the timings; `per_request` does not."
    ),
}


async def open_targets(
    setup: Setup, stack: AsyncExitStack, facts: Mapping[str, TargetFacts] | None = None
) -> dict[str, Target]:
    """`facts` are those of the preflight, once it has run."""
    targets: dict[str, Target] = {}
    for name, settings in setup.targets.items():
        if name in setup.custom.targets:
            targets[name] = PythonTarget(setup.custom.targets[name], settings.timeout)
        else:
            key = setup.scenario.key_of_target(name)
            kind = {"openai": OpenAITarget, "http": HttpTarget}.get(settings.type)
            target = kind(settings, key) if kind else DifyTarget(settings, key, setup.attachments)
            targets[name] = await stack.enter_async_context(target)
            if facts and name in facts:
                target.use(facts[name])
    return targets


def plan_sample(plan: Plan) -> list[Person]:
    return [plan.person(number) for number in range(min(plan.conversations or _SAMPLE, _SAMPLE))]


async def preflight(setup: Setup) -> dict[str, TargetFacts]:
    """Checks every target without calling a model, and returns what it found out about each."""
    people = plan_sample(setup.plan())
    facts = {}
    async with AsyncExitStack() as stack:
        for name, target in (await open_targets(setup, stack)).items():
            try:
                found = await target.examine(people) if isinstance(target, WebTarget) else TargetFacts()
                if isinstance(target, DifyTarget) and name in setup.graphs:
                    await check_graph(setup.graphs[name], target, setup.redactor)
            except DoppelsimError as error:
                where = f"{setup.source}: " if setup.source else ""
                raise type(error)(where + setup.redactor.detail(str(error))) from None
            mask = setup.redactor.text
            facts[name] = replace(
                found,
                greeting=found.greeting and mask(found.greeting),
                proxy=found.proxy and mask(found.proxy),
            )
    modes = {name: found.app.mode for name, found in facts.items() if found.app}
    unknown = islice(naming_problems(setup.scenario, setup.personas, setup.graphs, modes), _MOST_APP_PROBLEMS)
    if problems := [
        *_app_problems(setup, facts),
        *graph_problems(setup.scenario, setup.graphs),
        *dict.fromkeys(unknown),
    ]:
        raise problems_in(str(setup.source or "scenario"), problems)
    return facts


def _app_problems(setup: Setup, facts: Mapping[str, TargetFacts]) -> Iterator[str]:
    scenario = setup.scenario
    for name, found in facts.items():
        if found.app:
            everyone = Variants(scenario, setup.personas)
            checks = AppChecks(
                scenario.key_of_target(name), setup.targets[name], found.app, everyone, setup.attachments
            )
            problems = islice(checks.problems(scenario.stop.max_turns), _MOST_APP_PROBLEMS)
            yield from dict.fromkeys(map(setup.redactor.detail, problems))


def _encoding_notices(setup: Setup) -> Iterator[str | None]:
    if setup.source:
        yield encoding_notice(setup.source, is_scenario=True)
    scenario = setup.scenario
    if isinstance(scenario.personas, str) and scenario.personas.lower().endswith(TEXT_SUFFIXES):
        yield encoding_notice(Path(scenario.personas), scenario.encoding)
    for logs in dict.fromkeys(filter(None, (scenario.replay, scenario.reference))):
        yield log_encoding_notice(Path(logs), scenario.encoding)


def setup_warnings(setup: Setup, facts: Mapping[str, TargetFacts]) -> Iterator[str]:
    """What is allowed, but probably not meant."""
    yield from filter(None, _encoding_notices(setup))
    yield from setup.log_warnings
    yield from graph_warnings(setup.scenario, setup.graphs)
    yield from persona_warnings(setup)
    if setup.files_left_out:
        yield english("The target takes no files, so the replay sends only the text of each message.")
    load, stop = setup.scenario.load, setup.scenario.stop
    shortest = getattr(load.think_time, "min", load.typical_think_time)
    chats = any(target.type == "dify" for target in setup.targets.values())
    if chats and shortest < _SHORTEST_SAFE_THINK_TIME and stop.max_turns > 1:
        yield (
            english(
                "`load.think_time` is under 1 s. Dify sorts its history by whole seconds, so its "
                "model may see these messages doubled or out of order."
            )
        )
    for name, found in facts.items():
        settings = setup.targets[name]
        if (
            settings.type == "dify-workflow"
            and found.app
            and found.app.form
            and not found.app.field(settings.query_input)
        ):
            yield english(
                "The workflow has no text input, so it gets only `inputs`, and no persona's message."
            )
        if found.bare_gunicorn and (text := _ON_BARE_GUNICORN.get(setup.targets[name].connections)):
            yield text.format(key=setup.scenario.key_of_target(name))
