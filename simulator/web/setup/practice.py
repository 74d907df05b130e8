"""The practice bot in the form: its app, its DSL file, and the set-up that one click runs."""

from pathlib import Path

from simulator.core.language import current_language, tr
from simulator.practice.support.bugs import CLOSING_PHRASES, PLANS
from simulator.practice.support.customers import support_scenario
from simulator.practice.support.dsl import form_fields, save_dsl
from simulator.practice.support.wording import WORDING
from simulator.practice.variables import BUGS
from simulator.targets.dify.app import App, FormField
from simulator.web.setup.form import Form, FormPersona
from simulator.web.setup.providers import STAND_IN


def practice_app(lang: str) -> App:
    form = [
        FormField(variable=item["variable"], kind=item["type"], label=item["label"], options=item["options"])
        for item in form_fields(lang)
    ]
    return App(WORDING[lang].app_name, "advanced-chat", WORDING[lang].opening_statement, form=form)


def practice_dsl(folder: Path, lang: str, *, is_fixed: bool) -> str:
    """Writes the file if it is missing, and returns its path from the folder."""
    path = f"uploads/practice-{'fixed-' * is_fixed}{lang}.yml"
    if not (folder / path).exists():
        (folder / path).parent.mkdir(exist_ok=True)
        save_dsl(folder / path, lang, () if is_fixed else BUGS)
    return path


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
        for person in support_scenario(lang)["personas"]
    ]
    return Form(values, personas, {"plan": "{{ plan }}"}, {"plan": list(PLANS[lang])})
