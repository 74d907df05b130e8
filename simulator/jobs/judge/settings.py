"""The scorer's settings: the run's own, with those of --scenario and --set over them."""

from pathlib import Path

from simulator.core.asking import Ask
from simulator.core.money.budget import Budget
from simulator.errors import bad_input
from simulator.jobs.consent import allow_judge
from simulator.llm.client import ChatModel
from simulator.scenario.loading import load_scenario, scenario_data
from simulator.scenario.model import Scenario
from simulator.scenario.overrides import Overrides, key_parts
from simulator.scenario.secrets import Secrets, without_secrets
from simulator.store.folder import Manifest
from simulator.store.judgments import catch_up_spending
from simulator.store.real_logs import real_logs_of
from simulator.store.run import Run
from simulator.store.scores import STAND_IN

_OWN_SECTIONS = ("judge", "review", "llm", "budget", "thresholds")
_NAME_A_MODEL = ("llm", "llm.model", "judge", "judge.llm", "judge.llm.model")


def refuse_other_keys(overrides: Overrides) -> None:
    for key in overrides:
        if key_parts(key)[0] not in _OWN_SECTIONS:
            raise bad_input(
                "--set {key}: this command can change only: {sections}.",
                key=key,
                sections=", ".join(_OWN_SECTIONS),
            )


def names_a_model(overrides: Overrides, file: Path | None) -> bool:
    return bool(file) or any(key in _NAME_A_MODEL for key in overrides)


def settings_of(manifest: Manifest, overrides: Overrides, file: Path | None) -> tuple[Scenario, Path | None]:
    """With the file beside which keys are looked up."""
    stored_source = manifest.judge_source or manifest.source
    source = file or (Path(stored_source) if stored_source else None)
    given = scenario_data(file) if file else {}
    merged = manifest.scenario | {key: given[key] for key in _OWN_SECTIONS if key in given}
    return load_scenario(merged, overrides, source), source


def store_settings(manifest: Manifest, scenario: Scenario) -> None:
    """The run's own `llm` stays, as the record of what played its personas; a new price is taken."""
    used, played = without_secrets(scenario), manifest.scenario.get("llm")
    kept = {key: value for key, value in manifest.scenario.items() if key not in _OWN_SECTIONS}
    manifest.scenario = kept | {key: used[key] for key in _OWN_SECTIONS if key in used}
    if played:
        price = {key: value for key, value in (used.get("llm") or {}).items() if key == "price"}
        manifest.scenario["llm"] = price | played
    manifest.judge_llm = used.get("llm") if used.get("llm") != manifest.scenario.get("llm") else None


def judge_model(run: Run, scenario: Scenario, source: Path | None, ask: Ask) -> tuple[ChatModel, Budget]:
    """`source` is the file beside which keys are looked up. The budget counts all that the run has spent."""
    if not scenario.judge_llm:
        raise bad_input(
            "{run}: has no model for --with-model. Add --set llm.model=NAME, or a --scenario file that "
            "has `llm`.",
            run=run.folder,
        )
    key, secrets = "judge.llm" if scenario.judge and scenario.judge.llm else "llm", Secrets(source)
    llm = secrets.resolve_llm(scenario.judge_llm, key)
    if f"/{STAND_IN}/v1" in (llm.url or ""):
        llm = llm.model_copy(update={"model": STAND_IN})
    allow_judge(real_logs_of(run.manifest), run.manifest.logs_allowed_for, llm, ask)
    catch_up_spending(run.paths, run.manifest)
    budget = Budget(scenario.budget, earlier=run.manifest.spent)
    return ChatModel(llm, budget, secrets.redactor, key), budget
