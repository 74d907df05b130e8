"""`run`: run a scenario's conversations, write the results whatever happens, and judge them if needed."""

from pathlib import Path

from simulator.core.eventloop import finish_before_cancelling, in_thread
from simulator.engine.state import Halt
from simulator.errors import RunError
from simulator.jobs.report import finalize_tables, write_report
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.segment import SegmentRunner, new_run
from simulator.runner.setup import CustomObjects, Setup, prepare
from simulator.scenario.checks import thresholds_of
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.overrides import Overrides
from simulator.scenario.secrets import Secrets
from simulator.store.journal import JournalIndex
from simulator.store.run import Run

NO_REPLY = "The bot gave no reply at all."


class JudgingFailed(RunError):
    """The conversations are complete, but the judging that a threshold needs is not."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


async def run_scenario(
    source: ScenarioSource,
    out: Path | None = None,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
    custom: CustomObjects | None = None,
) -> Run:
    setup = prepare(source, overrides, custom)
    check_judge_key(setup)
    async with new_run(setup, out, options or RunOptions()) as runner:
        return await run_and_finish(runner, setup, Shard())


async def run_and_finish(runner: SegmentRunner, setup: Setup, shard: Shard) -> Run:
    """If it is cancelled, it stops the conversations and still writes the results."""

    async def run_and_write() -> Run:
        return await write_results(runner, await runner.run(setup, shard))

    run = await finish_before_cancelling(run_and_write(), runner.interrupt)
    return await _judged(run, setup) if run.status == "finished" and _needs_judging(setup) else run


async def write_results(runner: SegmentRunner, halt: Halt | None) -> Run:
    folder, manifest = runner.folder, runner.manifest
    if not halt and not any(segment.bot.calls for segment in manifest.segments):
        halt = Halt("failed", NO_REPLY)
    manifest.status, manifest.detail = halt or Halt("finished")

    def write() -> Run:
        finalize_tables(folder, manifest, JournalIndex(folder.journal, manifest.targets))
        return write_report(Run(folder, manifest))

    try:
        return await in_thread(write)
    except RunError as error:
        raise RunError(f"{error}\nNothing finished is lost. Go on with: {folder.resume_command}") from None


def check_judge_key(setup: Setup) -> None:
    """Finds a missing key before the conversations are paid for."""
    judge = setup.scenario.judge
    if judge and _needs_judging(setup) and (model := judge.llm or setup.scenario.llm):
        Secrets(setup.source).resolve_llm(model, "judge.llm" if judge.llm else "llm")


def _needs_judging(setup: Setup) -> bool:
    return any(rule.figure == "judge" for rule in thresholds_of(setup.scenario))


async def _judged(run: Run, setup: Setup) -> Run:
    from simulator.jobs.judge import judge_run

    # The stored scenario lacks the keys that were written out.
    models = {key: value for key, value in setup.scenario.as_data().items() if key in ("llm", "judge")}
    try:
        return await judge_run(run, models)
    except RunError as error:
        raise JudgingFailed(str(error), Run(run.paths, run.paths.read_manifest())) from None
