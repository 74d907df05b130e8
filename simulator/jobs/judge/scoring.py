"""`judge`, `findings --with-model` and the end of a run: a model scores the stored conversations."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from simulator.core.asking import Ask
from simulator.core.language import english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import ExitCode, bad_input
from simulator.jobs.judge.runner import JudgeRunner, OnProgress, Tally
from simulator.jobs.judge.settings import (
    judge_model,
    names_a_model,
    refuse_other_keys,
    settings_of,
    store_settings,
)
from simulator.jobs.judge.tables import CHECKS, write_score_tables
from simulator.jobs.report import recover_run, write_report
from simulator.scenario.overrides import Overrides
from simulator.store.files import delete
from simulator.store.folder import RunFolder
from simulator.store.judgments import Ledger, judgeable
from simulator.store.run import Run
from simulator.store.scores import ANSWER, JUDGE, REVIEW, TABLE_OF, read_scores

# The checks of each command.
BY_CRITERIA, FOR_FINDINGS = (JUDGE,), (ANSWER, REVIEW)


class Scored(NamedTuple):
    run: Run
    # Why the job is not done: it stopped early, or what it found cannot be relied on.
    failure: str | None
    warnings: list[str]

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.COULD_NOT_RUN if self.failure else self.run.exit_code


async def score_folder(
    path: Path,
    checks: Sequence[str],
    ask: Ask,
    overrides: Overrides | None = None,
    scenario_file: Path | None = None,
    on_progress: OnProgress | None = None,
) -> Scored:
    """A model that `overrides` or `scenario_file` names scores again what another model has scored."""
    folder, overrides = RunFolder(path), overrides or {}
    refuse_other_keys(overrides)
    # Before the lock, which would make a folder of a mistyped path.
    folder.read_manifest()
    with folder.locked():
        run = await in_thread(lambda: recover_run(folder))
        if JUDGE in checks:
            run.manifest.judge_source = str(scenario_file.absolute()) if scenario_file else None
        alone = names_a_model(overrides, scenario_file)
        return await score_run(run, checks, ask, overrides, scenario_file, on_progress, alone=alone)


async def score_run(
    run: Run,
    checks: Sequence[str],
    ask: Ask,
    overrides: Overrides,
    scenario_file: Path | None = None,
    on_progress: OnProgress | None = None,
    *,
    alone: bool = False,
) -> Scored:
    """For a folder that the caller has locked. Whatever happens, it writes the scores and the report."""
    folder, manifest = run.paths, run.manifest
    scenario, source = settings_of(manifest, overrides, scenario_file)
    if JUDGE in checks and not scenario.criteria:
        raise bad_input(
            "{scenario_file}: has no `judge.criteria`. Give them in a --scenario file, or with "
            '--set "judge.criteria.polite=The bot stays polite."',
            scenario_file=scenario_file or run.folder,
        )
    model, budget = judge_model(run, scenario, source, ask)
    async with model:
        # Criteria and thresholds become part of the run. For findings, settings last only for the command.
        if JUDGE in checks:
            store_settings(manifest, scenario)
        run = Run(folder, manifest)
        chosen = [CHECKS[name](run, scenario) for name in checks]
        # After a kill, old scores must not be shown under new settings. The ledger still has them.
        for file in (folder.summary_file, *(folder.table_file(TABLE_OF[name]) for name in checks)):
            delete(file)
        folder.write_manifest(manifest)
        try:
            with Ledger(folder) as ledger:
                tally = await JudgeRunner(run, ledger, budget, model, alone=alone).answer(chosen, on_progress)
        finally:
            write_score_tables(run, scenario, checks)
            run = write_report(run)
    failure = _failure(run, tally) or (_doubt(run, tally) if REVIEW in checks else None)
    return Scored(run, failure, _warnings(run, tally))


def _failure(run: Run, tally: Tally) -> str | None:
    if tally.stopped:
        return english(
            "The model stopped early. {stopped} What it answered is kept, and is not paid for again.",
            stopped=tally.stopped,
        )
    if not tally.total and judgeable(run).is_empty():
        return english("Nothing could be judged: no conversation has a reply and an ending of its own.")
    if tally.total and not tally.answered:
        return english("Nothing could be judged. {last_failure}", last_failure=tally.last_failure)
    return None


def _doubt(run: Run, tally: Tally) -> str | None:
    """No findings would read as a healthy bot, so they need an answer on every conversation."""
    results = set(
        read_scores(run).filter(pl.col("check") == REVIEW).select("passed").unique().collect()["passed"]
    )
    if False in results or None not in results:
        return None
    if tally.failed:
        return _some_failed(tally)
    return english("The model noted failures, but none of its quotes is in a transcript. Try a larger model.")


def _some_failed(tally: Tally) -> str:
    return english(
        "{failed:,} of {total:,} judgments failed and count neither way; the same command tries them "
        "again. The last: {last_failure}",
        failed=tally.failed,
        total=tally.total,
        last_failure=tally.last_failure,
    )


def _warnings(run: Run, tally: Tally) -> list[str]:
    warnings = [_some_failed(tally)] if tally.failed and tally.answered else []
    if skipped := len(run.scan("conversations").select("conversation").collect()) - len(judgeable(run)):
        warnings.append(
            english(
                "Conversations passed over, as they have no reply or were cut short by the persona "
                "model or the simulator: {skipped:,}.",
                skipped=skipped,
            )
        )
    return warnings
