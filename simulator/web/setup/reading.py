"""From a scenario to the form. What the form has no field for stays in its `base`."""

import json
from pathlib import Path
from typing import Any

from simulator.practice.variables import BOT, FIXED_BOT, app_of
from simulator.scenario.loading import paths_in
from simulator.scenario.model import Scenario
from simulator.scenario.provider_keys import OPENAI_URL
from simulator.scenario.secrets import endpoints_in, is_withheld, without_secrets
from simulator.scenario.target_kinds import KINDS
from simulator.scenario.validation import validate
from simulator.scenario.values import Data
from simulator.web.keys import KeyStore, new_variable
from simulator.web.setup.fields import OF_SCENARIO, of_bot, of_model, values_of
from simulator.web.setup.form import Form
from simulator.web.setup.persona_rows import row_of
from simulator.web.setup.providers import provider_of
from simulator.web.setup.purposes import purpose_of
from simulator.web.setup.question_rows import row_of_question


def opened_form(written: Data, where: str, keys: KeyStore, folder: Path) -> Form:
    """A key that is written out in the scenario moves to `keys`, so the browser gets only its variable."""
    scenario = validate(Scenario, written, where)
    data, whole = without_secrets(scenario), dict(endpoints_in(scenario.as_data()))
    for section, endpoint in endpoints_in(data):
        found: dict[str, Any] = {}
        endpoint.update(_with_variables(endpoint, whole[section], found))
        for name, value in found.items():
            if not is_withheld(value):
                keys.put(name, endpoint.get("url") or OPENAI_URL, str(value))
    for holder, key in paths_in(data):
        # A run stores whole paths.
        if (path := Path(holder[key])).is_relative_to(folder):
            holder[key] = path.relative_to(folder).as_posix()
    return form_of(data)


def _with_variables(stored: Any, whole: Any, found: dict[str, Any]) -> Any:
    if isinstance(stored, dict):
        return {key: _with_variables(value, whole[key], found) for key, value in stored.items()}
    if isinstance(stored, list):
        return [_with_variables(*pair, found) for pair in zip(stored, whole, strict=True)]
    if not is_withheld(stored):
        return stored
    found[name := new_variable("API_KEY")] = whole
    return f"${{{name}}}"


def form_of(data: Data) -> Form:
    first, second = [*targets_of(data).values(), {}, {}][:2]
    purpose, kind = purpose_of(data), kind_of(first)
    values = {"name": data.get("name") or "", "bot_kind": kind, "practice_app": app_of(data)}
    values |= {"purpose": purpose, "opened_purpose": purpose, **values_of(OF_SCENARIO, data)}
    values |= values_of(of_bot("bot", kind), first) | values_of(of_bot("bot2", kind), second)
    if llm := data.get("llm"):
        values["provider"] = provider_of(llm)
        values |= values_of(of_model(values["provider"]), with_url(llm))
    personas, questions = (data.get(key) for key in ("personas", "questions"))
    inputs, own = inputs_of(first), inputs_of(second or first)
    return Form(
        values,
        list(map(row_of, personas)) if isinstance(personas, list) else [],
        inputs,
        base=json.dumps(data, ensure_ascii=False) if data else "",
        questions=list(map(row_of_question, questions)) if isinstance(questions, list) else [],
        inputs2={name: own.get(name, "") for name in inputs | own if own.get(name) != inputs.get(name)},
    )


def with_url(llm: Data) -> Data:
    return llm | {"url": llm.get("url") or OPENAI_URL}


def inputs_of(target: Data) -> dict[str, str]:
    return {name: _as_text(value) for name, value in target.get("inputs", {}).items()}


def targets_of(data: Data) -> dict[str, Data]:
    return data.get("targets") or ({"": data["target"]} if data.get("target") else {})


def kind_of(target: Data) -> str:
    if target.get("url") in (BOT, FIXED_BOT):
        return "practice"
    # A kind with no fields of its own keeps its keys, and shows only its URL and key.
    kind: str = target.get("type", "dify")
    return (KINDS[kind].platform if kind in KINDS else None) or (kind if kind == "openai" else "http")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
