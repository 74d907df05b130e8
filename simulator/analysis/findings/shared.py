"""What the conversations behind a finding have in common, where chance does not explain it."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import polars as pl

from simulator.analysis.chance import log_p_value
from simulator.analysis.findings.model import Shared
from simulator.analysis.findings.rule import TURN, TargetRows, is_one_of

# The risk, for one finding, of naming a trait that has nothing to do with it.
_RISK = 0.025
# In a large run a trifle is beyond chance too. A trait must cover this share, and be this much more common.
_SMALLEST_SHARE, _SMALLEST_RATIO = 0.6, 1.4
_MOST_SHARED, _MOST_TESTED, _MOST_CUTS = 3, 150, 64
# A key that no attribute can have, so that an attribute may be called `persona` too.
_PERSONA, _BEHAVIOUR = ("persona", ""), "behaviour"
_PLAIN = (str, int, float)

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

    def narrowed_to(self, people: list[Person]) -> "_Trait":
        """Only some cuts of a range are tried. The one that is named is a value that one of these has."""
        if self.relation == "=":
            return self
        values = [person[self.key] for person in people if self.holds(person)]
        return self._replace(value=min(values) if self.relation == ">=" else max(values))

    @property
    def is_attribute(self) -> bool:
        return isinstance(self.key, str)


class Traits:
    """Of one target's conversations."""

    def __init__(self, rows: TargetRows) -> None:
        self._rows = rows

    @cached_property
    def _table(self) -> pl.DataFrame:
        """In a fixed shuffle, so that the first rows of any part are a sample of it."""
        rows = self._rows.scan("conversations").select("conversation", "persona", "attributes", "turns")
        table, measured = rows.collect(), self._rows.conversations
        table = table if len(table) == len(measured) else table.filter(is_one_of(measured))
        return table.sample(fraction=1, shuffle=True, seed=0)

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
        if not 2 <= len(first_turns) < len(self._rows.conversations):
            return []
        # The table is shuffled, so enough of the others are among its first rows.
        few = first_turns.sample(min(len(first_turns), _MOST_TESTED), seed=0)
        affected = self._table.filter(is_one_of(few)).join(few, on="conversation", maintain_order="left")
        others = _others(self._table.head(len(first_turns) + 2 * _MOST_TESTED), first_turns)
        if not (chosen := self._chosen(self._tested(affected), self._tested(others.head(2 * _MOST_TESTED)))):
            return []
        affected, others = self._table.join(first_turns, on="conversation"), _others(self._table, first_turns)
        return [self._described(trait, affected, others) for trait in chosen]

    def _tested(self, rows: pl.DataFrame) -> list[Person]:
        """A retest sends the same people many times, which is no more evidence about what they are like."""
        if self._rows.run.paths.retest_file.exists():
            rows = rows.unique(["persona", "attributes"], maintain_order=True)
        return self._people(rows)

    def _people(self, rows: pl.DataFrame) -> list[Person]:
        people = _attributes(rows)
        tagged = self._behaviours
        for person, (number, turn, persona) in zip(people, rows.select(*TURN, "persona").rows(), strict=True):
            person[_PERSONA] = persona
            if tagged:
                person |= {
                    (_BEHAVIOUR, name, turns_before): name
                    # A bot may take a digression well, and lose the thread only at the next message.
                    for at, turns_before in ((turn, 0), (None, 0), (turn - 1, 1))
                    for name in tagged.get((number, at), ())
                }
        return people

    def _having(self, trait: _Trait, rows: pl.DataFrame) -> int:
        """Counted in all of `rows`, whereas the test reads only a sample of a large run."""
        if trait.key == _PERSONA:
            return int((rows["persona"] == trait.value).sum())
        if not trait.is_attribute:
            return sum(map(trait.holds, self._people(rows.with_columns(attributes=pl.lit("{}")))))
        if isinstance(trait.value, str):
            # Searching the JSON is much quicker than decoding it.
            pattern = f"[{{,] ?{_json_pattern(trait.key)}: ?{_json_pattern(trait.value)}"
            return int(rows["attributes"].str.contains(pattern).sum())
        values = [person.get(trait.key) for person in _attributes(rows)]
        if trait.relation == "=":
            return values.count(trait.value)
        return sum(
            count
            for value, count in Counter(filter(_is_number, values)).items()
            if trait.holds({trait.key: value})
        )

    def _chosen(self, affected: list[Person], others: list[Person]) -> list[_Trait]:
        """Each further trait must stand out among those who have the earlier ones, so it adds something."""
        chosen: list[_Trait] = []
        first = found = _beyond_chance(affected, others)
        while found and len(chosen) < _MOST_SHARED:
            chosen.append(best := found[0].narrowed_to(affected))
            affected, others = list(filter(best.holds, affected)), list(filter(best.holds, others))
            found = [t for t in _beyond_chance(affected, others) if t.key not in {c.key for c in chosen}]
        if [trait.key for trait in chosen] == [_PERSONA]:
            # Of the attributes that come with this persona, one is named if it is the likely cause.
            fixed = {t.key: t for t in reversed(first) if t.is_attribute and all(map(t.holds, affected))}
            sent = [t for t in first if fixed.get(t.key) == t and t.key.casefold() in self._inputs]
            chosen[:0] = sent[:1] or (list(fixed.values()) if len(fixed) == 1 else [])
        return sorted(chosen, key=lambda trait: trait.key == _PERSONA)

    def _described(self, trait: _Trait, affected: pl.DataFrame, others: pl.DataFrame) -> Shared:
        value = trait.value if isinstance(trait.value, str) else json.dumps(trait.value)
        is_range = trait.relation != "="
        return Shared(
            attribute=trait.key if trait.is_attribute else trait.key[0],
            value=f"{trait.relation} {value}" if is_range else value,
            conversations=self._having(trait, affected),
            others_share=self._having(trait, others) / len(others),
            is_range=is_range,
            input=self._inputs.get(trait.key.casefold()) if trait.is_attribute else None,
            turns_before=0 if trait.is_attribute or trait.key == _PERSONA else trait.key[2],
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
            [value for person in people if isinstance(value := person.get(key), _PLAIN)]
            for people in (affected, others)
        )
        here, elsewhere = Counter(ours), Counter(theirs)
        fewest = _SMALLEST_SHARE * len(affected)
        for value, count in Counter(ours + theirs).most_common():
            if count < max(fewest, 2):
                break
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


def _others(table: pl.DataFrame, affected: pl.DataFrame) -> pl.DataFrame:
    """Each with a `turn` like the affected ones. Over all turns, long ones would have every behaviour."""
    like_turn = pl.lit(affected["turn"]).gather(pl.int_range(pl.len()) % len(affected))
    return table.filter(~is_one_of(affected)).with_columns(
        turn=pl.min_horizontal(like_turn, pl.col("turns").clip(1))
    )


def _attributes(rows: pl.DataFrame) -> list[Person]:
    people: list[Person] = msgspec.json.decode(f"[{rows['attributes'].fill_null('{}').str.join(',').item()}]")
    return people


def _json_pattern(text: str) -> str:
    forms = (pl.escape_regex(json.dumps(text, ensure_ascii=escaped)) for escaped in (False, True))
    return f"(?:{'|'.join(forms)})"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
