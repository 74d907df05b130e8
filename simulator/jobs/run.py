"""`run`: run a scenario's conversations, write the results whatever happens, and judge them if needed."""

from pathlib import Path

from simulator.analysis.model import Summary
from simulator.core.language import english
from simulator.core.timing.eventloop import finish_before_cancelling, in_thread
from simulator.engine.state import Halt
from simulator.errors import RunError
from simulator.jobs.judging import check_judge, finish_judging, got_reply
from simulator.jobs.report import finalize_tables, write_report
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.forecast import confirm_large_run
from simulator.runner.planning import planned
from simulator.runner.segment import SegmentRunner, new_run
from simulator.runner.setup import CustomObjects, Setup, prepare, taking_turns
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.overrides import Overrides
from simulator.store.journal import JournalIndex
from simulator.store.real_logs import real_logs_in
from simulator.store.run import Run

NO_REPLY = english("The bot gave no reply at all.")


async def run_scenario(
    source: ScenarioSource,
    out: Path | None = None,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
    custom: CustomObjects | None = None,
) -> Run:
    setup, options = taking_turns(prepare(source, overrides, custom)), options or RunOptions()
    allowed_for: list[str] = []
    check_judge(setup, real_logs_in(setup.scenario.replay), allowed_for, options.ask)
    confirm_large_run(setup, options.ask_if_large)
    setup = await planned(setup, out)
    async with new_run(setup, out, options) as runner:
        runner.manifest.logs_allowed_for = allowed_for
        return await run_and_finish(runner, setup, Shard())


async def run_and_finish(
    runner: SegmentRunner, setup: Setup, shard: Shard, overrides: Overrides | None = None
) -> Run:
    """If it is cancelled, it stops the conversations and still writes the results."""

    async def run_and_write() -> Run:
        return await write_results(runner, await runner.run(setup, shard))

    run = await finish_before_cancelling(run_and_write(), runner.interrupt)
    return await finish_judging(run, setup.scenario, runner.stream, overrides)


async def write_results(runner: SegmentRunner, halt: Halt | None) -> Run:
    folder, manifest = runner.folder, runner.manifest
    if not halt and not got_reply(manifest):
        halt = Halt("failed", NO_REPLY)
    manifest.status, manifest.detail = halt or Halt("finished")

    def write() -> Run:
        finalize_tables(folder, manifest, JournalIndex(folder.journal, manifest.targets))
        return write_report(Run(folder, manifest))

    try:
        run = await in_thread(write)
        if manifest.detail == NO_REPLY and any(
            one.failed_requests for one in Summary.of(run).targets.values()
        ):
            # That is a verdict on the bot, so the run did its job.
            manifest.status, manifest.detail = "finished", None
            run = await in_thread(write)
        return run
    except RunError as error:
        raise RunError(
            english(
                "{error}\nNothing finished is lost. Go on with: {resume_command}",
                error=error,
                resume_command=folder.resume_command,
            )
        ) from None
