"""Everyone who can talk in a run, as far as some templates can tell them apart. Checks go through these."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from simulator.plan.people import persona_names
from simulator.scenario.model import Distribution, PersonaSpec, Scenario
from simulator.scenario.person import Person
from simulator.scenario.template import fold, placeholders

# Past this, a range is tried at its ends and at even steps, and a template at some of its combinations.
_MOST_VALUES = 10_000
# Past this many people, every value has been tried, and each further persona gets only the longest ones.
_MOST_PEOPLE = 50_000


class Variants:
    def __init__(self, scenario: Scenario, personas: Sequence[PersonaSpec]) -> None:
        self._scenario = scenario
        self._personas = [
            (name, spec) for name, spec in zip(persona_names(personas), personas, strict=True) if spec.weight
        ]
        self._population = {fold(name): _values(entry) for name, entry in scenario.population.items()}
        self._longest = {
            name: max(values, key=lambda value: len(str(value))) for name, values in self._population.items()
        }

    def using(self, templates: Callable[[PersonaSpec], Any], *, every_mix: bool = False) -> Iterator[Person]:
        """Each persona that has such templates, with each mix of the `population` values that they use.

        `every_mix` is for paths, where each mix may name another file.
        """
        scenario, seen, count = self._scenario, set(), 0
        for name, spec in self._personas:
            if (used := templates(spec)) is None:
                continue
            if spec.facts:
                named = set(placeholders(used))
                used = [used, {key: fact for key, fact in spec.facts.items() if fold(key) in named}]
            own = {fold(key): value for key, value in spec.attributes.items()}
            # Personas that agree in all that the templates use are tried once.
            likeness = repr(
                (used, [own.get(key, name if key == "name" else None) for key in placeholders(used)])
            )
            if likeness in seen:
                continue
            seen.add(likeness)
            drawn = {key: values for key, values in self._population.items() if key not in own}
            varied = {key: drawn[key] for key in placeholders(used) if key in drawn}
            fixed = {key: values[0] for key, values in drawn.items()} | spec.attributes
            longest = [tuple(self._longest[key] for key in varied)]
            for mix in _mixes(list(varied.values())) if every_mix or count < _MOST_PEOPLE else longest:
                count += 1
                attributes = fixed | dict(zip(varied, mix, strict=True))
                yield Person(0, name, spec, attributes, scenario.seed, bool(scenario.replay))


def _values(entry: list[Any] | Distribution) -> list[Any]:
    if isinstance(entry, list):
        return entry
    if not entry.range:
        return [value for value, weight in (entry.weights or {}).items() if weight]
    low, high = entry.range
    if isinstance(low, int) and isinstance(high, int):
        return [*range(low, high, (high - low) // _MOST_VALUES + 1), high]
    return [float(low), round(low + (high - low) / 3, 3), float(high)]


def _mixes(columns: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
    yield from islice(product(*columns), _MOST_VALUES)
    if math.prod(map(len, columns)) > _MOST_VALUES:
        # Every value at least once, and the longest ones together.
        longest_first = [sorted(column, key=lambda value: -len(str(value))) for column in columns]
        for place in range(max(map(len, columns))):
            yield tuple(column[place % len(column)] for column in longest_first)
