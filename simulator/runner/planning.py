"""The model's work before a run. It begins only once the checks that cost nothing have passed."""

from pathlib import Path

from simulator.runner.fitting import with_fitting_people
from simulator.runner.rewordings import with_rewordings
from simulator.runner.setup import Setup
from simulator.runner.targets import preflight
from simulator.runner.topics import with_topics
from simulator.store.folder import RunFolder


async def planned(setup: Setup, out: Path | None = None, only: int | None = None) -> Setup:
    """`only` is the number of the one conversation that will be held, whose question is asked as written."""
    scenario = setup.scenario
    if out:
        RunFolder(out).refuse_if_used()
    if scenario.llm and (scenario.ask.model_forms or (scenario.population and setup.llm)):
        await preflight(setup)
    if only is None:
        setup = await with_rewordings(setup)
    return await with_topics(await with_fitting_people(setup, only), only)
