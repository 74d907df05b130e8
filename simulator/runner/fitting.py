"""Keeps `population` from contradicting what the text of a persona says.

A model reads each text once. Its answer becomes the persona's own `population`, which a run stores.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.language import english, english_plural
from simulator.core.money.budget import Budget
from simulator.plan.people import persona_names
from simulator.runner.kept import budget_left, in_batches, keep_if_possible, planning_model, read_kept
from simulator.runner.setup import Setup
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.population import Distribution, Rows, Values, admits, values_of
from simulator.scenario.template import fold, placeholders
from simulator.scenario.validation import validate

_SUFFIX = ".population.json"
_BATCH, _MOST_NAMED = 10, 3


class _Readings(msgspec.Struct):
    """Kept beside the scenario, so that the same seed gives the same people in the next run."""

    choices: dict[str, Any]
    # By the text of a persona.
    limits: dict[str, dict[str, Any]] = {}


async def with_fitting_people(setup: Setup, only: int | None = None) -> Setup:
    """`only` is the number of the one conversation that will be held."""
    if not (texts := _texts(setup, only)):
        return setup
    scenario, personas, budget = setup.scenario, list(setup.personas), budget_left(setup)
    file, readings = _kept(setup)
    if missing := [text for text in dict.fromkeys(texts.values()) if text not in readings.limits]:
        await _ask(setup, missing, readings, budget, file)
    names, warnings = persona_names(personas), list(setup.log_warnings)
    for place, text in texts.items():
        limits = validate(PersonaSpec, {"population": readings.limits.get(text, {})}, str(file)).population
        personas[place], clashes = _limited(scenario, personas[place], limits)
        warnings += (
            english(
                "{persona}: its text fits no value of `population.{name}`, which the bot is sent. "
                "Give it a value in its `attributes`.",
                persona=names[place],
                name=name,
            )
            for name in clashes[: max(0, _MOST_NAMED - len(warnings) + len(setup.log_warnings))]
        )
    if unread := [names[place] for place, text in texts.items() if text not in readings.limits]:
        warnings.append(
            english_plural(
                "The model could not check {n:,} persona against `population`, so an attribute may "
                "contradict its text: {names}. Put what the text states in its `attributes`.",
                "The model could not check {n:,} personas against `population`, so an attribute may "
                "contradict their text: {names}. Put what a text states in its `attributes`.",
                len(unread),
                names=", ".join(unread[:_MOST_NAMED]),
            )
        )
    spent = setup.planning_spent + budget.model
    return replace(setup, personas=personas, log_warnings=tuple(warnings), planning_spent=spent)


def to_fit(setup: Setup) -> set[str]:
    """The texts that the model has yet to read."""
    texts = set(_texts(setup).values())
    return texts and texts - _kept(setup)[1].limits.keys()


def _texts(setup: Setup, only: int | None = None) -> dict[int, str]:
    """By the place of each persona that talks, and that `population` could contradict."""
    if not (setup.scenario.population and setup.llm):
        return {}
    # The openai package takes most of a second to import.
    from simulator.personas.reading import text_of

    talking = setup.plan().places() if only is None else {setup.plan().place(only)}
    return {
        place: text_of(one)
        for place, one in enumerate(setup.personas)
        if place in talking and not one.script and (one.description or one.goal)
        if _open_to(setup.scenario, one)
    }


def _kept(setup: Setup) -> tuple[Path | None, _Readings]:
    file = setup.source and setup.source.with_name(setup.source.stem + _SUFFIX)
    choices, kept = _choices(setup.scenario), read_kept(file, _Readings)
    return file, kept if kept and kept.choices == choices else _Readings(choices)


def _open_to(scenario: Scenario, persona: PersonaSpec) -> dict[str, Values]:
    """The drawn attributes that the persona does not set itself."""
    own = set(map(fold, [*persona.attributes, *persona.population]))
    return {name: values for name, values in scenario.drawn_attributes.items() if fold(name) not in own}


def _choices(scenario: Scenario) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    tables = [entry for entry in scenario.population.values() if isinstance(entry, Rows)]
    for name, entry in scenario.drawn_attributes.items():
        values = values_of(entry)
        numbers = [value for value in values if type(value) is int]
        if isinstance(entry, Distribution) and entry.range:
            choices[name] = {"range": list(entry.range)}
        elif any(name in table.columns for table in tables) and 2 * len(numbers) > len(values):
            choices[name] = {"range": [min(numbers), max(numbers)]}
        else:
            choices[name] = values
    return choices


def _limited(
    scenario: Scenario, persona: PersonaSpec, limits: dict[str, Values]
) -> tuple[PersonaSpec, list[str]]:
    """Also the attributes that stay as drawn, since a bot or a path takes only the listed values."""
    sent = set(placeholders([persona.files, *(one.model_dump() for one in scenario.named_targets.values())]))
    own, clashes = dict(persona.population), []
    for name, entry in _open_to(scenario, persona).items():
        if not (limit := limits.get(name)):
            continue
        if fold(name) in sent and not any(admits(limit, value) for value in values_of(entry)):
            clashes.append(name)
            continue
        weights = entry.weights if isinstance(entry, Distribution) else None
        kept = {value: weight for value, weight in (weights or {}).items() if weight and admits(limit, value)}
        own[name] = Distribution(weights=kept) if kept else limit
    return persona.model_copy(update={"population": own}), clashes


async def _ask(
    setup: Setup, texts: list[str], readings: _Readings, budget: Budget, file: Path | None
) -> None:
    """Adds to `readings`."""
    from simulator.personas.reading import read_limits

    async def read(batch: list[str]) -> None:
        found = await read_limits(model, batch, readings.choices)
        readings.limits |= zip(batch, map(dict, found or ()), strict=False)

    try:
        async with planning_model(setup, budget) as (model, at_once):
            await in_batches(texts, _BATCH, at_once, read)
    finally:
        if readings.limits:
            keep_if_possible(file, readings)
