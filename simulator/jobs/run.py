"""`run`: run a scenario's conversations, write the results whatever happens, and judge them if needed."""

from pathlib import Path

import polars as pl

from simulator.analysis.model import Summary
from simulator.core.asking import agree
from simulator.core.language import english
from simulator.core.timing.eventloop import finish_before_cancelling, in_thread
from simulator.engine.state import Halt
from simulator.errors import InputError, RunError
from simulator.jobs.report import finalize_tables, write_report
from simulator.outputs.stream import EventStream
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.forecast import confirm_large_run
from simulator.runner.segment import SegmentRunner, new_run
from simulator.runner.setup import CustomObjects, Setup, prepare, taking_turns
from simulator.scenario.checks import thresholds_of
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides
from simulator.scenario.secrets import Secrets
from simulator.store.folder import Manifest
from simulator.store.journal import JournalIndex
from simulator.store.run import Run
from simulator.store.scores import JUDGE

NO_REPLY = english("The bot gave no reply at all.")


class JudgingFailed(RunError):
    """The conversations are complete, but their judging is not."""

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
    setup, options = taking_turns(prepare(source, overrides, custom)), options or RunOptions()
    check_judge_key(setup)
    confirm_large_run(setup, options.ask_if_large)
    async with new_run(setup, out, options) as runner:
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
    if not halt and not _got_reply(manifest):
        halt = Halt("failed", NO_REPLY)
    manifest.status, manifest.detail = halt or Halt("finished")

    def write() -> Run:
        finalize_tables(folder, manifest, JournalIndex(folder.journal, manifest.targets))
        return write_report(Run(folder, manifest))

    try:
        run = await in_thread(write)
        if manifest.detail == NO_REPLY and _bot_failed(run):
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


def _got_reply(manifest: Manifest) -> bool:
    return any(segment.bot.calls for segment in manifest.segments)


def _bot_failed(run: Run) -> bool:
    return any(target.failed_requests for target in Summary.of(run).targets.values())


def check_judge_key(setup: Setup) -> None:
    """Finds a missing key before the conversations are paid for."""
    judge = setup.scenario.judge
    if judge and _needs_judging(setup.scenario) and (model := judge.llm or setup.scenario.llm):
        Secrets(setup.source).resolve_llm(model, "judge.llm" if judge.llm else "llm")


def judging_is_due(run: Run) -> bool:
    """A threshold needs it, or it has begun. Either way it is carried to the end."""
    if run.status != "finished" or not run.scenario.criteria or not _got_reply(run.manifest):
        return False
    if not run.paths.table_file("judgments").exists():
        return _needs_judging(run.scenario)
    not_reached = run.scan("judgments").filter(pl.col("model").is_null()).head(1)
    return run.paths.ledger_file.exists() and not not_reached.collect().is_empty()


async def finish_judging(
    run: Run, scenario: Scenario, stream: EventStream, overrides: Overrides | None = None
) -> Run:
    """`scenario` has the keys that were written out, which the stored one lacks."""
    if not judging_is_due(run):
        return run
    from simulator.jobs.judge.scoring import score_run

    models = {key: value for key, value in scenario.as_data().items() if key in ("llm", "judge")}
    if own := run.manifest.judge_llm:
        # A key that was given for the personas' server must not go to another server.
        same_server = own.get("url") == models.get("llm", {}).get("url")
        models["llm"] = own
        models |= {
            key: value for key, value in (overrides or {}).items() if same_server and key.startswith("llm.")
        }
    try:
        scored = await score_run(run, [JUDGE], agree, models)
    except InputError as error:
        if _needs_judging(scenario):
            raise
        stream.warn(english("Some conversations are not judged. Run `judge` to go on. {error}", error=error))
        return run
    except RunError as error:
        raise JudgingFailed(str(error), Run(run.paths, run.paths.read_manifest())) from None
    if scored.failure:
        raise JudgingFailed(scored.failure, scored.run)
    return scored.run


def _needs_judging(scenario: Scenario) -> bool:
    return any(rule.inner.figure == "judge" for rule in thresholds_of(scenario))
