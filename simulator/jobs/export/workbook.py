"""The `xlsx` format: sheets of turns, exchanges, respondents, findings and questions."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simulator.analysis.answers.table import question_table
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.model import Summary
from simulator.core.language import tr, translate
from simulator.errors import bad_input
from simulator.jobs.export.exchanges import Exchanges
from simulator.jobs.export.layout import Layout
from simulator.jobs.export.masking import for_export
from simulator.jobs.export.respondents import People, Respondents
from simulator.jobs.export.turn_table import CELL_CHARS, turn_columns, turn_rows
from simulator.store.dialogues import Dialogue
from simulator.views.answers import sheet_columns, sheet_row
from simulator.views.findings import shared_text

SHEET_ROWS = 1_048_576
# Excel keeps 15 digits of a number, so a longer one is written as text.
_LONGEST_NUMBER = 10**15


def write_xlsx(dialogues: Iterable[Dialogue], path: Path, layout: Layout) -> list[str]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    _refuse_too_many_rows(layout)
    with TemporaryDirectory(dir=path.parent, prefix=".parts-", ignore_cleanup_errors=True) as scratch:
        book = Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        people = People(layout)
        exchanges, respondents = Exchanges(layout, people), Respondents(layout, people)
        # The sheets keep this order, as a program may read one by its place.
        turns = _Sheet(book, "turns", turn_columns(layout).items())
        by_person = _Sheet(book, tr("Respondents"), respondents.columns())
        findings, questions = _findings_sheet(book, layout), _questions_sheet(book, layout)
        by_message = _Sheet(book, tr("Messages"), exchanges.columns())
        for dialogue in dialogues:
            by_person.add(respondents.row(dialogue))
            for row in turn_rows(dialogue, layout):
                turns.add(row)
            for cells in exchanges.rows(dialogue):
                by_message.add(cells)
        for sheet in (turns, by_message, by_person, findings, questions):
            sheet.add_filters()
        (questions if layout.with_questions else by_person if layout.is_survey else by_message).show_first()
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    if not turns.cut:
        return []
    return [
        tr(
            "Cells cut to Excel's {most:,} characters: {n:,}. JSONL and CSV keep the whole text.",
            most=CELL_CHARS,
            n=turns.cut,
        )
    ]


def _refuse_too_many_rows(layout: Layout) -> None:
    later_failures = (layout.failures["turn"] > 1).sum()
    rows = layout.chosen["turns"].clip(lower_bound=1).to_frame().sum().item() + later_failures
    if rows >= SHEET_ROWS:
        raise bad_input(
            "--format xlsx: a sheet holds {most:,} turns, and this export has {rows:,}. "
            "Use --format csv, or one --target at a time.",
            most=SHEET_ROWS - 1,
            rows=rows,
        )


def _findings_sheet(book: Any, layout: Layout) -> "_Sheet":
    run = layout.run
    columns = [(tr("Finding"), 60), (tr("Target"), 14), (tr("Conversations"), 16), (tr("Share"), 10)]
    columns += [(tr("What they share"), 40), (tr("Examples"), 60), (tr("What to try"), 60), ("id", 30)]
    sheet = _Sheet(book, tr("Findings"), columns, percent_column=3, frozen_columns=0)
    # A run of an earlier release has none in its summary.
    stored = Summary.of(run).findings if run.paths.summary_file.exists() else None
    # Of every target: one whose conversations all failed has none in the other sheets.
    findings = findings_of(run) if stored is None else stored
    for finding in findings:
        sheet.add(_finding_row(finding))
    if not findings:
        sheet.add([tr("No findings")])
    return sheet


def _finding_row(finding: Finding) -> Iterator[object]:
    title = translate(finding.title)
    yield tr("{name} (model-judged)", name=title) if finding.source == "model" else title
    yield from (finding.target, finding.conversations, finding.share)
    yield "\n".join(shared_text(item, finding) for item in finding.shared)
    yield "\n".join(
        f"#{one.conversation}: "
        + (f"{one.question} → {one.quote} ({translate(one.reason)})" if one.reason else one.quote)
        for one in finding.examples
    )
    yield from (translate(finding.advice), finding.id)


def _questions_sheet(book: Any, layout: Layout) -> "_Sheet":
    table = question_table(layout.run, (SHEET_ROWS - 1) // len(layout.run.manifest.targets))
    columns = sheet_columns()
    if layout.is_survey:
        columns[0] = tr("What the user said"), columns[0][1]
    sheet = _Sheet(book, tr("Questions"), columns)
    # The expected answer stays in sight, to be filled in.
    in_use = {0} if layout.is_survey else {0, 1}
    for row in table.questions:
        cells = [for_export(cell) if isinstance(cell, str) else cell for cell in sheet_row(row)]
        in_use.update(place for place, cell in enumerate(cells) if cell not in (None, ""))
        sheet.add(cells)
    of_no_use = {"id", *[tr("Target")] * (len(layout.run.manifest.targets) == 1)}
    for place, (header, width) in enumerate(columns):
        if place not in in_use or header in of_no_use:
            sheet.hide(place, width)
    return sheet


class _Sheet:
    """Rows are written in order. Text always stays text: it never becomes a formula or a link."""

    def __init__(
        self,
        book: Any,
        name: str,
        columns: Iterable[tuple[str, int]],
        percent_column: int | None = None,
        frozen_columns: int = 1,
    ) -> None:
        self._sheet = book.add_worksheet(name)
        self._rows = self.cut = 0
        headers, widths = zip(*columns, strict=True)
        body = {"text_wrap": True, "valign": "top"}
        self._time = book.add_format(body | {"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._formats = [book.add_format(body)] * len(headers)
        if percent_column is not None:
            self._formats[percent_column] = book.add_format(body | {"num_format": "0.0%"})
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        self._sheet.freeze_panes(1, frozen_columns)
        heading = book.add_format(body | {"bold": True, "bg_color": "#E8EDF4", "bottom": 1})
        self._write(headers, [heading] * len(headers))

    def add(self, cells: Iterable[object]) -> None:
        self._write(cells, self._formats)

    def hide(self, column: int, width: int) -> None:
        self._sheet.set_column(column, column, width, None, {"hidden": True})

    def show_first(self) -> None:
        self._sheet.activate()

    def add_filters(self) -> None:
        self._sheet.autofilter(0, 0, self._rows - 1, len(self._formats) - 1)

    def _write(self, cells: Iterable[object], formats: Sequence[Any]) -> None:
        sheet, row = self._sheet, self._rows
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell, formats[column])
            elif isinstance(cell, int | float) and abs(cell) < _LONGEST_NUMBER:
                sheet.write_number(row, column, cell, formats[column])
            elif isinstance(cell, datetime):
                sheet.write_datetime(row, column, cell, self._time)
            elif cell:
                # Also the quotes of findings and a judge's reasons, which are no part of a dialogue.
                text = _fitted(whole := for_export(str(cell)))
                self.cut += text != whole
                if text.startswith("<r>") and text.endswith("</r>"):
                    # XlsxWriter would copy such a string into the file as markup.
                    sheet.write_rich_string(row, column, "<", "r", text[2:], formats[column])
                else:
                    sheet.write_string(row, column, text, formats[column])
        self._rows += 1


def _fitted(text: str) -> str:
    """Excel counts in UTF-16, where an emoji is two."""
    if len(text) <= CELL_CHARS // 2:
        return text
    return text.encode("utf-16-le")[: 2 * CELL_CHARS].decode("utf-16-le", errors="ignore")
