"""The rows of a `population` table, such as a list of customers or an extract from a census."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from simulator.errors import bad_input
from simulator.scenario.files.columns import HEADER_SEARCH_ROWS, SHEET_ERROR, Table, filled
from simulator.scenario.files.delimited import read_delimited
from simulator.scenario.model import Scenario
from simulator.scenario.population import MAX_ROWS, Rows
from simulator.scenario.template import fold
from simulator.scenario.validation import validate
from simulator.scenario.values import plain


def with_tables(scenario: Scenario) -> Scenario:
    """The rows take the place of each path, so a worker or a resume needs no file."""
    population = dict(scenario.population)
    for name, entry in population.items():
        if isinstance(entry, Rows) and isinstance(entry.table, str):
            population[name] = read_rows(entry, scenario.encoding)
    return scenario.model_copy(update={"population": population}) if population else scenario


def read_rows(entry: Rows, encoding: str | None) -> Rows:
    path = str(entry.table)
    if not (rows := list(_rows(_table(Path(path), encoding)))):
        raise bad_input("{path}: has no rows below its header. Add some.", path=path)
    return validate(Rows, entry.model_dump(exclude_unset=True) | {"table": rows}, path)


def _table(path: Path, encoding: str | None) -> Table:
    if path.suffix.lower() in (".csv", ".tsv"):
        return read_delimited(path, encoding, filled)
    if path.suffix.lower() != ".xlsx":
        raise bad_input("{path}: is not a table that can be read. Save it as .xlsx or CSV.", path=path)
    from simulator.scenario.files.workbook import read_sheets

    tables = [table for _, table in read_sheets(path).values()]
    if len(tables) > 1:
        raise bad_input("{path}: has several sheets. Hide or delete all but one.", path=path)
    return tables[0] if tables else Table(str(path), iter(()))


def _rows(table: Table) -> Iterator[dict[str, Any]]:
    if not (top := list(islice(table.rows, HEADER_SEARCH_ROWS))):
        return
    # A title has one cell.
    header = next((row for row in top if filled(row.cells) > 1), top[0])
    names = [name for name in header.cells if name]
    if len(set(map(fold, names))) < len(names) or any(map(str.isdigit, names)):
        raise bad_input("{at}: is not a header row. Give each column a name of its own.", at=table.at(header))
    for count, row in enumerate(table.below(header, top)):
        if count == MAX_ROWS:
            raise bad_input(
                "{at}: is past the limit of {most:,} rows. Use fewer.", at=table.at(row), most=MAX_ROWS
            )
        cells = list(zip_longest(header.cells, row.cells, fillvalue=""))
        if odd := next(
            (cell for name, cell in cells if SHEET_ERROR.fullmatch(cell) or (not name and cell)), ""
        ):
            raise bad_input(
                "{at}: `{cell}` has no header, or is a formula with no result. Correct it.",
                at=table.at(row),
                cell=odd[:40],
            )
        yield {name: _value(cell) for name, cell in cells if name}


def _value(cell: str) -> str | int:
    """An age is a number. A code such as 007 stays as it is written."""
    whole = re.fullmatch(r"(0|[1-9][0-9]{0,8})(?:\.0)?", plain(cell))
    return int(whole[1]) if whole else cell
