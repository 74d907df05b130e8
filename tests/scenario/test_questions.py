"""Question sheets, and columns of expected answers in other files."""

import json
from datetime import date

import pytest
from xlsxwriter import Workbook

from simulator.errors import InputError
from simulator.personas.replay import read_replay
from simulator.runner.setup import prepare
from simulator.scenario.files.personas import read_personas
from simulator.scenario.files.questions import read_questions

PAIRS = [("返品は何日以内ですか", "30日以内"), ("送料はいくらですか", "500円")]
BOT = {"url": "http://127.0.0.1:9/v1", "api_key": "app-key"}


def sheet(folder, header, row="{},{}", name="faq.csv", encoding="utf-8"):
    path = folder / name
    path.write_text("\n".join([header, *(row.format(*pair) for pair in PAIRS)]), encoding)
    return path


@pytest.mark.parametrize(
    ("header", "row", "encoding"),
    [
        ("ask,answer", "{},{}", "utf-8"),
        ("idx,domain,question,target_answer", "0,shop,{},{}", "utf-8-sig"),
        ("FAQ 一覧\n\nNo;質問（必須）;想定回答;備考", "1;{};{};", "cp932"),
        ("Question\tAnswer\tExpected Answer", "{}\tan old reply\t{}", "utf-16"),
        ("質問,期待する回答,回答", "{},{},前回の応答\n,,", "utf-8"),
    ],
)
def test_a_sheet_is_read_as_its_owner_keeps_it(tmp_path, header, row, encoding):
    questions = read_questions(sheet(tmp_path, header, row, encoding=encoding))
    assert [(question.ask, question.answer) for question in questions] == PAIRS


def test_every_sheet_of_a_workbook_is_read_and_a_repeated_question_counts_once(tmp_path):
    with Workbook(tmp_path / "faq.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["Read me"])
        for rows in ([["Fee?", 500], ["Gym?", "回答なし"]], [["ＦＥＥ?", 500], ["Extra fee?", "なし"]]):
            page = book.add_worksheet()
            for number, row in enumerate([["質問", "正解"], *rows]):
                page.write_row(number, 0, row)
    found = [(question.ask, question.answer) for question in read_questions(tmp_path / "faq.xlsx")]
    assert found == [("Fee?", "500"), ("Gym?", "none"), ("Extra fee?", "なし")]


def test_a_date_gets_no_year_or_day_that_its_cell_does_not_show(tmp_path):
    shown = {'m"月"d"日"': "3月31日", 56: "3月31日", 16: "March 31", "m/d;@": "3/31", 14: "2026-03-31"}
    shown['yyyy"年"m"月"'] = "2026年3月"
    with Workbook(tmp_path / "faq.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["質問", "正解"])
        for row, code in enumerate(shown, 1):
            page.write_row(row, 0, [f"When {row}?", date(2026, 3, 31)], book.add_format({"num_format": code}))
    assert [question.answer for question in read_questions(tmp_path / "faq.xlsx")] == [*shown.values()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,age\nAda,3", "no header of a question sheet"),
        ("question,expected", "holds no questions"),
        ("question,model answer\nFee?,5", "if `model answer` holds the expected answers"),
        ("question,expected,正解\nFee?,5,6", "`expected` and `正解` mean the same"),
        ("question,expected\nFee?,1,000", "line 2: has more cells"),
        ("question,expected\n,5", "line 2: has an answer but no question"),
        ("question,expected\nFee?,#REF!", "formula with no result"),
        ("question,expected\nFee?,5\nfee?,6", "line 3: repeats the question of line 2"),
    ],
)
def test_an_expected_answer_is_never_lost_to_a_bad_sheet(tmp_path, text, message):
    (tmp_path / "faq.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read_questions(tmp_path / "faq.csv")


def test_logs_and_persona_tables_keep_their_expected_answers(tmp_path):
    as_json = tmp_path / "people.json"
    as_json.write_text(json.dumps([{"script_1": ask, "expect_1": answer} for ask, answer in PAIRS]))
    for personas in (
        read_replay(sheet(tmp_path, "question,answer,target_answer", "{},old,{}")),
        read_personas(sheet(tmp_path, "script_1,expect_1")),
        read_personas(sheet(tmp_path, "script_1,想定回答")),
        read_personas(as_json),
    ):
        assert [(one.script[0].say, one.script[0].answer) for one in personas] == PAIRS
    with pytest.raises(InputError, match="`expect_2` is an expected answer, but its message is missing"):
        read_personas(sheet(tmp_path, "script_1,expect_2"))
    as_attribute = read_personas(sheet(tmp_path, "script_1,expect_1"), used={"expect_1"})
    assert as_attribute[0].attributes == {"expect_1": "30日以内"}


def test_the_plan_asks_each_question_in_each_form_whatever_the_order_of_the_sheet(tmp_path):
    def scripts(questions):
        ask = {"forms": ["as_written", "retyped", "after_another"], "times": 2}
        setup = prepare({"target": BOT, "questions": questions, "ask": ask})
        assert setup.plan().conversations == 18
        return sorted(
            (*one.script[:-1], one.script[-1].say, one.script[-1].question.form) for one in setup.personas
        )

    questions = [ask for ask, _ in PAIRS] + ["How much is 1 gift box?"]
    planned = scripts(questions)
    assert planned == scripts(questions[::-1])
    for *said, form in planned:
        assert (said[-1] in questions) == (form != "retyped")
        assert len(set(said)) == 1 + (form == "after_another")


def test_a_column_that_the_inputs_name_is_the_askers_attribute(tmp_path):
    path = sheet(tmp_path, "question,expected,Plan,notes", "{},{},free,x")
    setup = prepare({"target": BOT | {"inputs": {"plan": "{{ plan }}"}}, "questions": str(path)})
    assert setup.plan().person(0).attributes == {"plan": "free"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"personas": [{"script": ["hi"]}], "ask": {"times": 2}}, "there are none"),
        ({"questions": ["a"], "ask": {"forms": "after_another"}}, "at least two questions"),
        ({"questions": ["a"], "ask": {"forms": "follow_up"}, "stop": {"max_turns": 1}}, "needs two turns"),
        ({"questions": ["a"], "ask": {"times": 10**9}}, "Lower `ask.times`"),
        ({"questions": ["a"], "replay": "logs.csv"}, "cannot stand beside `questions`"),
    ],
)
def test_a_way_of_asking_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        prepare({"target": BOT} | keys)
