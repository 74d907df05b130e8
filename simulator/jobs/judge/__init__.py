"""A model scores each transcript of a run against the scenario's criteria."""

from pathlib import Path
from typing import NamedTuple

from simulator.core.budget import Budget
from simulator.core.eventloop import in_thread
from simulator.errors import ExitCode, InputError, RunError
from simulator.jobs.judge.runner import JudgeRunner, OnProgress
from simulator.jobs.report import recover_run, write_report
from simulator.llm.client import ChatModel
from simulator.scenario.loading import load_scenario, scenario_data
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides, key_parts
from simulator.scenario.secrets import Secrets, without_secrets
from simulator.store.folder import Manifest, RunFolder
from simulator.store.judgments import Ledger, write_judgments
from simulator.store.run import Run

_OWN_SECTIONS = ("judge", "llm", "budget", "thresholds")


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
        if key_parts(key)[0] not in _OWN_SECTIONS:
            raise InputError(f"--set {key}: `judge` can change only: {', '.join(_OWN_SECTIONS)}.")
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
    given = scenario_data(scenario_file) if scenario_file else {}
    data = manifest.scenario | {key: given[key] for key in _OWN_SECTIONS if key in given}
    scenario = load_scenario(data, overrides, source)
    if not scenario.judge:
        raise InputError(
            f"{scenario_file or run.folder}: has no `judge.criteria`. Give them in a --scenario file, "
            'or with --set "judge.criteria.polite=The bot stays polite."'
        )
    key, llm = ("judge.llm", scenario.judge.llm) if scenario.judge.llm else ("llm", scenario.llm)
    assert llm
    secrets = Secrets(source)
    llm = secrets.resolve_llm(llm, key)
    if run.paths.ledger_file.exists():
        with Ledger(run.paths) as ledger:
            ledger.catch_up(manifest)
    budget = Budget(scenario.budget, earlier=manifest.spent)
    async with ChatModel(llm, budget, secrets.redactor, key) as model:
        _store_settings(manifest, scenario)
        run = Run(run.paths, manifest)
        # After a kill, old verdicts must not be shown under new criteria. The ledger still has them.
        run.paths.summary_file.unlink(missing_ok=True)
        run.paths.table_file("judgments").unlink(missing_ok=True)
        run.paths.write_manifest(manifest)
        with Ledger(run.paths) as ledger:
            runner = JudgeRunner(run, scenario.judge.criteria, ledger, budget)
            try:
                await runner.judge(model, on_progress)
            finally:
                runner.save_spending()
                write_judgments(run, ledger)
                run = write_report(run)
    return Judged(run, _failure(runner), _warnings(runner))


def _store_settings(manifest: Manifest, scenario: Scenario) -> None:
    """The run's own `llm` stays, as the record of what played its personas; a new price is taken."""
    used, played = without_secrets(scenario), manifest.scenario.get("llm")
    kept = {key: value for key, value in manifest.scenario.items() if key not in _OWN_SECTIONS}
    manifest.scenario = kept | {key: used[key] for key in _OWN_SECTIONS if key in used}
    if played:
        price = {key: value for key, value in (used.get("llm") or {}).items() if key == "price"}
        manifest.scenario["llm"] = price | played
    manifest.judge_llm = used.get("llm") if used.get("llm") != manifest.scenario.get("llm") else None


def _failure(runner: JudgeRunner) -> str | None:
    if runner.stopped:
        return f"Judging stopped early. {runner.stopped} Run `judge` again to go on."
    if not runner.total:
        return "Nothing could be judged: no conversation has a reply and an ending of its own."
    return None if runner.judged else f"Nothing could be judged. {runner.last_failure}"


def _warnings(runner: JudgeRunner) -> list[str]:
    warnings = []
    if runner.skipped:
        warnings.append(
            f"Conversations passed over, as they have no reply or were cut short by the persona model or "
            f"the simulator: {runner.skipped:,}."
        )
    if runner.failed and runner.judged:
        warnings.append(
            f"{runner.failed:,} of {runner.total:,} judgments failed and count neither way; `judge` tries "
            f"them again. The last: {runner.last_failure}"
        )
    return warnings
