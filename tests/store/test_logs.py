import json

import pytest
from xlsxwriter import Workbook

from simulator.errors import InputError
from simulator.jobs.export import export_run
from simulator.personas.replay import read_replay
from simulator.scenario.files.logs import model
from simulator.scenario.files.logs.times import seconds_of
from simulator.store.chat_logs import read_logs
from tests.support.runs import conversation, stored_run, turn

NOON = 1_780_315_200  # 2026-06-01 12:00:00 UTC
ROWS = [
    ("a", "届かない", "番号は？", '{"plan": "フリー"}', 0),
    ("b", "返品したい", "はい", "{}", 5),
    ("a", "A-1, です", "確認します", '{"plan": "フリー"}', 20),
    ("a", "まだ？", "", '{"plan": "フリー"}', 50),
]
EXPECTED = [({"plan": "フリー"}, ["届かない", "A-1, です", "まだ？"]), ({}, ["返品したい"])]


def read(path, **options):
    logs = read_logs(path, **options)
    return [(one.attributes, [turn.text for turn in one.turns]) for one in logs.conversations]


def saved(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding)
    return tmp_path / name


def table(header, rows, separator=","):
    quoted = (separator.join('"' + str(cell).replace('"', '""') + '"' for cell in row) for row in rows)
    return "\n".join([separator.join(header), *quoted]) + "\n"


def timed(rows):
    return [(*row[:4], f"2026-06-01 12:00:{row[4]:02}.25+00") for row in rows]


def items(rows):
    return [
        {"id": f"m{at}", "conversation_id": name, "query": query, "message": "the prompt", "answer": answer}
        | {"inputs": json.loads(inputs), "created_at": NOON + at, "provider_response_latency": 2}
        for name, query, answer, inputs, at in rows
    ]


ENGLISH = ("conversation_id", "query", "answer", "inputs", "created_at")
JAPANESE = ("会話ＩＤ", "質問", "回答", "入力", "作成日時")


@pytest.mark.parametrize("rows", [ROWS, ROWS[::-1], [ROWS[n] for n in (2, 1, 3, 0)]])
@pytest.mark.parametrize(
    ("name", "header", "separator", "encoding"),
    [
        ("a.csv", ENGLISH, ",", "utf-8"),
        ("a.CSV", JAPANESE, ";", "cp932"),
        ("a.txt", JAPANESE, "\t", "utf-16"),
    ],
)
def test_rows_are_grouped_and_ordered(tmp_path, rows, name, header, separator, encoding):
    assert (
        read(saved(tmp_path, name, "6月のログ\n\n" + table(header, timed(rows), separator), encoding))
        == EXPECTED
    )


def test_a_workbook_with_real_dates_and_a_sheet_of_notes(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("memo").write(0, 0, "6月")
        sheet, shown = book.add_worksheet("log"), book.add_format({"num_format": "yyyy/m/d h:mm"})
        sheet.write_row(0, 0, JAPANESE)
        for number, row in enumerate(ROWS[::-1], 1):
            sheet.write_row(number, 0, row[:4])
            sheet.write_number(number, 4, 46174.5 + row[4] / 86400, shown)
    assert read(tmp_path / "a.xlsx") == EXPECTED
    pauses = [turn.pause for turn in read_logs(tmp_path / "a.xlsx").conversations[0].turns]
    assert pauses == [None, pytest.approx(20, abs=0.01), pytest.approx(30, abs=0.01)]


def test_equal_times_keep_the_direction_of_a_newest_first_file(tmp_path):
    rows = [("a", "three", "2026/6/1 9:06"), ("a", "two", "2026/6/1 9:05"), ("a", "one", "2026/6/1 9:05")]
    path = saved(tmp_path, "a.csv", table(("conversation_id", "query", "created_at"), rows))
    assert read(path) == [({}, ["one", "two", "three"])]


@pytest.mark.parametrize("bot", ["ボット", "Assistant", "system"])
def test_a_row_for_each_message(tmp_path, bot):
    said = [
        (bot, "どうぞ", 0),
        ("ユーザー", "あの", 9),
        ("user", "返品", 10),
        (bot, "はい", 12),
        ("USER", "以上", 19),
    ]
    rows = [(7, role, text, f"12:00:{at:02}", "gold") for role, text, at in said]
    logs = read_logs(
        saved(tmp_path, "a.csv", table(("Session ID", "話者", "内容", "時刻", "inputs.rank"), rows))
    )
    ((_, turns, _, attributes),) = logs.conversations
    assert [(t.text, t.reply, t.pause) for t in turns] == [("あの\n返品", "はい", None), ("以上", "", 7)]
    assert attributes == {"rank": "gold"}
    assert logs.warnings == [f"{logs.path}: In 1 place, consecutive user messages were joined into one."]


def test_saved_pages_overlap_and_come_newest_first(tmp_path):
    pages = [{"limit": 2, "data": items(ROWS[2:])}, {"limit": 3, "data": items(ROWS[:3])}]
    (tmp_path / "pages").mkdir()
    for number, page in enumerate(pages):
        saved(tmp_path, f"pages/{number}.json", json.dumps(page, indent=1))
    for path in (
        tmp_path / "pages",
        saved(tmp_path, "list.json", json.dumps(pages)),
        saved(tmp_path, "appended.json", "\n".join(map(json.dumps, pages))),
        saved(tmp_path, "rows.jsonl", "\n".join(map(json.dumps, items(ROWS)))),
    ):
        assert read(path) == EXPECTED
        assert [turn.pause for turn in read_logs(path).conversations[0].turns] == [None, 18, 28]


def test_uploads_in_a_page_are_left_out_with_a_warning(tmp_path):
    upload = {"url": "http://127.0.0.1/files/1?sign=x", "transfer_method": "local_file", "belongs_to": "user"}
    linked = upload | {"url": "https://example.com/a.png", "transfer_method": "remote_url"}
    item = items(ROWS)[0] | {
        "message_files": [upload, linked],
        "inputs": {"scan": upload, "tags": ["a"], "n": 3},
    }
    warnings = []
    (persona,) = read_replay(saved(tmp_path, "a.json", json.dumps({"data": [item]})), warn=warnings.append)
    assert (persona.script[0].files, persona.attributes) == ([linked["url"]], {"tags": '["a"]', "n": 3})
    assert "1 attached file is left out" in warnings[0]


def test_sharegpt_and_openai_as_json_or_jsonl(tmp_path):
    said = [("system", "Be kind."), ("human", "hi"), ("gpt", "Hello"), ("human", "bye")]
    sharegpt = {"id": "x", "conversations": [{"from": role, "value": text} for role, text in said]}
    openai = {
        "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant"},
            {"role": "user", "content": "bye"},
        ]
    }
    for record in (sharegpt, openai, openai["messages"]):
        for name, text in (
            ("a.json", json.dumps([record] * 2, indent=2)),
            ("a.jsonl", f"{json.dumps(record)}\n" * 2),
        ):
            assert read(saved(tmp_path, name, text)) == [({}, ["hi", "bye"])] * 2


def test_a_log_cannot_name_a_file_outside_an_export(tmp_path):
    copy = "out_files/0123456789abcdef/a.png"
    paths = "\n".join(["/etc/hosts", "../x_files/0123456789abcdef/a", ".env", copy])
    path = saved(
        tmp_path, "a.csv", table(("conversation", "user_message", "user_files"), [(0, "see", paths)])
    )
    assert read_logs(path).conversations[0].turns[0].files == [copy]


@pytest.mark.parametrize(
    "written",
    [
        *(
            "2026-06-01 12:00:00",
            "2026-06-01T21:00:00+09:00",
            "2026-06-01 21:00:00.000 +0900",
            "2026/6/1 12:00",
        ),
        *(
            "2026-06-01 12:00:00 UTC",
            "2026-06-01 21:00:00+09",
            "6/1/26 12:00 PM",
            "2026年6月1日(月) 午後0時00分",
        ),
        *(
            "２０２６/０６/０１　１２:００",
            "1780315200",
            "1780315200000",
            "46174.5",
            "46174,5",
            "1 Jun 2026 12:00",
            "June 1, 2026, 12:00 PM",
        ),
    ],
)
def test_times(written):
    assert seconds_of(written, day_first=False) == NOON


def test_day_and_month_are_told_apart_by_the_whole_file(tmp_path):
    rows = [("a", "second", "01/07/2026 00:01"), ("a", "first", "30/06/2026 23:59")]
    path = saved(tmp_path, "a.csv", table(("conversation_id", "query", "created_at"), rows))
    assert read(path) == [({}, ["first", "second"])]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "id,words\n1,hi\n", "has no header of a chat log"),
        ("a.csv", "conversation_id,query,created_at\n1,hi,05:11.3\n", "line 2: `05:11.3` is not a time"),
        ("a.csv", "conversation_id,query\n1,hi\n,more\n", "line 3: does not say which conversation"),
        ("a.csv", "conversation_id,query\n1,hi, there\n", "line 2: has more cells"),
        ("a.csv", "conversation_id,query\n1,#NAME?\n", "line 2: a spreadsheet took"),
        ("a.csv", "conversation_id,query,Query\n1,a,b\n", "two columns headed"),
        ("a.csv", "conversation_id,query,inputs\n1,a,plan=1\n", "line 2: its inputs should be"),
        ("a.csv", "conversation_id,role,content\n1,usr,a\n", "Did you mean `user`"),
        (
            "a.json",
            '{"data": [{"id": "1", "name": "New", "created_at": 1}]}',
            "item 1: is from a list of conv",
        ),
        ("a.yaml", "personas: []", "give it as `personas`"),
        ("a.csv", "conversation_id,query\n1.23E+15,a\n", "changed this conversation's id"),
        ("a.xls", "", "Save it as .xlsx"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, expected):
    with pytest.raises(InputError, match=expected):
        read_logs(saved(tmp_path, name, text))


def test_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "MAX_PERSONAS", 1)
    with pytest.raises(InputError, match="limit of 1 conversations"):
        read_logs(saved(tmp_path, "a.csv", table(ENGLISH, timed(ROWS))))


@pytest.mark.parametrize(
    ("form", "name"), [("csv", "a.csv"), ("xlsx", "a.xlsx"), ("openai", "a.jsonl"), ("sharegpt", "a.json")]
)
def test_each_export_replays_as_its_run_does(tmp_path, form, name):
    texts = ["=1+1", "'quoted'", "-5", "＠山田\nさん", "NULL", "007"]
    said = [turn(number, user_message=text) for number, text in enumerate(texts, 1)]
    # As a header of the sheet of respondents, this attribute makes that sheet look like a log too.
    attributes = '{"質問": "no", "Age": 34}'
    rows = [
        conversation(0, said, persona="-dash", attributes=attributes),
        conversation(1, [turn(1), turn(2, error="timeout")]),
    ]
    run = stored_run(tmp_path / "run", rows)
    export_run(run, tmp_path / name, form, everything=True, attributes=form in ("openai", "sharegpt"))
    assert read_replay(tmp_path / name) == read_replay(run.folder)
    assert [persona.script for persona in read_replay(run.folder)] == [texts, ["message 1", "message 2"]]


def test_an_export_of_two_targets_gives_the_first_and_no_cancelled_conversation(tmp_path):
    rows = [conversation(0, [turn(1, user_message=name)], target=name) for name in ("v1", "v2")]
    rows.append(conversation(1, [turn(1)], target="v1", termination="cancelled"))
    export_run(stored_run(tmp_path / "run", rows), tmp_path / "a.csv", everything=True)
    assert read(tmp_path / "a.csv") == [({}, ["v1"])]
    assert "Only the first target, `v1`" in read_logs(tmp_path / "a.csv").warnings[0]


def test_a_run_gives_the_reply_of_a_message_that_was_sent_again(tmp_path):
    requests = [turn(1, error="rate_limited"), turn(1, attempt=2, bot_message="At last."), turn(2)]
    (logged,) = read_logs(stored_run(tmp_path, [conversation(0, requests)]).folder).conversations
    assert [one.reply for one in logged.turns] == ["At last.", "reply 2"]


@pytest.mark.parametrize(
    "times", [("23時50分", "0時10分", "0時20分"), ("午後 11:50", "午前 12:10", "午前 12:20")]
)
def test_a_time_of_day_goes_with_the_date_beside_it(tmp_path, times):
    rows = zip("111", ("2026/6/1", "2026/6/2", "2026/6/2"), times, "abc", strict=True)
    log = saved(tmp_path, "log.csv", table(("会話ID", "日付", "時刻", "質問"), rows))
    assert read(log) == [({}, ["a", "b", "c"])]
