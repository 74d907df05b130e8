"""The jobs that hold conversations."""

from typing import TYPE_CHECKING, Any

from simulator.store.folder import RunFolder

if TYPE_CHECKING:
    from simulator.web.child import JobContext


async def run(context: "JobContext", scenario: dict[str, Any]) -> None:
    from simulator.jobs.run import run_scenario

    context.start_practice(scenario)
    await run_scenario(scenario, context.folder / str(context.job.run), options=context.options)


async def resume(context: "JobContext", budget: dict[str, float], retry: list[str]) -> None:
    from simulator.jobs.resume import resume_run

    folder = RunFolder(context.folder / str(context.job.run))
    context.start_practice(folder.read_manifest().scenario)
    caps = {f"budget.{unit}": cap for unit, cap in budget.items()}
    await resume_run(folder.path, {**context.overrides, **caps}, context.options, retry=retry)
