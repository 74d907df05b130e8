"""Questions from a sheet as its owner keeps it, or from a YAML or JSON list."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from simulator.errors import bad_input
from simulator.scenario.files.columns import HEADER_SEARCH_ROWS, MAX_COLUMNS, SHEET_ERROR, Row, Table
from simulator.scenario.files.delimited import read_delimited, unguarded
from simulator.scenario.files.documents import json_lines, read_document
from simulator.scenario.files.expected import bare_header, is_expected
from simulator.scenario.model import MAX_PERSONAS
from simulator.scenario.questions import Question
from simulator.scenario.template import fold
from simulator.scenario.validation import validate

# In order of preference. A plain `answer` is the expected one only where no header says "expected".
_HEADERS = {
    "ask": "ask question questions query userinput input prompt q 質問 質問文 質問内容 想定質問 "
    "問い合わせ 問い合わせ内容 お問い合わせ内容 設問 問題",
    "answer": "answer answers a 回答 回答文 回答内容 答え 解答",
    "source": "source document targetfilename file 出典 根拠 引用元 参照元 参照文書 参照資料 "
    "資料 文書 ドキュメント",
    "topic": "topic category domain トピック カテゴリ カテゴリー 分類 ジャンル 種別",
}
_NAMES = {field: names.split() for field, names in _HEADERS.items()}
_ABOUT_ANSWERS = re.compile("answer|expect|回答|解答|答え")

Entries = Iterator[tuple[str, Any]]


def read_questions(path: Path, encoding: str | None = None, used: Collection[str] = ()) -> list[Question]:
    """`used` are the names of the scenario's `{{ x }}`. Columns with those names become attributes."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        entries = _rows(unguarded(read_delimited(path, encoding, known_question_headers)), used)
    elif suffix == ".xlsx":
        entries = _workbook(path, used)
    elif suffix in (".yaml", ".yml", ".json", ".jsonl"):
        entries = _listed(path, encoding)
    else:
        raise bad_input(
            "{path}: is not a kind of question sheet that can be read. Save it as .xlsx or CSV.", path=path
        )
    questions = distinct((where, validate(Question, data, where)) for where, data in entries)
    if not questions:
        raise bad_input("{path}: holds no questions. Add at least one.", path=path)
    return questions


def distinct(entries: Iterable[tuple[str, Question]]) -> list[Question]:
    """A question that stands twice counts once, unless the two expect different answers."""
    found: dict[str, tuple[str, Question]] = {}
    for count, (where, question) in enumerate(entries):
        if count == MAX_PERSONAS:
            raise bad_input(
                "{where}: is past the limit of {most:,} questions. Use fewer.", where=where, most=MAX_PERSONAS
            )
        first, same = found.setdefault(question.id, (where, question))
        if not same.answer:
            found[question.id] = where, question
        elif question.answer and fold(question.answer) != fold(same.answer):
            raise bad_input(
                "{where}: repeats the question of {first} with another answer. Keep one of them.",
                where=where,
                first=first.rpartition(", ")[2],
            )
    return [question for _, question in found.values()]


def _places(headers: Sequence[str]) -> dict[str, list[int]]:
    """For each field, the columns that have its best header."""
    bare = [bare_header(header) for header in headers[:MAX_COLUMNS]]
    places = {
        field: [at for at, header in enumerate(bare) if header == best]
        for field, names in _NAMES.items()
        if (best := next((name for name in names if name in bare), None))
    }
    if expected := [at for at, header in enumerate(headers[:MAX_COLUMNS]) if is_expected(header)]:
        places["answer"] = expected
    return places


def known_question_headers(cells: Sequence[str]) -> int:
    places = _places(cells)
    return len(places) if "ask" in places else 0


def _workbook(path: Path, used: Collection[str]) -> Entries:
    """Owners often keep a sheet for each topic, so every sheet with the headers is read."""
    from simulator.scenario.files.workbook import read_sheets

    sheets = read_sheets(path, dates_as_shown=True)
    headed = [
        table
        for top, table in sheets.values()
        # In an export, only one sheet has expected answers. Another's answers are the bot's own.
        if any(known_question_headers(row.cells) for row in top)
        and ("turns" not in sheets or any(map(is_expected, top[0].cells)))
    ]
    for table in headed or [table for _, table in sheets.values()][:1]:
        yield from _rows(table, used)


def _rows(table: Table, used: Collection[str]) -> Entries:
    top = list(islice(table.rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    header = max(top, key=lambda row: known_question_headers(row.cells))
    columns = _columns(header, table)
    attributes = {fold(name): at for at, name in enumerate(header.cells) if fold(name) in used}
    for row in table.below(header, top):
        where, cells = table.at(row), dict(enumerate(row.cells))
        if any(row.cells[len(header.cells) :]):
            raise bad_input(
                "{where}: has more cells than the header. Put quotes around text that holds the "
                "separator, such as 1,000.",
                where=where,
            )
        data = {field: cell for field, at in columns.items() if (cell := cells.get(at))}
        if broken := next(filter(SHEET_ERROR.fullmatch, data.values()), None):
            raise bad_input(
                "{where}: has a formula with no result ({cell}). Type a value there.",
                where=where,
                cell=broken,
            )
        if "ask" in data:
            yield where, data | {"attributes": {name: cells.get(at, "") for name, at in attributes.items()}}
        elif "answer" in data:
            raise bad_input(
                "{where}: has an answer but no question. Fill it in, or delete the row.", where=where
            )


def _columns(header: Row, table: Table) -> dict[str, int]:
    places = _places(header.cells)
    if "ask" not in places:
        raise bad_input(
            "{where}: has no header of a question sheet. Head the columns `question` and `expected` "
            "(質問, 想定回答).",
            where=table.where,
        )
    for field in ("ask", "answer"):
        if len(doubled := places.get(field, [])) > 1:
            raise bad_input(
                "{where}: `{first}` and `{second}` mean the same. Rename or delete one.",
                where=table.at(header),
                first=header.cells[doubled[0]],
                second=header.cells[doubled[1]],
            )
    taken = {at for found in places.values() for at in found}
    others = [cell for at, cell in enumerate(header.cells) if at not in taken]
    if "answer" not in places and (unsure := [c for c in others if _ABOUT_ANSWERS.search(bare_header(c))]):
        raise bad_input(
            "{where}: if `{header}` holds the expected answers, head it `expected` (想定回答). If not, "
            "add an empty column with that header.",
            where=table.at(header),
            header=unsure[0][:40],
        )
    return {field: found[0] for field, found in places.items()}


def _listed(path: Path, encoding: str | None) -> Entries:
    if path.suffix.lower() == ".jsonl":
        entries: Iterable[tuple[str, Any]] = json_lines(path, encoding)
    else:
        data = read_document(path, encoding)
        listed = data.get("questions") if isinstance(data, dict) else data or []
        if not isinstance(listed, list):
            raise bad_input(
                "{path}: should be a list of questions, or have one under the key `questions`.", path=path
            )
        entries = ((f"{path}, question {number}", entry) for number, entry in enumerate(listed, 1))
    for where, entry in entries:
        yield where, _with_our_keys(entry) if isinstance(entry, dict) else entry


def _with_our_keys(entry: dict[Any, Any]) -> dict[str, Any]:
    """A table that was exported as JSON has its own headers as keys. Any other entry is checked as it is."""
    places, values = _places(list(map(str, entry))), list(entry.values())
    if {"ask", "answer"} <= places.keys() or len(places) == len(entry):
        own = {"attributes": entry.get("attributes")}
        entry = {field: values[found[0]] for field, found in places.items()} | own
    return {key: value for key, value in entry.items() if value not in (None, "")}
