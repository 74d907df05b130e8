"""The model of a command that writes a file: from its flags, and from a scenario."""

from pathlib import Path
from typing import Any

from simulator.core.language import joined
from simulator.core.language.sentence import problems_by_key
from simulator.errors import bad_input
from simulator.scenario.checks import problems_of
from simulator.scenario.loading import scenario_data
from simulator.scenario.model import LlmSettings, Scenario
from simulator.scenario.validation import problems_in, validate

_DEFAULT_CONCURRENCY = 8


def model_settings(
    scenario: Path | None, command: str, flags: dict[str, Any], language: str | None = None
) -> tuple[Scenario, LlmSettings]:
    """Checks only the keys that it uses, since the scenario may name the file that is being written."""
    data = scenario_data(scenario) if scenario else {}
    where = str(scenario or command)
    llm = data.get("llm", {})
    if isinstance(llm, dict):
        llm = {"concurrency": _DEFAULT_CONCURRENCY} | llm | {key: flag for key, flag in flags.items() if flag}
        if "model" not in llm:
            raise bad_input("--model: is required. Name a model, or give a --scenario that has `llm.model`.")
        if scenario and isinstance(ca_file := llm.get("ca_file"), str):
            llm["ca_file"] = str(scenario.parent / Path(ca_file).expanduser())
    language = language or data.get("language")
    used = {
        "llm": llm,
        "language": language,
        "budget": data.get("budget", {}),
        "encoding": data.get("encoding"),
        "log_columns": data.get("log_columns", {}),
    }
    partial = validate(Scenario, used, where)
    found = problems_by_key(joined(problems_of(partial), "\n"))
    if problems := [line for key, _, line in found if key and key.startswith(("llm", "budget"))]:
        raise problems_in(where, problems)
    assert partial.llm
    return partial, partial.llm
