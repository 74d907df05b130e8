"""Logs as Dify and LINE give them, and tables whose headers only their owner knows."""

import gzip
import json
import zipfile

import pytest

from simulator.errors import InputError
from simulator.jobs.write_personas import PersonaRequest, write_persona_file
from simulator.runner.setup import load_personas
from simulator.scenario.files import text
from simulator.scenario.loading import load_scenario
from simulator.scenario.log_columns import LogColumnNames
from simulator.store.chat_logs import read_logs

LINE = """アカウント名,みどり花店
タイムゾーン,'+09:00
ダウンロード日時,2026/10/01 09:00
送信者タイプ,送信者名,送信日,送信時刻,内容
Account,応答メッセージ,2026/09/20,10:00:00,"友だち追加
ありがとうございます"
User,{0},2026/09/20,10:01:00,{0}です
Account,応答メッセージ,2026/09/20,10:01:02,いつのご利用ですか
User,{0},2026/09/20,10:02:00,土曜の午後です
Account,みどり花店,2026/09/21,10:05:00,承りました
User,{0},2026/09/27,9:00:00,また予約します
"""
UNKNOWN = (
    "お問い合わせ一覧\n受付番号;区分;記録;内容\n"
    "7;会員;届かない;x\n8;会員;返品;x\n7;店舗;番号は？;x\n7;会員;A-1;x\n"
)
NAMES = {"conversation_id": "受付番号", "role": "区分", "content": "記録", "user_role": "会員"}


def said(path, **names):
    logs = read_logs(path, names=LogColumnNames(**names))
    return [[turn.text for turn in one.turns] for one in logs.conversations]


def exported(*messages):
    """As `flask export-app-messages` writes them."""
    rest = {
        "answer": "はい",
        "inputs": {"dept": "営業"},
        "retriever_resources": [{"content": "x"}],
        "feedback": [],
    }
    records = ({"conversation_id": id[0], "message_id": id, "query": query} | rest for id, query in messages)
    return gzip.compress(
        "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    )


def test_difys_exports_keep_their_order_and_may_overlap(tmp_path, monkeypatch):
    (first := tmp_path / "1.jsonl.gz").write_bytes(exported(("a9", "はい"), ("b5", "残業"), ("a1", "はい")))
    (tmp_path / "2.jsonl (1).GZ").write_bytes(exported(("a1", "はい"), ("a2", "以上")))
    assert said(first) == [["はい", "はい"], ["残業"]] and said(tmp_path) == [
        ["はい", "はい", "以上"],
        ["残業"],
    ]
    assert read_logs(first).conversations[0].attributes == {"dept": "営業"}
    first.write_bytes(gzip.compress(b" " * (text.MIB + 1)))
    with pytest.raises(InputError, match="limit of 1 MiB once it is unpacked"):
        text.read_text(first, text.MIB)
    first.write_bytes(exported(("a1", "はい"))[:-9])
    with pytest.raises(InputError, match="is damaged"):
        read_logs(first)


def test_each_line_file_is_one_person_who_may_come_back(tmp_path):
    (folder := tmp_path / "chats").mkdir()
    with zipfile.ZipFile(tmp_path / "chats.zip", "w") as archive:
        archive.writestr("__MACOSX/._あおい.csv", b"\0")
        for name, encoding in (("あおい", "utf-8-sig"), ("れん", "cp932")):
            (folder / f"{name}.csv").write_text(LINE.format(name), encoding)
            archive.write(folder / f"{name}.csv", f"chats/{name}.csv")
    assert said(folder / "あおい.csv") == [["あおいです", "土曜の午後です"], ["また予約します"]]
    both = [
        ["あおいです", "土曜の午後です"],
        ["れんです", "土曜の午後です"],
        ["また予約します"],
        ["また予約します"],
    ]
    assert said(folder) == said(tmp_path / "chats.zip") == both
    turns = read_logs(folder).conversations[0].turns
    assert (turns[0].reply, turns[1].pause) == ("いつのご利用ですか", 58)
    (tmp_path / "chats.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match="is not a ZIP file"):
        read_logs(tmp_path / "chats.zip")


async def test_unknown_headers_are_shown_and_can_be_named(tmp_path):
    (log := tmp_path / "log.csv").write_text(UNKNOWN, "utf-8")
    for names, problem in (
        ({}, "Its headers are `受付番号`, `区分`, `記録`, `内容`"),
        (NAMES | {"content": "記録欄"}, "has no column `記録欄`. Did you mean `記録`"),
        (NAMES | {"user_role": None}, "`会員` is not a known role.*user_role: "),
        (NAMES | {"conversation_id": None}, "line 3: does not say which conversation"),
    ):
        with pytest.raises(InputError, match=problem):
            said(log, **names)
    assert said(log, **NAMES | {"conversation_id": "file"}) == [["届かない\n返品", "A-1"]]
    target = {"url": "http://127.0.0.1:1/v1", "api_key": "app-1"}
    personas = load_personas(load_scenario({"target": target, "replay": str(log), "log_columns": NAMES}))
    assert [persona.script for persona in personas] == [["届かない", "A-1"], ["返品"]]

    (rows := tmp_path / "rows.jsonl").write_text('{"no": "1", "q": "hi", "a": "yes"}')
    assert said(rows, query="q") == [["hi"]]
    # The question about sending comes only once the logs are read.
    columns = [f"{key}={header}" for key, header in NAMES.items()]
    request = PersonaRequest(
        "", 2, tmp_path / "out.yaml", model="m", url=target["url"], from_logs=log, columns=columns
    )
    with pytest.raises(InputError, match="none was sent"):
        await write_persona_file(request, print)
