"""Who the user of conversation number n is, with which attributes, and how long they think."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

from simulator.core.seeded import draw
from simulator.plan.sampling import StratifiedSampler, even_order
from simulator.scenario.model import (
    HUMAN_THINK_MEDIAN,
    HUMAN_THINK_P90,
    Distribution,
    PersonaSpec,
    Scenario,
    ThinkPauses,
    ThinkRange,
)
from simulator.scenario.person import Person
from simulator.scenario.template import fold

_RANGE_STRATA = 120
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
        self._cycle = even_order([float(bool(p.weight)) if one_each else p.weight for p in personas])
        # For each target. None where the duration decides.
        self.conversations = len(self._cycle) if one_each else load.conversations
        self._population = {
            name: _attribute_source(entry, f"{scenario.seed}/{name}")
            for name, entry in scenario.population.items()
        }

    def person(self, number: int) -> Person:
        index = self._cycle[number % len(self._cycle)]
        spec = self._personas[index]
        attributes = spec.attributes
        if self._population:
            own = set(map(fold, attributes))
            drawn = {name: pick(number) for name, pick in self._population.items() if fold(name) not in own}
            attributes = drawn | attributes
        scenario = self._scenario
        return Person(number, self._names[index], spec, attributes, scenario.seed, bool(scenario.replay))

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


def _attribute_source(entry: list[Any] | Distribution, label: str) -> Callable[[int], Any]:
    if isinstance(entry, Distribution) and entry.range:
        return _range_source(*entry.range, label)
    weighted = [(value, 1.0) for value in entry] if isinstance(entry, list) else (entry.weights or {}).items()
    values, weights = zip(*weighted, strict=True)
    sampler = StratifiedSampler(weights, label)
    return lambda number: values[sampler.choice(number)]


def _range_source(low: float, high: float, label: str) -> Callable[[int], float]:
    """Picks equal parts of the range in turn, so that all of it is covered, then a value in the part."""
    whole = isinstance(low, int) and isinstance(high, int)
    width = high - low + 1 if whole else high - low
    strata = min(int(width), _RANGE_STRATA) if whole else _RANGE_STRATA
    sampler = StratifiedSampler([1.0] * strata, label)
    digits = 3 - math.floor(math.log10(width or 1))

    def value(number: int) -> float:
        offset = (sampler.choice(number) + draw(label, "within", number)) * width / strata
        return min(high, low + int(offset) if whole else max(low, round(low + offset, digits)))

    return value
