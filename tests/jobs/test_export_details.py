"""Failed turns, attributes, and the sheets that people read."""

import csv
import json
import time
from datetime import datetime

import openpyxl
import polars as pl
import pytest

from simulator.core.language import in_language
from simulator.core.records import Tag
from simulator.jobs.export import export_run
from simulator.personas.replay import read_replay
from simulator.scenario.files.questions import read_questions
from simulator.store.schema import SCHEMAS
from tests.support.runs import conversation, stored_run, turn


@pytest.fixture
def run(tmp_path):
    survey = [
        turn(1, user_message="Sure", bot_message="Your age?"),
        turn(2, error="rate_limited", user_message="34"),
        turn(2, attempt=2, user_message="34", bot_message="bye"),
    ]
    refused = [turn(error="rate_limited", user_message="=boom")]
    broken = [*refused, turn(attempt=2, error="http_error", detail="HTTP 500: oops", user_message="=boom")]
    rows = [
        conversation(0, survey, greeting="A minute?", attributes='{"age":34,"=x":"007"}', remote_id="c-1"),
        conversation(1, broken, persona="Ren", attributes='{"plan":"pro","id":12345678901234567}'),
    ]
    run = stored_run(tmp_path / "run", rows)
    verdict = [("run", 0, "default", "polite", False, "It was curt.", "m")]
    pl.DataFrame(verdict, SCHEMAS["judgments"], orient="row").write_parquet(run.paths.table_file("judgments"))
    return run


@pytest.fixture
def in_tokyo(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def rows_of(sheet):
    header, *rows = sheet.iter_rows(values_only=True)
    return [{name: cell for name, cell in zip(header, row, strict=True) if cell is not None} for row in rows]


def test_a_failed_turn_keeps_its_message_and_its_error(run, tmp_path):
    export_run(run, tmp_path / "a.jsonl", everything=True)
    good, failed = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert (list(good), len(good["messages"])) == (["messages"], 4)
    assert failed == {
        "messages": [
            {"role": "user", "content": "=boom"},
            {"role": "assistant", "content": "[http_error: HTTP 500: oops]", "weight": 0},
        ],
        "metadata": {"error": "http_error", "detail": "HTTP 500: oops"},
    }
    export_run(run, tmp_path / "a.csv", everything=True)
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [(row["turn"], row["user_message"], row["bot_message"], row["error"]) for row in rows] == [
        ("1", "Sure", "Your age?", ""),
        ("2", "34", "bye", ""),
        ("1", "'=boom", "", "http_error: HTTP 500: oops"),
    ]


def test_an_export_with_attributes_replays_the_same_people(run, tmp_path):
    export_run(run, tmp_path / "a.jsonl", everything=True, attributes=True)
    assert read_replay(tmp_path / "a.jsonl") == read_replay(run.folder)


def test_each_answer_is_next_to_its_question(run, tmp_path, in_tokyo):
    export_run(run, tmp_path / "a.xlsx", everything=True)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["turns", "Respondents", "Findings", "Questions", "Messages"]
    assert book.active.title == "Respondents"
    started = {"Started (JST)": datetime(2026, 1, 1, 9)}
    assert rows_of(book["Respondents"]) == [
        {"Conversation": 0, "Persona": "someone", "age": 34, "=x": "007", **started}
        | {"Question 1": "A minute?", "Answer 1": "Sure", "Question 2": "Your age?", "Answer 2": "34"}
        | {"The bot's last reply": "bye", "Ending": "Reached the closing phrase"}
        | {"The bot's conversation id": "c-1"}
        | {"polite (model-judged)": "did not pass", "polite: reason": "It was curt."},
        {"Conversation": 1, "Persona": "Ren", "plan": "pro", "id": "12345678901234567", **started}
        | {"Answer 1": "=boom", "Ending": "HTTP error", "Error": "HTTP 500: oops"},
    ]
    assert [
        (row["Conversations"], row["Share"]) for row in rows_of(book["Findings"]) if "500" in row["Finding"]
    ] == [(1, 0.5)]
    for sheet in book:
        assert sheet.auto_filter.ref == sheet.dimensions and sheet.freeze_panes.endswith("2")
        assert sheet["A2"].alignment.wrap_text
        assert not [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]


def test_a_japanese_workbook_keeps_the_first_sheet(run, tmp_path):
    with in_language("ja"):
        export_run(run, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["turns", "回答者", "問題点", "質問", "やり取り"]
    assert [cell.value for cell in book["turns"][1]] == [
        *(
            "conversation",
            "target",
            "persona",
            "turn",
            "user_message",
            "bot_message",
            "termination",
            "attributes",
        )
    ]
    assert rows_of(book["回答者"])[0]["回答 2"] == "34"


def test_a_help_desks_workbook_opens_on_the_users_questions(tmp_path, in_tokyo):
    facts = {"class_name": "休暇", "search": '{"found":2}'}
    tags = [Tag(name=name, value=value) for name, value in facts.items()]
    tags += [Tag(name="passage", value=json.dumps({"document": name})) for name in ("規則.pdf", "FAQ.md")]
    more = "です。ほかにご質問はありますか？"
    said = [
        turn(
            1, user_message="有給の日数", bot_message="10日" + more, ttft_ms=250, latency_ms=1500, tags=tags
        ),
        turn(
            2,
            user_message="締め日",
            bot_message="月末" + more,
            tags=[Tag(name="search", value='{"found":0}')],
        ),
        turn(3, user_message="ありがとう", bot_message="どういたしまして"),
    ]
    rows = [
        conversation(0, said, attributes='{"年齢":"３４","zip":"1000001"}'),
        conversation(1, [turn()], attributes='{"年齢":"不明","zip":"0600001"}'),
    ]
    with in_language("ja"):
        export_run(stored_run(tmp_path / "run", rows), tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    first, second, *_ = rows_of(book.active)
    assert list(first.values())[2:-3] == [
        1,
        "有給の日数",
        "10日" + more,
        "休暇",
        "規則.pdf\nFAQ.md",
        0.25,
        1.5,
    ]
    assert (first["質問"], first["年齢"], first["zip"]) == ("有給の日数", 34, "1000001")
    assert second["引用元"].startswith("(")
    one, other = rows_of(book["回答者"])
    assert (one["質問 2"], one["回答 2"], one["年齢"], other["年齢"]) == ("締め日", "月末" + more, 34, "不明")
    # The bot's replies must not come back as the expected answers.
    assert {question.answer for question in read_questions(tmp_path / "a.xlsx")} == {None}


def test_the_findings_of_a_target_whose_conversations_were_left_out_are_kept(tmp_path):
    broken = turn(error="http_error", http_status=500, detail="HTTP 500: oops")
    rows = [conversation(0, [turn()], target="old"), conversation(0, [broken], target="new")]
    export_run(stored_run(tmp_path / "run", rows), tmp_path / "a.xlsx")
    [found] = rows_of(openpyxl.load_workbook(tmp_path / "a.xlsx")["Findings"])
    assert found["Target"] == "new"
    assert found["Finding"] == "The bot answered with HTTP 500 in 1 of 1 conversations: oops"
