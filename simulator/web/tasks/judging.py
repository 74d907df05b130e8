"""The jobs in which a model reads a stored run. Each returns its warnings."""

from typing import Any

from simulator.core.asking import agree
from simulator.core.language import translate
from simulator.errors import RunError
from simulator.web.tasks import JobContext


async def judge(
    context: JobContext, changes: dict[str, Any], model: dict[str, Any], by_criteria: bool = True
) -> list[str]:
    from simulator.jobs.judge.scoring import BY_CRITERIA, FOR_FINDINGS, score_folder

    context.start_practice(model)
    checks, overrides = BY_CRITERIA if by_criteria else FOR_FINDINGS, changes | context.overrides
    # The route has asked before real users' messages go to the model.
    scored = await score_folder(context.run_folder, checks, agree, overrides, None, context.report_progress)
    if scored.failure:
        raise RunError(scored.failure)
    return list(map(translate, scored.warnings))


async def review(context: JobContext, changes: dict[str, Any], model: dict[str, Any]) -> list[str]:
    return await judge(context, changes, model, by_criteria=False)
