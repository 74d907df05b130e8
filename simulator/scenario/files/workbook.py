"""The rows of the sheets of an Excel workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import fastexcel
import polars as pl

from simulator.core.language import english
from simulator.errors import bad_input
from simulator.scenario.files.columns import (
    HEADER_SEARCH_ROWS,
    MAX_CELLS,
    MAX_UNPACKED_BYTES,
    Row,
    Table,
    known_headers,
    tidy,
    too_large_unpacked,
    too_many_cells,
)
from simulator.scenario.files.number_formats import with_formats_applied
from simulator.scenario.files.text import read_bytes

# Not a cell that closes itself, which has a style and no value.
_FILLED_CELL = re.compile(rb'[<:]c (?:[^<>]{0,200} )?r="([A-Z]{1,3})([0-9]{1,9})"[^<>]*(?<!/)>')
_SHARED_TEXT_USE = re.compile(rb't="s"[^<>]{0,200}>\s*<(?:\w+:)?v>([0-9]{1,9})<')
_ERROR_TYPE = re.compile(rb'(<c [^<>]{0,200}?) t="e"')
_UNCALCULATED = re.compile(rb'(<c r="\w+"(?: s="\d+")?)><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MIDNIGHT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$"
# A time of day is stored as a moment of Excel's day 0.
_DAY_ZERO = r"^1899-12-3[01] ([0-9:]{8})$"


def read_sheets(path: Path, *, dates_as_shown: bool = False) -> dict[str, tuple[list[Row], Table]]:
    """By name, each visible sheet that is not empty: the rows where its header may be, and all of it."""
    data = read_bytes(path)
    try:
        parts = with_formats_applied(_unpacked(data, str(path)), dates=dates_as_shown)
        book = fastexcel.read_excel(_with_errors_as_text(parts))
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        )
        frames = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError),
        *(fastexcel.FastExcelError, pl.exceptions.PolarsError),
    ):
        raise bad_input(
            "{path}: is not an .xlsx workbook, or is damaged or has a password. Save it again as "
            ".xlsx without a password, or as CSV.",
            path=path,
        ) from None
    found = {}
    for name, frame in frames.items():
        rows = _rows(frame)
        if top := list(islice(rows, HEADER_SEARCH_ROWS)):
            found[name] = (
                top,
                Table(english("{path}, sheet `{name}`", path=path, name=name), chain(top, rows)),
            )
    return found


def read_workbook(path: Path, score: Callable[[Sequence[str]], int]) -> Table:
    """The sheet of personas. Other sheets may contain notes. Two sheets of personas are refused."""
    sheets = read_sheets(path)
    headed = [name for name, (top, _) in sheets.items() if any(known_headers(row.cells) for row in top[:-1])]
    if len(headed) > 1:
        raise bad_input(
            "{path}: the sheets `{headed}` each have persona headers. Hide or delete all but one.",
            path=path,
            headed="`, `".join(headed),
        )
    best_first = sorted(sheets, key=lambda name: -max(score(row.cells) for row in sheets[name][0]))
    return sheets[(headed or best_first)[0]][1] if sheets else Table(str(path), iter(()))


def _rows(frame: pl.DataFrame) -> Iterator[Row]:
    cells = pl.all().cast(pl.String).fill_null("").str.replace(_DAY_ZERO, "$1").str.replace(_MIDNIGHT, "$1")
    for number, row in enumerate(frame.select(cells).iter_rows(), 1):
        if any(row) and any(tidied := list(map(tidy, row))):
            yield Row(number, tidied)


def _with_errors_as_text(parts: dict[str, bytes]) -> bytes:
    """fastexcel reads a failed or never calculated formula as an empty cell. A CSV would say #N/A.

    Its `to_arrow_with_errors` needs pyarrow. openpyxl finds both kinds only by reading the file twice,
    which takes six times as long.
    """
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, xml in parts.items():
            marked = _UNCALCULATED.sub(rb'\1 t="str"><v>#N/A</v></c>', xml)
            archive.writestr(name, _ERROR_TYPE.sub(rb'\1 t="str"', marked))
    return packed.getvalue()


def _unpacked(data: bytes, where: str) -> dict[str, bytes]:
    """The reader lays out every cell up to the furthest one, each with its own copy of a shared text."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise too_large_unpacked(where)
    parts = {
        name: archive.read(name) for name in archive.namelist() if name.lower().endswith((".xml", ".rels"))
    }
    shared = b"".join(xml for name, xml in parts.items() if "sharedstrings" in name.lower())
    text_sizes = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:])))
    cells = 0
    for xml in parts.values():
        last_column, last_row = b"", 0
        for cell in _FILLED_CELL.finditer(xml):
            last_column, last_row = max(last_column, cell[1].rjust(3, b"@")), max(last_row, int(cell[2]))
        cells += last_row * sum((letter - 64) * 26**power for power, letter in enumerate(last_column[::-1]))
        size += sum(text_sizes.get(int(use[1]), 0) for use in _SHARED_TEXT_USE.finditer(xml))
    if cells > MAX_CELLS:
        raise too_many_cells(where)
    if size > MAX_UNPACKED_BYTES:
        raise too_large_unpacked(where)
    return parts
