"""The variables by which a scenario names the practice bots and the stand-in model.

Whoever runs such a scenario starts them on free ports, so it works anywhere, and after a resume too.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from simulator.core.language import language_named
from simulator.practice.process import background_bot
from simulator.practice.settings import USUAL_BUGS, BotSettings
from simulator.scenario.secrets import endpoints_in

BOT, FIXED_BOT, MODEL = "${PRACTICE_BOT_URL}", "${PRACTICE_FIXED_BOT_URL}", "${PRACTICE_MODEL_URL}"
# As in Dify, the key chooses the app. As a variable, it is not withheld from the stored run.
KEY = "${PRACTICE_API_KEY}"
KEYS = {"support": KEY, "knowledge": "${PRACTICE_KNOWLEDGE_KEY}"}


def app_of(scenario: dict[str, Any]) -> str:
    keys = {endpoint.get("api_key") for _, endpoint in endpoints_in(scenario)}
    return "knowledge" if KEYS["knowledge"] in keys else "support"


def is_practice(scenario: dict[str, Any]) -> bool:
    return bool(_named(scenario))


def has_stand_in(scenario: dict[str, Any]) -> bool:
    return MODEL in _named(scenario)


@contextmanager
def practice_variables(scenario: dict[str, Any]) -> Iterator[dict[str, str]]:
    named, lang = _named(scenario), language_named(scenario.get("language")) or "en"
    app = app_of(scenario)
    values: dict[str, str] = {}
    with ExitStack() as bots:

        def start(bugs: tuple[str, ...]) -> str:
            settings = BotSettings(lang, latency=0.5, slots=30, app=app, bugs=bugs)
            return bots.enter_context(background_bot(settings))

        if named:
            values |= {BOT: start(USUAL_BUGS[app]), **dict.fromkeys(KEYS.values(), "app-practice")}
            values[MODEL] = values[BOT].removesuffix("/v1") + "/stand-in/v1"
        if FIXED_BOT in named:
            values[FIXED_BOT] = start(())
        yield {reference[2:-1]: value for reference, value in values.items()}


def _named(scenario: dict[str, Any]) -> set[str]:
    return {BOT, FIXED_BOT, MODEL} & {endpoint.get("url") for _, endpoint in endpoints_in(scenario)}
