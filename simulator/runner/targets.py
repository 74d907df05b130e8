"""From the scenario's targets to objects that talk to them."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name

from simulator.core.language import english
from simulator.errors import DoppelsimError
from simulator.plan.variants import Variants
from simulator.protocols import Target
from simulator.runner.graphs import check_graph, graph_problems, graph_warnings
from simulator.runner.named import naming_problems
from simulator.runner.persona_warnings import persona_warnings
from simulator.runner.setup import Setup
from simulator.scenario.files.text import TEXT_SUFFIXES, encoding_notice, log_encoding_notice
from simulator.scenario.validation import problems_in
from simulator.targets.base import WebTarget
from simulator.targets.facts import TargetFacts
from simulator.targets.python import PythonTarget

_MOST_APP_PROBLEMS = 20


async def open_targets(
    setup: Setup, stack: AsyncExitStack, facts: Mapping[str, TargetFacts] | None = None
) -> dict[str, Target]:
    """`facts` are those of the preflight, once it has run."""
    targets: dict[str, Target] = {}
    for name, settings in setup.targets.items():
        if name in setup.custom.targets:
            targets[name] = PythonTarget(setup.custom.targets[name], settings.timeout)
        else:
            kind: type[WebTarget] = resolve_name(f"simulator.targets.{settings.kind.path}")
            target = kind(settings, setup.scenario.key_of_target(name), setup.attachments)
            targets[name] = await stack.enter_async_context(target)
            if facts and name in facts:
                target.use(facts[name])
    return targets


async def preflight(setup: Setup) -> dict[str, TargetFacts]:
    """Checks every target without calling a model, and returns what it found out about each."""
    scenario, facts, unfit = setup.scenario, {}, list[str]()
    async with AsyncExitStack() as stack:
        for name, target in (await open_targets(setup, stack)).items():
            if not isinstance(target, WebTarget):
                facts[name] = TargetFacts()
                continue
            try:
                found = await target.examine(scenario)
            except DoppelsimError as error:
                where = f"{setup.source}: " if setup.source else ""
                raise type(error)(where + setup.redactor.detail(str(error))) from None
            if found.app and name in setup.graphs:
                check_graph(setup.graphs[name], found.app, target.settings, setup.redactor)
            own = islice(target.problems(scenario, Variants(scenario, setup.personas)), _MOST_APP_PROBLEMS)
            unfit += dict.fromkeys(map(setup.redactor.detail, own))
            mask = setup.redactor.text
            facts[name] = replace(
                found,
                greeting=found.greeting and mask(found.greeting),
                proxy=found.proxy and mask(found.proxy),
            )
    modes = {name: found.app.mode for name, found in facts.items() if found.app}
    unknown = islice(naming_problems(scenario, setup.personas, setup.graphs, modes), _MOST_APP_PROBLEMS)
    if problems := [*unfit, *graph_problems(scenario, setup.graphs), *dict.fromkeys(unknown)]:
        raise problems_in(str(setup.source or "scenario"), problems)
    return facts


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
    if setup.scenario.review and not setup.scenario.judge_llm:
        yield english("`review` has no model, so nothing will read the replies. Add `llm.model`.")
    if setup.files_left_out:
        yield english("The target takes no files, so the replay sends only the text of each message.")
    yield from dict.fromkeys(text for found in facts.values() for text in found.warnings)
