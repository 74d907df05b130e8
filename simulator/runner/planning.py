"""The model's work before a run. It begins only once the checks that cost nothing have passed."""

from operator import mul
from pathlib import Path

from simulator.runner.fitting import to_fit, with_fitting_people
from simulator.runner.rewordings import to_reword, with_rewordings
from simulator.runner.setup import Setup
from simulator.runner.targets import preflight
from simulator.runner.topics import to_plan, with_topics
from simulator.store.folder import RunFolder

# Read and written for a question, a persona, the subjects and an errand. They serve only the estimate.
_TOKENS = ((330, 100), (120, 60), (1000, 300), (70, 50))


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


def planning_tokens(setup: Setup) -> tuple[int, int]:
    """Roughly what the model reads and writes in `planned`."""
    counts = (len(to_reword(setup)), len(to_fit(setup)), *to_plan(setup))
    read, written = (sum(map(mul, counts, each)) for each in zip(*_TOKENS, strict=True))
    return read, written
