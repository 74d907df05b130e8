"""The end of a run: which checks a model is to do, and doing them."""

import polars as pl

from simulator.analysis.answers.rows import askings
from simulator.analysis.answers.scored import NEEDS_READER
from simulator.core.asking import Ask, refuse
from simulator.core.events import Scoring
from simulator.core.language import english, in_scenario_language
from simulator.errors import InputError, RunError
from simulator.jobs.consent import allow_judge
from simulator.outputs.stream import EventStream
from simulator.runner.setup import Setup
from simulator.scenario.checks import thresholds_of
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides
from simulator.scenario.secrets import Secrets
from simulator.scenario.steps import questions_of
from simulator.store.folder import Manifest
from simulator.store.judgments import checks_begun
from simulator.store.run import Run
from simulator.store.scores import ANSWER, JUDGE, REVIEW, read_scores


class JudgingFailed(RunError):
    """The conversations are complete, but their judging is not."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def checks_asked(scenario: Scenario) -> list[str]:
    """Expected answers in a persona file or in logs do not ask by themselves: those runs used to be free."""
    ruled = {rule.inner.figure for rule in thresholds_of(scenario)}
    written = scenario.personas if isinstance(scenario.personas, list) else []
    has_keys = scenario.questions or any(questions_of(persona.script, None) for persona in written)
    asked = {
        JUDGE: "judge" in ruled,
        ANSWER: has_keys or "answers" in ruled or scenario.review,
        REVIEW: scenario.review,
    }
    return [check for check, is_asked in asked.items() if is_asked and scenario.judge_llm]


def check_judge(setup: Setup, logs: str | None, allowed_for: list[str], ask: Ask) -> None:
    """Finds a missing key, and asks about real `logs`, before the conversations are paid for."""
    scenario = setup.scenario
    if scenario.judge_llm and checks_asked(scenario):
        key = "judge.llm" if scenario.judge and scenario.judge.llm else "llm"
        allow_judge(logs, allowed_for, Secrets(setup.source).resolve_llm(scenario.judge_llm, key), ask)


def got_reply(manifest: Manifest) -> bool:
    return any(segment.bot.calls for segment in manifest.segments)


def checks_due(run: Run) -> list[str]:
    """Those that the scenario asks for, and criteria once they have begun, are carried to the end."""
    if run.status != "finished" or not got_reply(run.manifest):
        return []
    asked, begun = checks_asked(run.scenario), checks_begun(run.paths)
    if not (asked or begun):
        return []
    unreached = read_scores(run).filter(pl.col("model").is_null()).select("check").unique().collect()["check"]
    due = []
    if run.scenario.criteria and (
        JUDGE in unreached if run.paths.table_file("judgments").exists() else JUDGE in asked
    ):
        due.append(JUDGE)
    due += [name for name in asked if name != JUDGE and (name in unreached or name not in begun)]
    if ANSWER in due and askings(run).filter(NEEDS_READER).head(1).collect().is_empty():
        due.remove(ANSWER)
    return due


async def finish_judging(
    run: Run, scenario: Scenario, stream: EventStream, overrides: Overrides | None = None, ask: Ask = refuse
) -> Run:
    """`scenario` has the keys that were written out, which the stored one lacks."""
    if not (due := checks_due(run)):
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

    def show(done: int, total: int) -> None:
        stream.publish([Scoring(done, total)])

    # Apart, since only the criteria fail the run when they stay unjudged. The verdict tells of the others.
    for checks in filter(None, ([JUDGE] * (JUDGE in due), [name for name in due if name != JUDGE])):
        try:
            with in_scenario_language(scenario.language):
                run, failure, _ = await score_run(run, checks, ask, models, on_progress=show)
        except InputError as error:
            if JUDGE in checks and JUDGE in checks_asked(scenario):
                raise
            stream.warn(english("Some conversations are not judged. {error}", error=error))
            continue
        except RunError as error:
            raise JudgingFailed(str(error), Run(run.paths, run.paths.read_manifest())) from None
        if failure and JUDGE in checks:
            raise JudgingFailed(failure, run)
        if failure:
            stream.warn(failure)
    return run
