"""Everyone who can talk in a run, as far as some templates can tell them apart. Checks go through these."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from simulator.plan.people import persona_names
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.person import Person
from simulator.scenario.population import Rows, values_of
from simulator.scenario.template import fold, placeholders

# Past this, a template is tried at some of its combinations.
_MOST_VALUES = 10_000
# Past this many people, every value has been tried, and each further persona gets only the longest ones.
_MOST_PEOPLE = 50_000


class Variants:
    def __init__(self, scenario: Scenario, personas: Sequence[PersonaSpec]) -> None:
        self._scenario = scenario
        self._personas = [
            (name, spec) for name, spec in zip(persona_names(personas), personas, strict=True) if spec.weight
        ]
        self._population = {fold(name): values_of(entry) for name, entry in scenario.drawn_attributes.items()}
        self._longest = {name: max(values, key=_length) for name, values in self._population.items()}
        self._tables = [
            [{fold(name): value for name, value in row.items()} for row, _ in entry.weighted]
            for entry in scenario.population.values()
            if isinstance(entry, Rows)
        ]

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
                (
                    used,
                    spec.population,
                    [own.get(key, name if key == "name" else None) for key in placeholders(used)],
                )
            )
            if likeness in seen:
                continue
            seen.add(likeness)
            narrowed = {fold(key): values_of(entry) for key, entry in spec.population.items()}
            drawn = {key: values for key, values in (self._population | narrowed).items() if key not in own}
            varied = {key: drawn[key] for key in placeholders(used) if key in drawn}
            fixed = {key: values[0] for key, values in drawn.items()} | spec.attributes
            if every_mix or count < _MOST_PEOPLE:
                mixes = _mixes(self._groups(varied, varied.keys() - narrowed))
            else:
                mixes = iter([tuple({key: self._longest[key]} for key in varied.keys() - narrowed)])
            for mix in mixes:
                count += 1
                attributes = fixed | {key: value for part in mix for key, value in part.items()}
                yield Person(0, name, spec, attributes, scenario.seed, bool(scenario.replay))

    def _groups(self, varied: dict[str, list[Any]], from_rows: set[str]) -> list[list[dict[str, Any]]]:
        """The columns of a table vary together, and every other attribute by itself."""
        groups, left = [], dict(varied)
        for rows in self._tables:
            if keys := [key for key in rows[0] if key in from_rows]:
                left = {key: values for key, values in left.items() if key not in keys}
                groups.append(
                    list(map(dict, dict.fromkeys(tuple((k, row[k]) for k in keys) for row in rows)))
                )
        return groups + [[{key: value} for value in values] for key, values in left.items()]


def _length(value: Any) -> int:
    return len(str(value))


def _mixes(columns: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
    yield from islice(product(*columns), _MOST_VALUES)
    if math.prod(map(len, columns)) > _MOST_VALUES:
        # Every value at least once, and the longest ones together.
        longest_first = [sorted(column, key=_length, reverse=True) for column in columns]
        for place in range(max(map(len, columns))):
            yield tuple(column[place % len(column)] for column in longest_first)
