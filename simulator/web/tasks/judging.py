"""The jobs in which a model reads a stored run. Each returns its warnings."""

from typing import TYPE_CHECKING, Any

from simulator.core.language import translate
from simulator.errors import RunError

if TYPE_CHECKING:
    from simulator.web.child import JobContext


async def judge(context: "JobContext", changes: dict[str, Any], model: dict[str, Any]) -> list[str]:
    from simulator.jobs.judge import judge_folder

    context.start_practice(model)
    folder = context.folder / str(context.job.run)
    judged = await judge_folder(folder, changes | context.overrides, on_progress=context.report_progress)
    if judged.failure:
        raise RunError(judged.failure)
    return list(map(translate, judged.warnings))


async def review(context: "JobContext", changes: dict[str, Any], model: dict[str, Any]) -> list[str]:
    from simulator.jobs.judge.review import review_folder

    context.start_practice(model)
    folder = context.folder / str(context.job.run)
    reviewed = await review_folder(folder, changes | context.overrides, on_progress=context.report_progress)
    if reviewed.failure:
        raise RunError(reviewed.failure)
    return []
