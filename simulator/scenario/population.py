"""The forms of an entry of `population`."""

import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, Tag, model_validator

from simulator.core.language import english
from simulator.scenario.forms import LIST, MAPPING, SCALAR, Section, by_form, choosing, form_of
from simulator.scenario.template import fold
from simulator.scenario.values import Amount, Attribute, RangeEnd, Text, Words, as_text, plain

MAX_ROWS = 10_000
# Past this, a range stands for its ends and some even steps.
_MOST_VALUES = 10_000
_WEIGHT_HEADERS = ("weight", "重み")
_WEIGHT = re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(?:\.[0-9]+)?(?= ?%?\Z)")


class Distribution(Section):
    """Either `weights` or `range`."""

    weights: Annotated[dict[Text, Amount], Field(min_length=1)] | None = None
    range: tuple[RangeEnd, RangeEnd] | None = None
    """Both ends are included; whole numbers give whole numbers."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.weights is None) == (self.range is None):
            raise ValueError(english("needs either `weights: {{a: 3, b: 1}}` or `range: [18, 79]`"))
        if self.weights and not any(self.weights.values()):
            raise ValueError(english("has only weights of 0. Give one a weight above 0"))
        if self.range and self.range[0] > self.range[1]:
            raise ValueError(english("has a `range` that runs backwards. Write the lower end first"))
        return self


class Rows(Section):
    """Attributes that go together. Each conversation gets one row, and each column is an attribute."""

    table: Annotated[
        Annotated[list[dict[Words, Attribute]], Field(min_length=1, max_length=MAX_ROWS), LIST]
        | Annotated[Words, SCALAR],
        by_form(english("a list of rows, or the path of a file")),
    ]
    """A list of rows, or the path of a .xlsx .csv or .tsv file."""
    weight: Words | None = None
    """The column that says how often a row is drawn. Default: any headed `weight` or 重み."""

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if isinstance(self.table, list) and not self.weighted:
            raise ValueError(english("has only weights of 0. Give one a weight above 0"))
        return self

    @property
    def columns(self) -> list[str]:
        return list(self.weighted[0][0]) if self.weighted else []

    @cached_property
    def weighted(self) -> list[tuple[dict[str, Any], float]]:
        """Each row that can be drawn, with its weight. None until a file has been read."""
        if isinstance(self.table, str):
            return []
        names = list(dict.fromkeys(name for row in self.table for name in row))
        wanted = (fold(self.weight),) if self.weight else _WEIGHT_HEADERS
        column = next((name for name in names if fold(name) in wanted), None)
        if self.weight and not column:
            raise ValueError(english("has no column `{name}`. Correct `weight`", name=self.weight))
        return [
            ({name: row.get(name, "") for name in names if name != column}, weight)
            for row in self.table
            if (weight := _weight_of(row.get(column, "")) if column else 1.0)
        ]


def _weight_of(cell: Any) -> float:
    if not (number := _WEIGHT.match(plain(as_text(cell)))):
        raise ValueError(english("has the weight `{cell}`. Write a number, such as 2 or 0.5", cell=cell))
    return float(number[0].replace(",", ""))


Values = list[Any] | Distribution
_LISTED = Annotated[list[Attribute], Field(min_length=1), LIST]
_FORMS = english("a list, `{{weights: {{...}}}}` or `{{range: [low, high]}}`")
OwnEntry = Annotated[_LISTED | Annotated[Distribution, MAPPING], by_form(_FORMS)]


def _form(value: Any) -> str:
    is_table = isinstance(value, Rows) or (isinstance(value, dict) and "table" in value)
    return "<table>" if is_table else form_of(value)


PopulationEntry = Annotated[
    _LISTED | Annotated[Distribution, MAPPING] | Annotated[Rows, Tag("<table>")],
    choosing(_form, english("should be {expected}", expected=_FORMS)),
]


def attributes_in(population: dict[str, Values | Rows]) -> dict[str, Values]:
    """By name. A table gives one for each column."""
    found: dict[str, Values] = {}
    for name, entry in population.items():
        if isinstance(entry, Rows):
            found |= {
                one: list(dict.fromkeys(row[one] for row, _ in entry.weighted)) for one in entry.columns
            }
        else:
            found[name] = entry
    return found


def values_of(entry: Values) -> list[Any]:
    if isinstance(entry, list):
        return entry
    if not entry.range:
        return [value for value, weight in (entry.weights or {}).items() if weight]
    low, high = entry.range
    if isinstance(low, int) and isinstance(high, int):
        return [*range(low, high, (high - low) // _MOST_VALUES + 1), high]
    return [float(low), round(low + (high - low) / 3, 3), float(high)]


def admits(entry: Values, value: Any) -> bool:
    if isinstance(entry, Distribution) and entry.range:
        return isinstance(value, int | float) and entry.range[0] <= value <= entry.range[1]
    return as_text(value) in map(as_text, values_of(entry))
