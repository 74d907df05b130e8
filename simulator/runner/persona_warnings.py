"""Keys of personas that are allowed, but will not do what was probably meant."""

from collections.abc import Iterator

from simulator.core.language import english
from simulator.personas.behaviours import NEED_A_MODEL
from simulator.runner.setup import Setup
from simulator.scenario.model import PersonaSpec
from simulator.scenario.template import fold, placeholders

_COLUMNS = {"facts": "facts.NAME", "examples": "examples.1", "behaviours": "behaviours.typo"}


def persona_warnings(setup: Setup) -> Iterator[str]:
    scenario, personas = setup.scenario, setup.personas
    for key, column in _COLUMNS.items():
        if isinstance(scenario.personas, str) and any(key in persona.attributes for persona in personas):
            yield english(
                "The column `{key}` is read as an attribute. To set `{key}`, use headers such as `{column}`.",
                key=key,
                column=column,
            )
    if scenario.replay:
        if scenario.behaviours:
            yield english("A replay is sent as it was recorded, so `behaviours` has no effect.")
        return
    described = [persona for persona in personas if persona.description and (persona.script or not setup.llm)]
    # No description can contradict the number that `init` gives each person.
    traits = [name for name in scenario.drawn_attributes if name != "person_number"]
    if drawn := [name for name in traits if any(_may_contradict(name, p) for p in described)]:
        yield english(
            "Where no model plays a persona, nothing checks that its `description` agrees with these "
            "attributes of `population`: {names}. Put what a description states in its `attributes`.",
            names=", ".join(drawn),
        )
    asked = [persona.behaviours for persona in personas if persona.script]
    if setup.llm is None:
        asked.append(scenario.behaviours)
    if names := [name for name in NEED_A_MODEL if any(getattr(shares, name, 0) for shares in asked)]:
        yield english(
            "These `behaviours` need a persona that a model plays, so scripts do not show them: {names}.",
            names=", ".join(names),
        )


def _may_contradict(attribute: str, persona: PersonaSpec) -> bool:
    settled = (*persona.attributes, *persona.population, *placeholders(persona.description))
    return fold(attribute) not in map(fold, settled)
