"""The attributes that `population` gives to each conversation."""

import math
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from simulator.core.seeded import draw
from simulator.plan.sampling import StratifiedSampler
from simulator.scenario.model import PersonaSpec, Scenario
from simulator.scenario.population import Distribution, Rows, Values, admits
from simulator.scenario.template import fold

_RANGE_STRATA = 120
# Dealing out more rows than this evenly would hold up the run, so they are drawn by chance.
_MOST_DEALT_ROWS = 1_000
# From the number of a conversation to some of its attributes.
Source = Callable[[int], dict[str, Any]]
Weighted = list[tuple[dict[str, Any], float]]


def sources_for(scenario: Scenario, persona: PersonaSpec) -> list[Source]:
    """A persona's own `population` replaces entries. It and its attributes also pick a table's rows."""
    own = {fold(name): (name, entry) for name, entry in persona.population.items()}
    sources = []
    for name, entry in scenario.population.items():
        label = f"{scenario.seed}/{name}"
        if isinstance(entry, Rows):
            limits = {key: values for key, (_, values) in own.items()}
            limits |= {fold(key): [value] for key, value in persona.attributes.items()}
            rows, met = _fitting_rows(entry, limits)
            sources.append((_dealt if len(rows) <= _MOST_DEALT_ROWS else _by_chance)(rows, label))
            own = {key: kept for key, kept in own.items() if key not in met}
        else:
            sources.append(_source(name, own.pop(fold(name), (name, entry))[1], label))
    spelled = {fold(name): name for name in scenario.drawn_attributes}
    rest = ((spelled.get(key, name), entry) for key, (name, entry) in own.items())
    return sources + [_source(name, entry, f"{scenario.seed}/{name}") for name, entry in rest]


def _fitting_rows(table: Rows, limits: dict[str, Values]) -> tuple[Weighted, set[str]]:
    """The rows within the limits, and the limits that they meet. One that no row meets is skipped."""
    rows, met = table.weighted, set()
    for column in table.columns:
        if (limit := limits.get(fold(column))) and (kept := [r for r in rows if admits(limit, r[0][column])]):
            rows = kept
            met.add(fold(column))
    return rows, met


def _dealt(rows: Weighted, label: str) -> Source:
    sampler = StratifiedSampler([weight for _, weight in rows], label)
    return lambda number: rows[sampler.choice(number)][0]


def _by_chance(rows: Weighted, label: str) -> Source:
    *ends, total = accumulate(weight for _, weight in rows)
    return lambda number: rows[bisect(ends, total * draw(label, number))][0]


def _source(name: str, entry: Values, label: str) -> Source:
    if isinstance(entry, Distribution) and entry.range:
        value = _range_source(*entry.range, label)
        return lambda number: {name: value(number)}
    weighted = [(value, 1.0) for value in entry] if isinstance(entry, list) else (entry.weights or {}).items()
    return _dealt([({name: value}, weight) for value, weight in weighted], label)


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
