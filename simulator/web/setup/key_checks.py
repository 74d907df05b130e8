"""Tries keys before a job depends on them, so that a wrong one is asked for again."""

import asyncio
import copy
from contextlib import suppress
from typing import NamedTuple

import msgspec

from simulator.practice.variables import is_practice
from simulator.scenario.confinement import confined
from simulator.scenario.overrides import apply_overrides
from simulator.scenario.secrets import endpoints_in
from simulator.scenario.values import Data
from simulator.web.keys import JobKeys, KeysNeeded, keys_named_in
from simulator.web.pages import FieldErrors
from simulator.web.saved import saved_from
from simulator.web.setup.probing import ask_bot, ask_model
from simulator.web.workspace import Workspace

_WAIT_SECONDS = 10


class Tried(NamedTuple):
    refusal: str = ""
    app: str = ""


async def try_key(scenario: Data, variables: dict[str, str]) -> Tried:
    """Of the scenario's one bot or model. A server that is down says nothing against a key."""
    try:
        with suppress(TimeoutError), confined(None, variables):
            async with asyncio.timeout(_WAIT_SECONDS):
                if "target" in scenario:
                    return Tried(app=(await ask_bot(scenario["target"], "bot")).name or "")
                await ask_model(scenario["llm"])
    except FieldErrors as error:
        return Tried(error.fields.get("bot_key") or error.fields.get("model_key") or "")
    return Tried()


async def working_keys(workspace: Workspace, scenario: Data, run: str) -> JobKeys:
    """For a job on a stored run. Raises KeysNeeded for those that are missing or refused."""
    workspace.saved.adopt(scenario)
    keys, whole = workspace.keys.for_scenario(scenario, run=run), copy.deepcopy(scenario)
    apply_overrides(whole, keys.overrides)
    refused = []
    for section, endpoint in endpoints_in(whole):
        one = saved_from("bot" if section.startswith("target") else "model", endpoint).as_scenario
        named = keys_named_in(scenario, run, [section])
        if named and not is_practice(one) and (problem := (await try_key(one, keys.variables)).refusal):
            refused += [msgspec.structs.replace(key, problem=problem) for key in named]
    if refused:
        raise KeysNeeded(refused)
    return keys
