"""The variables by which a scenario names the practice bots and the stand-in model.

Whoever runs such a scenario starts them on free ports, so it works anywhere, and after a resume too.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from typing import Any

import msgspec

from simulator.core.language import language_named
from simulator.errors import bad_input
from simulator.practice.process import background_bot
from simulator.practice.settings import USUAL_BUGS, BotSettings
from simulator.scenario.secrets import endpoints_in

BOT, FIXED_BOT, MODEL = "${PRACTICE_BOT_URL}", "${PRACTICE_FIXED_BOT_URL}", "${PRACTICE_MODEL_URL}"
# As in Dify, the key chooses the app. As a variable, it is not withheld from the stored run.
KEY = "${PRACTICE_API_KEY}"
KEYS = {
    "support": KEY,
    **{app: f"${{PRACTICE_{app.upper()}_KEY}}" for app in ("knowledge", "survey", "expense")},
}
VARIABLES = (BOT, FIXED_BOT, MODEL, *KEYS.values())
# A target with this header says how its bot differs from the defaults. `demo` writes it.
_SETTINGS = "X-Practice-Settings"


def app_of(scenario: dict[str, Any]) -> str:
    keys = {endpoint.get("api_key") for _, endpoint in endpoints_in(scenario)}
    return next((app for app, key in KEYS.items() if key in keys), "support")


def practice_target(url: str, settings: BotSettings) -> dict[str, Any]:
    """From this, a resume, a retest or a new run starts the same bot again."""
    usual = asdict(BotSettings(settings.lang, app=settings.app))
    own = {name: value for name, value in asdict(settings).items() if value != usual[name]}
    return {"url": url, "api_key": KEYS[settings.app], "headers": {_SETTINGS: json.dumps(own)}}


def is_practice(scenario: dict[str, Any]) -> bool:
    return bool(_named(scenario))


def has_stand_in(scenario: dict[str, Any]) -> bool:
    return MODEL in _named(scenario)


@contextmanager
def practice_variables(scenario: dict[str, Any]) -> Iterator[dict[str, str]]:
    named = _named(scenario)
    values: dict[str, str] = {}
    with ExitStack() as bots:

        def start(url: str) -> str:
            return bots.enter_context(background_bot(_settings_of(scenario, url)))

        if named:
            values |= {BOT: start(BOT), **dict.fromkeys(KEYS.values(), "app-practice")}
            values[MODEL] = values[BOT].removesuffix("/v1") + "/stand-in/v1"
        if FIXED_BOT in named:
            values[FIXED_BOT] = start(FIXED_BOT)
        yield {reference[2:-1]: value for reference, value in values.items()}


def _settings_of(scenario: dict[str, Any], url: str) -> BotSettings:
    lang, app = language_named(scenario.get("language")) or "en", app_of(scenario)
    settings = BotSettings(lang, latency=0.5, slots=30, app=app, bugs=USUAL_BUGS.get(app, ()))
    for _, endpoint in endpoints_in(scenario):
        if endpoint.get("url") == url and (own := endpoint.get("headers", {}).get(_SETTINGS)):
            try:
                settings = msgspec.convert({**json.loads(own), "lang": lang, "app": app}, BotSettings)
            except (ValueError, TypeError) as error:
                raise bad_input("The practice bot's {error}.", error=error) from None
    return replace(settings, bugs=(), fault_rate=0.0) if url == FIXED_BOT else settings


def _named(scenario: dict[str, Any]) -> set[str]:
    return {BOT, FIXED_BOT, MODEL} & {endpoint.get("url") for _, endpoint in endpoints_in(scenario)}
