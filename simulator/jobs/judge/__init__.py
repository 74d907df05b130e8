"""A model scores each transcript of a run against the scenario's criteria."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from simulator.core.language import english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import ExitCode, InputError, RunError
from simulator.jobs.judge.asking import verdict_on
from simulator.jobs.judge.runner import JudgeRunner, OnProgress, Question, Tally
from simulator.jobs.judge.settings import OWN_SECTIONS, judge_model, merged_settings
from simulator.jobs.report import recover_run, write_report
from simulator.jobs.stored_people import stored_people
from simulator.scenario.loading import load_scenario
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides, key_parts
from simulator.scenario.secrets import without_secrets
from simulator.store.folder import Manifest, RunFolder
from simulator.store.judgments import Ledger, judgeable, pairs_of, write_judgments
from simulator.store.run import Run


class Judged(NamedTuple):
    run: Run
    # Why the job is not done: it stopped early, or nothing could be judged.
    failure: str | None
    warnings: list[str]

    @property
    def exit_code(self) -> ExitCode:
        if self.failure:
            return ExitCode.COULD_NOT_RUN
        rules = self.run.summary["thresholds"]
        return ExitCode.of_verdicts(rule["passed"] for rule in rules if rule["metric"].startswith("judge."))


async def judge_run(
    run: Run, overrides: Overrides | None = None, on_progress: OnProgress | None = None
) -> Run:
    """Judges a run whose folder the caller has locked, and rewrites its summary.

    If it stops early or can judge nothing, it writes what there is and then raises RunError.
    """
    judged = await _judge(run, overrides, None, on_progress)
    if judged.failure:
        raise RunError(judged.failure)
    return judged.run


async def judge_folder(
    path: Path,
    overrides: Overrides | None = None,
    scenario_file: Path | None = None,
    on_progress: OnProgress | None = None,
) -> Judged:
    """`scenario_file` replaces those of the run's `judge`, `llm`, `budget` and `thresholds` that it has."""
    for key in overrides or ():
        if key_parts(key)[0] not in OWN_SECTIONS:
            raise InputError(
                english(
                    "--set {key}: `judge` can change only: {own_sections}.",
                    key=key,
                    own_sections=", ".join(OWN_SECTIONS),
                )
            )
    folder = RunFolder(path)
    # Before the lock, which would make a folder of a mistyped path.
    folder.read_manifest()
    with folder.locked():
        run = await in_thread(lambda: recover_run(folder))
        run.manifest.judge_source = None
        return await _judge(run, overrides, scenario_file, on_progress)


async def _judge(
    run: Run, overrides: Overrides | None, scenario_file: Path | None, on_progress: OnProgress | None
) -> Judged:
    manifest = run.manifest
    if scenario_file:
        manifest.judge_source = str(scenario_file.absolute())
    stored_source = manifest.judge_source or manifest.source
    source = scenario_file or (Path(stored_source) if stored_source else None)
    scenario = load_scenario(merged_settings(manifest, scenario_file), overrides, source)
    if not (scenario.judge and scenario.criteria):
        raise InputError(
            english(
                "{scenario_file}: has no `judge.criteria`. Give them in a --scenario file, or with "
                '--set "judge.criteria.polite=The bot stays polite."',
                scenario_file=scenario_file or run.folder,
            )
        )
    model, budget = judge_model(run, scenario, source)
    async with model:
        _store_settings(manifest, scenario)
        run = Run(run.paths, manifest)
        # After a kill, old verdicts must not be shown under new criteria. The ledger still has them.
        run.paths.summary_file.unlink(missing_ok=True)
        run.paths.table_file("judgments").unlink(missing_ok=True)
        run.paths.write_manifest(manifest)
        criteria, chosen = scenario.judge.criteria, len(judgeable(run))
        person_of = stored_people(run)
        questions = (
            Question(
                pair.key, partial(verdict_on, criterion=criteria[pair.criterion], transcript=pair.transcript)
            )
            for pair in pairs_of(run, person_of)
        )
        with Ledger(run.paths.ledger_file) as ledger:
            runner = JudgeRunner(run, ledger, budget, model)
            try:
                tally = await runner.answer(questions, chosen * len(criteria), on_progress)
            finally:
                runner.save_spending()
                write_judgments(run, ledger, person_of)
                run = write_report(run)
    skipped = len(run.scan("conversations").select("conversation").collect()) - chosen
    return Judged(run, _failure(tally, runner.stopped), _warnings(tally, skipped))


def _store_settings(manifest: Manifest, scenario: Scenario) -> None:
    """The run's own `llm` stays, as the record of what played its personas; a new price is taken."""
    used, played = without_secrets(scenario), manifest.scenario.get("llm")
    kept = {key: value for key, value in manifest.scenario.items() if key not in OWN_SECTIONS}
    manifest.scenario = kept | {key: used[key] for key in OWN_SECTIONS if key in used}
    if played:
        price = {key: value for key, value in (used.get("llm") or {}).items() if key == "price"}
        manifest.scenario["llm"] = price | played
    manifest.judge_llm = used.get("llm") if used.get("llm") != manifest.scenario.get("llm") else None


def _failure(tally: Tally, stopped: RunError | None) -> str | None:
    if stopped:
        return english("Judging stopped early. {stopped} Run `judge` again to go on.", stopped=stopped)
    if not tally.total:
        return english("Nothing could be judged: no conversation has a reply and an ending of its own.")
    return (
        None
        if tally.answered
        else english("Nothing could be judged. {last_failure}", last_failure=tally.last_failure)
    )


def _warnings(tally: Tally, skipped: int) -> list[str]:
    warnings = []
    if skipped:
        warnings.append(
            english(
                "Conversations passed over, as they have no reply or were cut short by the persona "
                "model or the simulator: {skipped:,}.",
                skipped=skipped,
            )
        )
    if tally.failed and tally.answered:
        warnings.append(
            english(
                "{failed:,} of {total:,} judgments failed and count neither way; `judge` tries them "
                "again. The last: {last_failure}",
                failed=tally.failed,
                total=tally.total,
                last_failure=tally.last_failure,
            )
        )
    return warnings
