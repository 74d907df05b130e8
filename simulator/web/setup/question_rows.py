"""Questions to and from the rows of the form."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from simulator.jobs.questions.sheet import header, workbook_of
from simulator.scenario.files.documents import parse_json
from simulator.scenario.files.questions import read_questions
from simulator.scenario.questions import MOST_WRITTEN
from simulator.web.setup.form import FormQuestion

_TEXTS = ("ask", "answer", "source", "topic")
# The columns in which a written sheet explains an answer.
_REMARKS = ("note", "メモ", "quote", "該当箇所")


def row_of_question(question: dict[str, Any], remark: str = "") -> FormQuestion:
    ask, answer, source, topic = (question.get(key) or "" for key in _TEXTS)
    attributes = question.get("attributes")
    own = json.dumps(attributes, ensure_ascii=False) if attributes else ""
    return FormQuestion(ask, answer, source, topic, own, remark)


def question_of(row: FormQuestion) -> dict[str, Any]:
    question = {key: text for key in _TEXTS if (text := getattr(row, key)).strip()}
    if question and row.attributes:
        question["attributes"] = parse_json(row.attributes, "questions")
    return question


def sheet_of(rows: list[FormQuestion]) -> bytes:
    """An Excel file that gives these rows again."""
    own = [question_of(row).get("attributes", {}) for row in rows]
    names = list(dict.fromkeys(name for attributes in own for name in attributes))
    cells = (
        [*(getattr(row, key) for key in _TEXTS), "", row.remark, *(str(its.get(name, "")) for name in names)]
        for row, its in zip(rows, own, strict=True)
    )
    return workbook_of([[*header(), *names], *cells])


def rows_in(file: Path, encoding: str | None, used: Collection[str]) -> list[FormQuestion] | None:
    """None for a sheet that is too long to edit. `used` are the columns that the bot's inputs take."""
    remarks, rows = [name for name in _REMARKS if name not in used], []
    for question in read_questions(file, encoding, {*used, *remarks}):
        data = question.model_dump()
        said = [data["attributes"].pop(name, "") for name in remarks]
        rows.append(row_of_question(data, next(filter(None, said), "")))
    return rows if len(rows) <= MOST_WRITTEN else None
