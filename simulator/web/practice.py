"""The practice bot and the stand-in model in a scenario. Their URLs are variables, so a resume can move."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from simulator.core.language import language_named
from simulator.practice.process import background_bot
from simulator.practice.settings import BotSettings
from simulator.scenario.secrets import REFERENCE, endpoints_in

BOT, FIXED_BOT, MODEL = "PRACTICE_BOT_URL", "PRACTICE_FIXED_BOT_URL", "PRACTICE_MODEL_URL"
BUGS = ("node_fails", "hidden_failure=30%", "dead_branch", "slow_node", "template=10%")


def is_practice(scenario: dict[str, Any]) -> bool:
    return bool(_named(scenario))


@contextmanager
def practice_variables(scenario: dict[str, Any]) -> Iterator[dict[str, str]]:
    named, lang = _named(scenario), language_named(scenario.get("language")) or "en"
    variables: dict[str, str] = {}
    with ExitStack() as bots:
        if named:
            # A company's proxy could not reach this computer.
            os.environ["no_proxy"] = (
                f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
            )
            url = bots.enter_context(background_bot(BotSettings(lang, slots=60, app="support", bugs=BUGS)))
            variables |= {BOT: url, MODEL: url.removesuffix("/v1") + "/stand-in/v1"}
        if FIXED_BOT in named:
            variables[FIXED_BOT] = bots.enter_context(
                background_bot(BotSettings(lang, slots=60, app="support"))
            )
        yield variables


def _named(scenario: dict[str, Any]) -> set[str]:
    urls = json.dumps([endpoint.get("url") for _, endpoint in endpoints_in(scenario)])
    return {BOT, FIXED_BOT, MODEL} & set(REFERENCE.findall(urls))
