"""The jobs that hold conversations."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from simulator.core.asking import agree
from simulator.core.records import RunEstimate
from simulator.runner.executor import RunOptions
from simulator.store.folder import RunFolder
from simulator.web.tasks import JobContext

_ESTIMATE_TRIES = 3
# An empty file in a run's folder: the user set its cap, and no estimate did.
_OWN_CAP = ".own-cap"


def has_own_cap(folder: RunFolder) -> bool:
    return (folder.path / _OWN_CAP).exists()


async def run(context: JobContext, scenario: dict[str, Any], own_cap: bool = False) -> None:
    from simulator.jobs.run import run_scenario

    context.start_practice(scenario)
    with _new_run(context, own_cap) as out:
        await run_scenario(scenario, out, context.overrides, _with_consent(context))


async def resume(context: JobContext, budget: dict[str, float | None], retry: list[str]) -> None:
    from simulator.jobs.resume import resume_run

    folder = RunFolder(context.run_folder)
    context.start_practice(folder.read_manifest().scenario)
    caps = {f"budget.{unit}": cap for unit, cap in budget.items()}
    await resume_run(folder.path, {**context.overrides, **caps}, _with_consent(context), retry=retry)


async def capacity(
    context: JobContext,
    scenario: dict[str, Any],
    lowest: int,
    highest: int,
    step_seconds: float,
    own_cap: bool = False,
) -> None:
    from simulator.jobs.capacity import find_capacity

    context.start_practice(scenario)
    with _new_run(context, own_cap) as out:
        await find_capacity(scenario, (lowest, highest), step_seconds, out, options=context.options)


async def retest(
    context: JobContext, source: str, findings: list[str], changes: dict[str, str], bots: dict[str, Any]
) -> None:
    from simulator.jobs.retest import retest_run

    context.start_practice(bots)
    overrides = context.overrides | changes
    await retest_run(context.folder / source, findings, context.run_folder, overrides, context.options)


async def estimate(context: JobContext, scenario: dict[str, Any]) -> RunEstimate:
    """A bot that fails for some people still gets an estimate, and with it a cap."""
    from simulator.jobs.check import ConversationFailed, check_scenario

    context.start_practice(scenario)
    for attempt in range(_ESTIMATE_TRIES - 1):
        with suppress(ConversationFailed):
            return (await check_scenario(scenario, outputs=[context.live], attempt=attempt))[0]
    return (await check_scenario(scenario, outputs=[context.live], attempt=_ESTIMATE_TRIES - 1))[0]


@contextmanager
def _new_run(context: JobContext, own_cap: bool) -> Iterator[Path]:
    out = context.run_folder
    try:
        yield out
    finally:
        if own_cap and out.is_dir():
            (out / _OWN_CAP).touch()


def _with_consent(context: JobContext) -> RunOptions:
    """The route has asked before real users' messages go to the judge."""
    return replace(context.options, ask=agree)
