"""What the conversations behind a finding have in common, where chance does not explain it."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import polars as pl

from simulator.analysis.findings.chance import log_p_value
from simulator.analysis.findings.model import Shared
from simulator.analysis.findings.rule import TargetRows, is_one_of

# The risk, for one finding, of naming a trait that has nothing to do with it.
_RISK = 0.025
# In a large run a trifle is beyond chance too. A trait must cover this share, and be this much more common.
_SMALLEST_SHARE, _SMALLEST_RATIO = 0.6, 1.4
_MOST_SHARED, _MOST_TESTED, _MOST_CUTS = 3, 1000, 64
# A key that no attribute can have, so that an attribute may be called `persona` too.
_PERSONA, _BEHAVIOUR = ("persona", ""), "behaviour"

Person = dict[Any, Any]


class _Trait(NamedTuple):
    key: Any
    relation: str  # "=", ">=" or "<="
    value: Any

    def holds(self, person: Person) -> bool:
        value = person.get(self.key)
        if self.relation == "=":
            return bool(value == self.value)
        return _is_number(value) and bool(
            value >= self.value if self.relation == ">=" else value <= self.value
        )

    @property
    def is_attribute(self) -> bool:
        return isinstance(self.key, str)


class Traits:
    """Of one target's conversations."""

    def __init__(self, rows: TargetRows) -> None:
        self._rows = rows

    @cached_property
    def _people(self) -> dict[int, Person]:
        rows = self._rows.scan("conversations").filter(is_one_of(self._rows.conversations))
        numbers, personas, texts = rows.select("conversation", "persona", "attributes").collect()
        people = msgspec.json.decode(f"[{texts.fill_null('{}').str.join(',').item()}]")
        for person, persona in zip(people, personas.to_list(), strict=True):
            person[_PERSONA] = persona
        return dict(zip(numbers.to_list(), people, strict=True))

    @cached_property
    def _behaviours(self) -> dict[tuple[int, int | None], list[str]]:
        tags = self._rows.scan("tags").filter(name=_BEHAVIOUR).select("conversation", "turn", "value")
        found = defaultdict(list)
        for number, turn, value in tags.collect().iter_rows():
            found[number, turn].append(value)
        return dict(found)

    @cached_property
    def _inputs(self) -> dict[str, str]:
        """By attribute: the input of the bot that is made from it."""
        settings = self._rows.run.scenario.named_targets.get(self._rows.target)
        return {
            attribute.casefold(): name
            for name, value in (settings.inputs if settings else {}).items()
            for attribute in re.findall(r"\{\{\s*(.+?)\s*\}\}", json.dumps(value, ensure_ascii=False))
        }

    def shared_by(self, turns: pl.DataFrame) -> list[Shared]:
        first_turns = turns.group_by("conversation").agg(pl.min("turn")).sort("conversation")
        rest = self._rows.conversations.filter(~is_one_of(first_turns))
        if len(first_turns) < 2 or rest.is_empty():
            return []
        # The others only serve for comparison, so a sample of a large run is enough.
        rest = rest.select("conversation", "turns").sample(min(len(rest), 2 * _MOST_TESTED), seed=0)
        at = first_turns["turn"].to_list()
        affected = self._with_behaviours(first_turns.rows())
        others = self._with_behaviours(
            [
                (number, min(at[place % len(at)], max(last, 1)))
                for place, (number, last) in enumerate(rest.rows())
            ]
        )
        tested = affected[:: len(affected) // _MOST_TESTED + 1]
        return [self._described(trait, affected, others) for trait in self._chosen(tested, others)]

    def _with_behaviours(self, turns: Sequence[tuple[int, int]]) -> list[Person]:
        """Of one turn each. Over whole conversations, the longer ones would seem to have every behaviour."""
        people, tagged = self._people, self._behaviours
        if not tagged:
            return [people[number] for number, _ in turns]
        return [
            people[number]
            | {(_BEHAVIOUR, name): name for at in (turn, None) for name in tagged.get((number, at), ())}
            for number, turn in turns
        ]

    def _chosen(self, affected: list[Person], others: list[Person]) -> list[_Trait]:
        """Each further trait must stand out among those who have the earlier ones, so it adds something."""
        chosen: list[_Trait] = []
        first = found = _beyond_chance(affected, others)
        while found and len(chosen) < _MOST_SHARED:
            chosen.append(best := found[0])
            affected, others = list(filter(best.holds, affected)), list(filter(best.holds, others))
            found = [t for t in _beyond_chance(affected, others) if t.key not in {c.key for c in chosen}]
        if [trait.key for trait in chosen] == [_PERSONA]:
            # Of the attributes that come with this persona, one is named if it is the likely cause.
            fixed = {t.key: t for t in reversed(first) if t.is_attribute and all(map(t.holds, affected))}
            sent = [t for t in first if fixed.get(t.key) == t and t.key.casefold() in self._inputs]
            chosen[:0] = sent[:1] or (list(fixed.values()) if len(fixed) == 1 else [])
        return sorted(chosen, key=lambda trait: trait.key == _PERSONA)

    def _described(self, trait: _Trait, affected: list[Person], others: list[Person]) -> Shared:
        value = trait.value if isinstance(trait.value, str) else json.dumps(trait.value)
        is_range = trait.relation != "="
        return Shared(
            attribute=trait.key if trait.is_attribute else trait.key[0],
            value=f"{trait.relation} {value}" if is_range else value,
            conversations=sum(map(trait.holds, affected)),
            others_share=sum(map(trait.holds, others)) / len(others),
            is_range=is_range,
            input=self._inputs.get(trait.key.casefold()) if trait.is_attribute else None,
        )


def _beyond_chance(affected: list[Person], others: list[Person]) -> list[_Trait]:
    """The strongest first. Among equals, the persona and then a single value."""
    if not others:
        return []
    size, total = len(affected), len(affected) + len(others)
    tried, passed = 0, []
    for trait, both, elsewhere in _counted(affected, others):
        having = both + elsewhere
        # A trait too rare or too common ever to pass is no further chance of a false one.
        if having < _SMALLEST_SHARE * size or log_p_value(min(having, size), size, having, total) > math.log(
            _RISK
        ):
            continue
        tried += 1
        if both / size >= max(_SMALLEST_SHARE, _SMALLEST_RATIO * elsewhere / len(others)):
            passed.append((round(log_p_value(both, size, having, total), 6), trait))
    passed.sort(key=lambda item: (item[0], item[1].key != _PERSONA, item[1].relation != "="))
    return [trait for log_p, trait in passed if log_p <= math.log(_RISK / tried)]


def _counted(affected: list[Person], others: list[Person]) -> Iterator[tuple[_Trait, int, int]]:
    """Every trait, with how many of the affected and of the others have it."""
    for key in dict.fromkeys(key for person in (*affected, *others) for key in person):
        ours, theirs = (
            [value for person in people if isinstance(value := person.get(key), str | int | float)]
            for people in (affected, others)
        )
        here, elsewhere = Counter(ours), Counter(theirs)
        fewest = _SMALLEST_SHARE * len(affected)
        for value, count in (here + elsewhere).items():
            if count >= max(fewest, 2):
                yield _Trait(key, "=", value), here[value], elsewhere[value]
        if not all(map(_is_number, (*here, *elsewhere))) or len(cuts := sorted(here | elsewhere)) < 3:
            continue
        ours.sort()
        theirs.sort()
        for cut in cuts[:: len(cuts) // _MOST_CUTS + 1]:
            yield (
                _Trait(key, ">=", cut),
                len(ours) - bisect_left(ours, cut),
                len(theirs) - bisect_left(theirs, cut),
            )
            yield _Trait(key, "<=", cut), bisect_right(ours, cut), bisect_right(theirs, cut)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
