"""Who holds conversation number n, with which attributes, and how long they think."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from simulator.plan.dealing import Dealer, draw, even_deck
from simulator.scenario.model import (
    HUMAN_THINK_MEDIAN,
    HUMAN_THINK_P90,
    Distribution,
    PersonaSpec,
    Scenario,
    ThinkRange,
)
from simulator.scenario.template import fill_text, fold

_RANGE_STRATA = 120
_NAME_CHARS = 24
_LOG_HUMAN_THINK = NormalDist(
    math.log(HUMAN_THINK_MEDIAN), math.log(HUMAN_THINK_P90 / HUMAN_THINK_MEDIAN) / NormalDist().inv_cdf(0.9)
)


@dataclass(frozen=True, slots=True)
class Person:
    """One conversation's user. The same number is the same person for every target."""

    number: int
    name: str
    spec: PersonaSpec
    attributes: dict[str, Any]
    seed: int = 0
    # A replayed message is never a template.
    verbatim: bool = False

    @property
    def description(self) -> str:
        return self.fill(self.spec.description or "")

    @property
    def goal(self) -> str:
        return self.fill(self.spec.goal or "")

    @property
    def values(self) -> dict[str, Any]:
        """What `{{ x }}` stands for."""
        return {"name": self.name, **{fold(name): value for name, value in self.attributes.items()}}

    def fill(self, template: str) -> str:
        return template if self.verbatim or "{{" not in template else fill_text(template, self.values)

    def draw(self, *labels: object) -> float:
        """A number in [0, 1), fixed by the seed, the conversation number and the labels."""
        return draw(self.seed, self.number, *labels)


class Plan:
    def __init__(self, scenario: Scenario, cast: Sequence[PersonaSpec]) -> None:
        load = scenario.load
        self._scenario = scenario
        self._cast = cast
        self._names = _names(cast)
        one_each = load.conversations is None and load.total_duration is None
        self._deck = even_deck([float(bool(p.weight)) if one_each else p.weight for p in cast])
        # For each target. None where the duration decides.
        self.conversations = len(self._deck) if one_each else load.conversations
        self._population = {
            name: _attribute_source(entry, f"{scenario.seed}/{name}")
            for name, entry in scenario.population.items()
        }

    def person(self, number: int) -> Person:
        index = self._deck[number % len(self._deck)]
        spec = self._cast[index]
        attributes = spec.attributes
        if self._population:
            own = set(map(fold, attributes))
            dealt = {name: deal(number) for name, deal in self._population.items() if fold(name) not in own}
            attributes = dealt | attributes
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
        return math.exp(_LOG_HUMAN_THINK.inv_cdf(chance))


def _names(cast: Sequence[PersonaSpec]) -> list[str]:
    """An unnamed persona goes by the start of its description, which reads better than a number."""
    names: list[str] = []
    taken = {persona.name for persona in cast}
    for place, persona in enumerate(cast, 1):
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
    dealer = Dealer(weights, label)
    return lambda number: values[dealer.choice(number)]


def _range_source(low: float, high: float, label: str) -> Callable[[int], float]:
    """Deals equal slices of the range, so that it is covered, and draws a value within the slice."""
    whole = isinstance(low, int) and isinstance(high, int)
    width = high - low + 1 if whole else high - low
    strata = min(int(width), _RANGE_STRATA) if whole else _RANGE_STRATA
    dealer = Dealer([1.0] * strata, label)
    digits = 3 - math.floor(math.log10(width or 1))

    def value(number: int) -> float:
        offset = (dealer.choice(number) + draw(label, "within", number)) * width / strata
        return min(high, low + int(offset) if whole else max(low, round(low + offset, digits)))

    return value
