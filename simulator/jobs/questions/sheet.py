"""Writes a question sheet that its owner can edit, and that `scenario/files/questions` reads."""

import csv
import io
from collections.abc import Sequence

from simulator.core.language import current_language
from simulator.scenario.files.delimited import guarded

# Not in the catalogue, since the reader knows these very words.
_HEADERS = {
    "en": ("question", "expected", "source", "topic", "quote", "note"),
    "ja": ("質問", "想定回答", "出典", "トピック", "該当箇所", "メモ"),
}
_WIDTHS = (56, 24, 26, 16, 60, 50)


def header() -> tuple[str, ...]:
    return _HEADERS[current_language()]


def _as_csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(guarded, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def workbook_of(rows: Sequence[Sequence[str]]) -> bytes:
    """The first row is `header()`, which more columns may follow."""
    from xlsxwriter import Workbook

    with Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("questions")
        # As text, or Excel turns an answer such as 25% or 3-1 into a number when it is edited.
        cell = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        head = book.add_format({"bold": True, "bottom": 1})
        for column, width in enumerate(_WIDTHS):
            sheet.set_column(column, column, width, cell)
        for number, row in enumerate(rows):
            for column, text in enumerate(row):
                if text:
                    sheet.write_string(number, column, text, cell if number else head)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows) - 1, len(rows[0]) - 1)
    return data.getvalue()


FORMATS = {".xlsx": workbook_of, ".csv": _as_csv}
