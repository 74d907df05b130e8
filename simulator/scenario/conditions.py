"""Finds the cases of an if-else node that no message can take.

For each variable it lists values that stand for all others, and tries their combinations as Dify would.
A condition that it does not understand may be true or false. So a case is flagged only when it is certain.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice, pairwise, product
from typing import Any

from simulator.scenario.graph import ELSE, Branch, Condition, Input

# Conditions evaluated for one export. When they are spent, nothing more is flagged.
_BUDGET = 1_000_000
_MOST_VALUES = 512
NUMBER_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "≠": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "≥": operator.ge,
    "≤": operator.le,
}
TEXT_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "is": operator.eq,
    "is not": lambda text, value: text is not None and text != value,
    "contains": lambda text, value: bool(text) and value in text,
    "not contains": lambda text, value: not text or value not in text,
    "start with": lambda text, value: bool(text) and text.startswith(value),
    "end with": lambda text, value: bool(text) and text.endswith(value),
    "in": lambda text, values: bool(text) and text in values,
    "not in": lambda text, values: not text or text not in values,
    "empty": lambda text, _: not text,
    "not empty": lambda text, _: bool(text),
}
# Stands for any text that no condition mentions.
_OTHER = "\0"

Selector = tuple[str, ...]
# What a condition looks at: a kind and a variable, or the condition itself if it is not understood.
Subject = tuple[str, Hashable]


class CaseChecker:
    def __init__(self, selects: Mapping[Selector, Input]) -> None:
        self._selects = selects
        self._left = _BUDGET

    def flag(self, branches: Sequence[Branch]) -> None:
        """Sets `never` and `fits_no_option`. The else comes last."""
        for index, branch in enumerate(branches):
            for condition in branch.conditions:
                if self._subject(condition)[0] == "select":
                    condition.fits_no_option = not self._can_hold(Branch("", "", [condition]), ())
            if not self._can_hold(branch, ()):
                misfits = [condition.fits_no_option for condition in branch.conditions]
                branch.never = "not_an_option" if any(misfits) else "contradiction"
            elif not self._can_hold(branch, branches[:index]):
                branch.never = "no_case_left" if branch.id == ELSE else "shadowed"

    def _can_hold(self, branch: Branch, earlier: Sequence[Branch]) -> bool:
        cases = [case for case in (*earlier, branch) if case.conditions]
        conditions = [condition for case in cases for condition in case.conditions]
        self._left -= len(conditions)
        if self._left < 0:
            return True
        subjects = {id(condition): self._subject(condition) for condition in conditions}
        own = set(map(id, branch.conditions))
        # Adding a text to a value helps only to meet this case, or to fail an earlier `not contains`.
        helpful = {id(c) for c in conditions if (id(c) in own) != (c.operator == "not contains")}
        grouped: dict[Subject, list[Condition]] = {}
        for condition in conditions:
            grouped.setdefault(subjects[id(condition)], []).append(condition)
        values = [list(islice(self._values(*item, helpful), _MOST_VALUES + 1)) for item in grouped.items()]
        self._left -= sum(map(len, values))
        if any(len(listed) > _MOST_VALUES for listed in values):
            return True

        def holds(case: Branch, chosen: Mapping[Subject, Any]) -> bool:
            results = (_evaluate(c, subjects[id(c)][0], chosen[subjects[id(c)]]) for c in case.conditions)
            return any(results) if case.any_of else all(results)

        for combination in product(*values):
            self._left -= len(conditions)
            chosen = dict(zip(grouped, combination, strict=True))
            if self._left < 0 or all(holds(case, chosen) == (case is branch) for case in cases):
                return True
        return False

    def _subject(self, condition: Condition) -> Subject:
        selector, value, test = tuple(condition.selector), condition.value, condition.operator
        is_literal = value is not None and "{{#" not in str(value)
        if is_literal and test in NUMBER_TESTS and as_number(value) is not None:
            return "number", selector
        fits = is_literal and isinstance(value, list) == (test in ("in", "not in"))
        if test in TEXT_TESTS and (fits or test.endswith("empty")):
            if selector in self._selects:
                return "select", selector
            if condition.type == "string":
                return "text", selector
        return "unknown", id(condition)

    def _values(self, subject: Subject, conditions: list[Condition], helpful: set[int]) -> Iterator[Any]:
        kind = subject[0]
        if kind == "unknown":
            yield from (False, True)
        elif kind == "select":
            select = self._selects[tuple(conditions[0].selector)]
            yield from (*select.options, *(() if select.required else ("", None)))
        elif kind == "number":
            limits = sorted({as_number(condition.value) or 0.0 for condition in conditions})
            between = ((low + high) / 2 for low, high in pairwise(limits))
            yield from (None, -math.inf, *limits, *between, math.inf)
        else:
            yield from _texts(conditions, helpful)


def _texts(conditions: list[Condition], helpful: set[int]) -> Iterator[str | None]:
    def parts(*tests: str) -> list[str]:
        return sorted({str(c.value) for c in conditions if c.operator in tests and id(c) in helpful})

    yield from (None, "")
    for condition in conditions:
        yield from condition.value if isinstance(condition.value, list) else [condition.value]
    starts, ends, inside = parts("start with"), parts("end with"), parts("contains", "not contains")
    for chosen in chain.from_iterable(combinations(inside, size) for size in range(len(inside) + 1)):
        for start, end in product(["", *starts], ["", *ends]):
            yield _OTHER.join([start, *chosen, end])


def _evaluate(condition: Condition, kind: str, value: Any) -> bool:
    if kind == "unknown":
        return bool(value)
    if kind == "number":
        return value is not None and bool(NUMBER_TESTS[condition.operator](value, as_number(condition.value)))
    return TEXT_TESTS[condition.operator](value, condition.value)


def as_number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    # Past this, two neighbouring whole numbers have no value between them.
    return number if abs(number) < 1e15 else None
