"""The job that holds the conversations behind findings again."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulator.web.child import JobContext


async def retest(
    context: "JobContext", source: str, findings: list[str], changes: dict[str, str], bots: dict[str, Any]
) -> None:
    from simulator.jobs.retest import retest_run

    context.start_practice(bots)
    out = context.folder / str(context.job.run)
    await retest_run(context.folder / source, findings, out, context.overrides | changes, context.options)
