"""The rows of a CSV or TSV file, whichever separator the spreadsheet chose."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from simulator.core.language import english, english_template
from simulator.errors import bad_input
from simulator.scenario.files.columns import HEADER_SEARCH_ROWS, Row, Table, tidy
from simulator.scenario.files.text import read_text

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 200_000
# Japanese Excel takes the full-width signs for formulas too.
_FORMULA = re.compile(r"[\t\r\n]|\s*+[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")

# How strongly a row looks like the header.
HeaderScore = Callable[[Sequence[str]], int]


def read_delimited(path: Path, encoding: str | None, score: HeaderScore) -> Table:
    text = read_text(path, encoding=encoding)
    if declared := _DECLARATION.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        preferred = "\t" if path.suffix.lower() == ".tsv" else ","
        sample = text[:_SAMPLE_CHARS]
        separator = max(
            preferred + _SEPARATORS, key=lambda candidate: _header_score(sample, candidate, score)
        )
    place = english_template("{path}, line {number}")
    return Table(str(path), _rows(text, separator, path), place, decimal_comma=separator == ";")


def guarded(cell: str) -> str:
    """With the ' that keeps a spreadsheet from running it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def unguarded(table: Table) -> Table:
    def bare(cell: str) -> str:
        return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell

    return replace(table, rows=(Row(row.number, list(map(bare, row.cells))) for row in table.rows))


def _header_score(sample: str, separator: str, score: HeaderScore) -> int:
    best = 0
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in islice(filter(any, rows), HEADER_SEARCH_ROWS):
            best = max(best, score(cells))
    return best


def _rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells) and any(tidied := list(map(tidy, cells))):
                yield Row(line, tidied)
            line = reader.line_num + 1
    except csv.Error as error:
        too_long = (
            english(
                ", or a cell is over {field_size_limit:,} characters", field_size_limit=csv.field_size_limit()
            )
            if "limit" in str(error)
            else ""
        )
        raise bad_input(
            "{path}, line {line}: a quote is not closed at the end of its cell{too_long}. Put "
            'quotes around the whole cell, and write a quote inside it as "".',
            path=path,
            line=line,
            too_long=too_long,
        ) from None
