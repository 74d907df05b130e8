"""Finds the header of a table of personas, and the rows below it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

from simulator.core.language import english
from simulator.errors import bad_input
from simulator.scenario.files.columns import (
    ATTRIBUTE_PREFIX,
    HEADER_SEARCH_ROWS,
    MAX_CELLS,
    MAX_COLUMNS,
    Columns,
    Row,
    Table,
    filled,
    is_name_header,
    is_total_or_fence,
    known_headers,
    too_many_cells,
)
from simulator.scenario.files.questions import known_question_headers
from simulator.scenario.template import fold

_HEADER_ADVICE = english(
    "Put `name`, `description`, `goal`, `opening`, `weight` or `script_1` (or 名前, 説明, 目的, 重み) "
    "above the columns. Give a sheet of questions as `questions`."
)
# For a table too short, or too wordy, to show by its shape that it has a header.
_USUAL_ATTRIBUTES = frozenset(
    ("age", "gender", "sex", "job", "occupation", "年齢", "年代", "性別", "職業", "性格")
)
# A row of these under the header, as in 年齢 over （歳）, is nobody.
_UNIT = re.compile(r"[-－ー―]*|[(（\[].{1,10}[)）\]]")
_LONGEST_HEADER = 40
_DIGIT_FIRST = re.compile(r"\W?\d")


def header_score(cells: Sequence[str]) -> int:
    """With no known header, the first of the fullest rows is taken for it."""
    known = 2 * known_headers(cells) + any(map(is_name_header, cells[:MAX_COLUMNS]))
    return known * MAX_COLUMNS + min(filled(cells), MAX_COLUMNS - 1)


def personas_in(table: Table, used: Collection[str] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    top = list(islice(table.rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    header = max(top, key=lambda row: header_score(row.cells))
    columns = Columns(header.cells, table.at(header), used, decimal_comma=table.decimal_comma)
    start = top.index(header)
    below = top[start + 1 :]
    if below and not known_headers(header.cells) and all(map(_UNIT.fullmatch, below[0].cells)):
        top.remove(below.pop(0))
    if not _is_header(header.cells, below):
        raise bad_input(
            "{at}: is not a header row. {header_advice}", at=table.at(header), header_advice=_HEADER_ADVICE
        )
    for row in top[:start]:
        if filled(row.cells) >= max(3, filled(header.cells)):
            raise bad_input(
                "{at}: looks like data above the header. Move it below, or delete it.", at=table.at(row)
            )
    cells = 0
    for row in table.below(header, top):
        if (cells := cells + filled(row.cells)) > MAX_CELLS:
            raise too_many_cells(table.where)
        yield table.at(row), columns.persona(row.cells, table.at(row))


def _is_header(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Attributes alone must show that they are one: the first person of a bare list would be lost."""
    if known_headers(cells) or any(cell.startswith(ATTRIBUTE_PREFIX) for cell in cells):
        return True
    if known_question_headers(cells):
        return False
    if any(is_name_header(cell) or fold(cell) in _USUAL_ATTRIBUTES for cell in cells):
        return True
    if any(len(cell) > _LONGEST_HEADER or _DIGIT_FIRST.match(cell) for cell in cells):
        return False
    rows = [row.cells for row in below if row.cells != cells and not is_total_or_fence(row)]
    return any(
        _stands_out(cell, [row[place] for row in rows if place < len(row) and row[place]])
        for place, cell in enumerate(cells)
        if cell
    )


def _stands_out(header: str, values: Sequence[str]) -> bool:
    """It is a word above numbers, or the only one of its column that does not come again."""
    counts = Counter([header, *values])
    is_alone = len(values) > 5 and [value for value in counts if counts[value] == 1] == [header]
    return bool(values) and (is_alone or all(map(_DIGIT_FIRST.match, values)))
