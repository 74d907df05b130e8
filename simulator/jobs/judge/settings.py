"""The settings of the judge's model: the run's own, with those of --scenario and --set over them."""

from pathlib import Path
from typing import Any

from simulator.core.money.budget import Budget
from simulator.llm.client import ChatModel
from simulator.scenario.loading import scenario_data
from simulator.scenario.model import Scenario
from simulator.scenario.secrets import Secrets
from simulator.store.folder import Manifest
from simulator.store.judgments import catch_up_spending
from simulator.store.run import Run

OWN_SECTIONS = ("judge", "llm", "budget", "thresholds")


def merged_settings(
    manifest: Manifest, scenario_file: Path | None, sections: tuple[str, ...] = OWN_SECTIONS
) -> dict[str, Any]:
    given = scenario_data(scenario_file) if scenario_file else {}
    return manifest.scenario | {key: given[key] for key in sections if key in given}


def judge_model(run: Run, scenario: Scenario, source: Path | None) -> tuple[ChatModel, Budget]:
    """`source` is the file beside which keys are looked up. The budget counts all that the run has spent."""
    own = scenario.judge and scenario.judge.llm
    key, llm = ("judge.llm", own) if own else ("llm", scenario.llm)
    assert llm
    secrets = Secrets(source)
    llm = secrets.resolve_llm(llm, key)
    catch_up_spending(run.paths, run.manifest)
    budget = Budget(scenario.budget, earlier=run.manifest.spent)
    return ChatModel(llm, budget, secrets.redactor, key), budget
