"""One writer for each export format. Each returns its warnings."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from simulator.jobs.export.files import openai_record, sharegpt_record
from simulator.scenario.files.text import MAX_FILE_BYTES, MIB
from simulator.store.dialogues import Dialogue

SHEET_ROWS, CELL_CHARS = 1_048_576, 32_767
_WIDTHS = {
    "conversation": 13,
    "target": 10,
    "persona": 18,
    "turn": 6,
    "user_message": 50,
    "bot_message": 70,
    "termination": 16,
    "attributes": 40,
}
COLUMNS = tuple(_WIDTHS)
# Only for a run that has files, and last, so that the other columns keep their places.
_FILE_WIDTHS = {"user_files": 40, "bot_files": 40}
_NO_EXCHANGE = ((None, None, None),)
# Japanese Excel takes the full-width signs for formulas too.
_FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def _write_jsonl(
    dialogues: Iterable[Dialogue], path: Path, with_files: bool, record: Callable[[Dialogue], dict[str, Any]]
) -> list[str]:
    with path.open("wb") as file:
        for dialogue in dialogues:
            file.write(msgspec.json.encode(record(dialogue)) + b"\n")
        size = file.tell()
    if with_files and record is openai_record and size > MAX_FILE_BYTES:
        return [
            f"With its attachments the file has {size // MIB:,} MiB, too much for `replay`. Replay the run."
        ]
    return []


def _write_csv(dialogues: Iterable[Dialogue], path: Path, with_files: bool) -> list[str]:
    guarded = overlong = 0
    # Without the BOM, Japanese Excel reads the file as Shift_JIS.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # Quoted throughout, so that an Excel which splits on semicolons starts no cell inside a message.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(file).writerow(_columns(with_files))
        for row in _rows(dialogues, with_files):
            for column, cell in enumerate(row):
                if isinstance(cell, str):
                    overlong += len(cell) > CELL_CHARS
                    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
                        row[column] = f"'{cell}"
                        guarded += 1
            writer.writerow(row)
    warnings = {
        f"Cells given a leading ' so that no spreadsheet runs them as formulas: {guarded:,}.": guarded,
        f"Cells longer than the {CELL_CHARS:,} characters that Excel can open: {overlong:,}.": overlong,
    }
    return [warning for warning, count in warnings.items() if count]


def _write_xlsx(dialogues: Iterable[Dialogue], path: Path, with_files: bool) -> list[str]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    cut = 0
    with TemporaryDirectory(dir=path.parent, prefix=".parts-") as scratch:
        book = Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet("turns")
        for column, width in enumerate(_columns(with_files).values()):
            sheet.set_column(column, column, width)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, list(_columns(with_files)), book.add_format({"bold": True}))
        for number, row in enumerate(_rows(dialogues, with_files), 1):
            for column, cell in enumerate(row):
                if isinstance(cell, int):
                    sheet.write_number(number, column, cell)
                elif cell:
                    text = _fitted(cell)
                    cut += text != cell
                    if text.startswith("<r>") and text.endswith("</r>"):
                        # XlsxWriter would copy such a string into the file as markup.
                        sheet.write_rich_string(number, column, "<", "r", text[2:])
                    else:
                        sheet.write_string(number, column, text)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    warning = f"Cells cut to Excel's {CELL_CHARS:,} characters: {cut:,}. JSONL and CSV keep the whole text."
    return [warning] if cut else []


def _fitted(text: str) -> str:
    """Excel counts in UTF-16, where an emoji is two."""
    if len(text) <= CELL_CHARS // 2:
        return text
    return text.encode("utf-16-le")[: 2 * CELL_CHARS].decode("utf-16-le", errors="ignore")


def _columns(with_files: bool) -> dict[str, int]:
    """Each column's width, by its header."""
    return _WIDTHS | _FILE_WIDTHS if with_files else _WIDTHS


def _rows(dialogues: Iterable[Dialogue], with_files: bool) -> Iterator[list[str | int | None]]:
    """One for each turn. A conversation without a reply gets one with no turn."""
    for dialogue in dialogues:
        who = (dialogue.conversation, dialogue.target, dialogue.persona)
        for exchange in dialogue.exchanges or _NO_EXCHANGE:
            sides = (dialogue.files_of(exchange[0], side) for side in ("sent", "received") if with_files)
            files = ("\n".join(file.url for file in side) or None for side in sides)
            yield [*who, *exchange, dialogue.termination, dialogue.attributes, *files]


# The third argument says whether the run has any file.
WRITERS: dict[str, Callable[[Iterable[Dialogue], Path, bool], list[str]]] = {
    "openai": partial(_write_jsonl, record=openai_record),
    "sharegpt": partial(_write_jsonl, record=sharegpt_record),
    "csv": _write_csv,
    "xlsx": _write_xlsx,
}
