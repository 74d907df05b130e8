"""The table with a row for each turn: the `csv` format, and the first sheet of `xlsx`."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

from simulator.core.language import tr
from simulator.jobs.export.layout import Layout
from simulator.scenario.files import delimited
from simulator.store.dialogues import Dialogue

CELL_CHARS = 32_767
_WIDTHS = {
    "conversation": 15,
    "target": 10,
    "persona": 18,
    "turn": 8,
    "user_message": 50,
    "bot_message": 70,
    "termination": 16,
    "attributes": 40,
}


def turn_columns(layout: Layout) -> dict[str, int]:
    """Each column's width, by its header. Optional ones come last, so that the others keep their places."""
    files = {"user_files": 40, "bot_files": 40} if layout.with_files else {}
    return _WIDTHS | files | ({"error": 60} if len(layout.failures) else {})


def turn_rows(dialogue: Dialogue, layout: Layout) -> Iterator[list[str | int | None]]:
    """A conversation with no message at all gets one row with no turn."""
    who = (dialogue.conversation, dialogue.target, dialogue.persona)
    turns: list[tuple[int | None, str | None, str | None, str | None]]
    turns = [(*exchange, None) for exchange in dialogue.exchanges]
    if failure := dialogue.failure:
        turns.append((failure.turn, failure.user_message, None, failure.error_text))
    for turn, user, bot, error in turns or [(None, None, None, None)]:
        sides = (dialogue.files_of(turn, side) for side in ("sent", "received") if layout.with_files)
        files = ("\n".join(file.url for file in side) or None for side in sides)
        errors = [error] if len(layout.failures) else []
        yield [*who, turn, user, bot, dialogue.termination, dialogue.attributes, *files, *errors]


def write_csv(dialogues: Iterable[Dialogue], path: Path, layout: Layout) -> list[str]:
    guarded = overlong = 0
    # Without the BOM, Japanese Excel reads the file as Shift_JIS.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # Quoted throughout, so that an Excel which splits on semicolons starts no cell inside a message.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(file).writerow(turn_columns(layout))
        for row in (row for dialogue in dialogues for row in turn_rows(dialogue, layout)):
            for column, cell in enumerate(row):
                if isinstance(cell, str):
                    overlong += len(cell) > CELL_CHARS
                    row[column] = delimited.guarded(cell)
                    guarded += row[column] != cell
            writer.writerow(row)
    warnings = {
        tr(
            "Cells given a leading ' so that no spreadsheet runs them as formulas: {n:,}.", n=guarded
        ): guarded,
        tr(
            "Cells longer than the {most:,} characters that Excel can open: {n:,}.",
            most=CELL_CHARS,
            n=overlong,
        ): overlong,
    }
    return [warning for warning, count in warnings.items() if count]
