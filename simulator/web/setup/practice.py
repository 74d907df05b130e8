"""The practice bot in the form: its app, its DSL file, and the set-up that one click runs."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from simulator.core.language import current_language, tr
from simulator.practice.apps import SCENARIOS, dsl_of
from simulator.practice.dsl import write_dsl
from simulator.practice.settings import USUAL_BUGS
from simulator.practice.support.bugs import CLOSING_PHRASES, PLANS
from simulator.practice.variables import BOT, KEYS
from simulator.targets.dify.app import App, FormField
from simulator.web.setup.form import Form, FormPersona
from simulator.web.setup.providers import STAND_IN
from simulator.web.setup.reading import form_of


def practice_app(app: str, lang: str) -> App:
    if app not in SCENARIOS:
        return App(tr("Practice bot"), "advanced-chat")
    dsl = dsl_of(app, lang)
    form = [
        FormField(variable=item["variable"], kind=item["type"], label=item["label"], options=item["options"])
        for item in dsl["workflow"]["graph"]["nodes"][0]["data"]["variables"]
    ]
    return App(
        dsl["app"]["name"], "advanced-chat", dsl["workflow"]["features"]["opening_statement"], form=form
    )


def practice_dsl(folder: Path, lang: str, app: str, *, is_fixed: bool) -> str | None:
    """Writes the file if it is missing, and returns its path from the folder. The survey has none."""
    if app not in SCENARIOS:
        return None
    path = f"uploads/practice-{app}-{'fixed-' * is_fixed}{lang}.yml"
    if not (folder / path).exists():
        (folder / path).parent.mkdir(exist_ok=True)
        write_dsl(folder / path, dsl_of(app, lang, () if is_fixed else USUAL_BUGS[app]))
    return path


def practice_example(app: str, lang: str) -> Form:
    """People or questions that fit the app, with their inputs."""
    scenario = SCENARIOS[app](lang) if app in SCENARIOS else {}
    return replace(form_of(scenario), population=scenario.get("population", {}))


def knowledge_practice(folder: Path) -> dict[str, Any]:
    """A whole scenario, which needs no model."""
    scenario = SCENARIOS["knowledge"](lang := current_language())
    dsl = practice_dsl(folder, lang, "knowledge", is_fixed=False)
    scenario["target"] |= {"url": BOT, "api_key": KEYS["knowledge"], "dsl": dsl}
    return {"name": tr("Practice"), **scenario, "ask": {"times": 3}, "load": {"think_time": 1}}


def practice_form() -> Form:
    lang = current_language()
    values = {
        "name": tr("Practice"),
        "bot_kind": "practice",
        "provider": STAND_IN,
        "model_name": STAND_IN,
        "price_input": "0",
        "price_output": "0",
        "purpose": "logs",
        "conversations": "80",
        "concurrency": "25",
        "phrases": CLOSING_PHRASES[lang],
        "max_turns": "8",
    }
    personas = [
        FormPersona(person["name"], tr("A customer of an online shop."))
        for person in SCENARIOS["support"](lang)["personas"]
    ]
    return Form(values, personas, {"plan": "{{ plan }}"}, {"plan": list(PLANS[lang])})
