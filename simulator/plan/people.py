"""Who the user of conversation number n is, with which attributes, and how long they think."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist

from simulator.plan.population import Source, sources_for
from simulator.plan.sampling import even_order
from simulator.scenario.load_settings import HUMAN_THINK_MEDIAN, HUMAN_THINK_P90, ThinkPauses, ThinkRange
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.person import Person
from simulator.scenario.population import Rows
from simulator.scenario.template import fold

_NAME_CHARS = 24
_LOG_HUMAN_THINK = NormalDist(
    math.log(HUMAN_THINK_MEDIAN), math.log(HUMAN_THINK_P90 / HUMAN_THINK_MEDIAN) / NormalDist().inv_cdf(0.9)
)


class Plan:
    def __init__(self, scenario: Scenario, personas: Sequence[PersonaSpec]) -> None:
        load = scenario.load
        self._scenario = scenario
        self._personas = personas
        self._names = persona_names(personas)
        one_each = load.conversations is None and load.total_duration is None
        order = even_order([float(bool(p.weight)) if one_each else p.weight for p in personas])
        self._cycle = [place for place in order for _ in range(personas[place].in_a_row)]
        # For each target. None where the duration decides.
        self.conversations = len(self._cycle) if one_each else load.conversations
        # Personas that narrow the population alike share its samplers.
        self._sources: dict[str, list[Source]] = {}
        tables = (entry for entry in scenario.population.values() if isinstance(entry, Rows))
        self._columns = {fold(column) for table in tables for column in table.columns}

    def place(self, number: int) -> int:
        """Of this conversation's persona."""
        return self._cycle[number % len(self._cycle)]

    def places(self) -> set[int]:
        """Of the personas who talk."""
        return set(self._cycle[: self.conversations])

    def person(self, number: int) -> Person:
        index = self.place(number)
        spec = self._personas[index]
        attributes = spec.attributes
        if self._scenario.population or spec.population:
            own = set(map(fold, attributes))
            drawn = (pair for source in self._sources_of(spec) for pair in source(number).items())
            attributes = {name: value for name, value in drawn if fold(name) not in own} | attributes
        scenario = self._scenario
        topic = spec.topics[self._visit(number) % len(spec.topics)] if spec.topics else ""
        name, verbatim = self._names[index], bool(scenario.replay)
        return Person(number, name, spec, attributes, scenario.seed, verbatim, topic)

    def _visit(self, number: int) -> int:
        """How many conversations its persona has before this one."""
        laps, step = divmod(number, len(self._cycle))
        steps = self._steps[self._cycle[step]]
        return laps * len(steps) + bisect_left(steps, step)

    @cached_property
    def _steps(self) -> dict[int, list[int]]:
        """Where in the cycle each persona stands."""
        steps: dict[int, list[int]] = {}
        for step, place in enumerate(self._cycle):
            steps.setdefault(place, []).append(step)
        return steps

    def _sources_of(self, spec: PersonaSpec) -> list[Source]:
        key = repr(
            (spec.population, [pair for pair in spec.attributes.items() if fold(pair[0]) in self._columns])
        )
        if key not in self._sources:
            self._sources[key] = sources_for(self._scenario, spec)
        return self._sources[key]

    def think_time(self, person: Person, turn: int) -> float:
        """Seconds between the reply to `turn` and the next message."""
        setting = self._scenario.load.think_time
        if isinstance(setting, float):
            return setting
        chance = person.draw("think", turn)
        if isinstance(setting, ThinkRange):
            return setting.min + (setting.max - setting.min) * chance
        if isinstance(setting, ThinkPauses):
            return setting.pauses[int(chance * len(setting.pauses))]
        return math.exp(_LOG_HUMAN_THINK.inv_cdf(chance))


def persona_names(personas: Sequence[PersonaSpec]) -> list[str]:
    """An unnamed persona goes by the start of its description, which reads better than a number."""
    names: list[str] = []
    taken = {persona.name for persona in personas}
    for place, persona in enumerate(personas, 1):
        start = " ".join((persona.description or "").split())[:_NAME_CHARS].strip()
        usable = start and "{" not in start and start not in taken
        names.append(persona.name or (start if usable else f"persona-{place}"))
        taken.add(names[-1])
    return names
