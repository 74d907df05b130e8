"""From a scenario to the form. What the form has no field for stays in its `base`."""

import json
from pathlib import Path
from typing import Any

from simulator.practice.variables import BOT, FIXED_BOT
from simulator.scenario.model import Scenario
from simulator.scenario.provider_keys import OPENAI_URL
from simulator.scenario.secrets import endpoints_in, is_withheld, without_secrets
from simulator.scenario.target_kinds import KINDS
from simulator.scenario.validation import validate
from simulator.web.keys import KeyStore, new_variable
from simulator.web.setup.form import Form
from simulator.web.setup.persona_rows import row_of
from simulator.web.setup.providers import provider_of
from simulator.web.setup.purposes import purpose_values, shown

Data = dict[str, Any]
FILE_KEYS = ("replay", "reference")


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
    for holder in (data, *targets_of(data).values()):
        for key in ("personas", "dsl", *FILE_KEYS):
            # A run stores whole paths.
            if isinstance(path := holder.get(key), str) and Path(path).is_relative_to(folder):
                holder[key] = Path(path).relative_to(folder).as_posix()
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
    targets: list[Data] = [*targets_of(data).values(), {}, {}]
    first, second = targets[:2]
    llm, stop, budget = (data.get(key) or {} for key in ("llm", "stop", "budget"))
    personas, provider = data.get("personas"), provider_of(llm)
    values = {
        "name": data.get("name"),
        "bot_kind": _kind_of(first),
        "bot_type": first.get("type"),
        "query_input": first.get("query_input"),
        "dsl": first.get("dsl"),
        "persona_file": personas if isinstance(personas, str) else None,
        **{key: data.get(key) for key in FILE_KEYS},
        "log_columns": data.get("log_columns") and json.dumps(data["log_columns"], ensure_ascii=False),
        "phrases": "\n".join(stop.get("phrases", ())),
        "max_turns": shown(stop.get("max_turns")),
        "cap_usd": shown(budget.get("usd")),
        "cap_tokens": shown(budget.get("tokens")),
        **purpose_values(data),
    }
    for bot, target in (("bot", first), ("bot2", second)):
        if _kind_of(target) != "practice":
            values |= {f"{bot}_{field}": target.get(field) for field in ("url", "model")}
            values[f"{bot}_key"] = target.get("api_key")
    if llm:
        price = llm.get("price") or {}
        values |= {
            "provider": provider,
            "model_url": llm.get("url") or OPENAI_URL,
            "model_name": llm["model"],
            "model_key": llm["headers"]["api-key"] if provider == "azure" else llm.get("api_key"),
            "price_input": shown(price.get("input")),
            "price_output": shown(price.get("output")),
        }
    return Form(
        {field: value or "" for field, value in values.items()},
        [row_of(persona) for persona in personas] if isinstance(personas, list) else [],
        {name: _as_text(value) for name, value in first.get("inputs", {}).items()},
        base=json.dumps(data, ensure_ascii=False) if data else "",
    )


def targets_of(data: Data) -> dict[str, Data]:
    return data.get("targets") or ({"": data["target"]} if data.get("target") else {})


def _kind_of(target: Data) -> str:
    if target.get("url") in (BOT, FIXED_BOT):
        return "practice"
    # A kind with no fields of its own keeps its keys, and shows only its URL and key.
    kind: str = target.get("type", "dify")
    return (KINDS[kind].platform if kind in KINDS else None) or (kind if kind == "openai" else "http")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
