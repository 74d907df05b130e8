import csv
import json

import openpyxl
import pytest

from simulator.cli.export import export as export_command
from simulator.errors import InputError, RunError
from simulator.jobs.export import export_run, workbook
from tests.support.runs import conversation, stored_run, turn

AWKWARD = 'こんにちは "引用", \\ 😀\n二行目'
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "＝1", "{=1+1}", "<r><t>x</t></r>"]


def talk(number, *messages, **fields):
    requests = [turn(n, user_message=text, reasoning="hidden") for n, text in enumerate(messages, 1)]
    return conversation(number, requests, **fields)


@pytest.fixture
def run(tmp_path):
    retried = [turn(1, error="rate_limited"), turn(1, attempt=2), turn(2)]
    rows = [
        talk(0, AWKWARD, "b", greeting="Welcome", attributes='{"age":34}'),
        conversation(1, [turn(1), turn(2), turn(3, error="timeout")]),
        talk(2, "x", "x", termination="loop"),
        talk(3, AWKWARD, "b"),
        conversation(4, [], termination="persona_gave_up"),
        conversation(5, retried),
        talk(6, "y", termination="persona_error"),
        talk(7, "b", AWKWARD),
    ]
    return stored_run(tmp_path / "run [1]", rows)


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_openai_holds_both_sides_of_good_conversations_only(run, tmp_path, capsys):
    out = tmp_path / "new/a.jsonl"
    export_command(run.folder, out)
    first, retried, _ = lines(out)
    assert first == {
        "messages": [
            {"role": "user", "content": AWKWARD},
            {"role": "assistant", "content": "reply 1"},
            {"role": "user", "content": "b"},
            {"role": "assistant", "content": "reply 2"},
        ]
    }
    assert [m["content"] for m in retried["messages"]] == ["message 1", "reply 1", "message 2", "reply 2"]
    assert "こんにちは" in out.read_text("utf-8")
    assert capsys.readouterr().out == (
        f"Wrote 3 conversations to {out}. "
        "Left out 5: 1 failed, 1 cut short, 1 looping, 1 without a reply, 1 duplicate. --all keeps them.\n"
        f"To hold again the 4 that `export` leaves out: doppelsim resume '{run.folder}' --retry unusable\n"
    )


def test_sharegpt_with_everything(run, tmp_path):
    assert export_run(run, tmp_path / "a.jsonl", "sharegpt", everything=True).left_out == {
        "without a message": 1
    }
    rows = [row["conversations"] for row in lines(tmp_path / "a.jsonl")]
    assert list(map(len, rows)) == [4, 6, 4, 4, 4, 2, 4]
    assert rows[5] == [{"from": "human", "value": "y"}, {"from": "gpt", "value": "reply 1"}]


def test_csv_opens_in_excel(run, tmp_path):
    export_run(run, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfconversation,")
    rows = table(tmp_path / "a.csv")
    assert [row["conversation"] + row["turn"] for row in rows] == ["01", "02", "51", "52", "71", "72"]
    assert (rows[0]["user_message"], rows[0]["attributes"]) == (AWKWARD, '{"age":34}')


def test_no_cell_becomes_a_formula_or_a_link(tmp_path):
    harmless = ["https://example.com", "-5", "007"]
    run = stored_run(tmp_path / "run", [talk(0, *FORMULAS, *harmless, persona="=A1")])
    (warning,) = export_run(run, tmp_path / "a.csv").warnings
    rows = table(tmp_path / "a.csv")
    assert [r["user_message"] for r in rows] == [f"'{text}" for text in FORMULAS[:7]] + FORMULAS[
        7:
    ] + harmless
    assert rows[0]["persona"] == "'=A1" and warning.endswith(": 19.")
    export_run(run, tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx")["turns"]["E"][1:]
    assert [cell.value for cell in cells] == FORMULAS + harmless
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_the_limits_of_a_sheet_are_never_silent(tmp_path, monkeypatch):
    run = stored_run(tmp_path / "run", [talk(0, "😀" * 20_000, "あ" * 32_767, "c")])
    (warning,) = export_run(run, tmp_path / "a.xlsx").warnings
    assert "32,767 characters: 1." in warning
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx")["turns"]["E"][1:]
    assert [cell.value for cell in cells] == ["😀" * 16_383, "あ" * 32_767, "c"]
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    with pytest.raises(InputError, match="holds 2 turns, and this export has 3"):
        export_run(run, tmp_path / "b.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.xlsx", "run"]


def test_batches_split_no_conversation_and_mix_no_targets(tmp_path):
    # More turns than one batch holds.
    said = {
        (n, t): [f"{t}{n}.{k}" for k in range(1 + n % 4 * 470)] for n in range(12) for t in ("old", "new")
    }
    run = stored_run(tmp_path / "run", [talk(n, *texts, target=t) for (n, t), texts in said.items()])
    for target in (None, "new"):
        export_run(run, tmp_path / "a.jsonl", target=target)
        written = [[m["content"] for m in row["messages"][::2]] for row in lines(tmp_path / "a.jsonl")]
        assert written == [texts for (_, name), texts in said.items() if target in (None, name)]


def test_bad_requests(run, tmp_path):
    for out, options, message in [
        (tmp_path / "a.txt", {}, "--format"),
        (tmp_path / "a.csv", {"target": "defualt"}, "Did you mean `default`"),
        (tmp_path, {"file_format": "csv"}, "is a folder"),
        (run.folder / "turns.parquet", {"file_format": "csv"}, "run's own files"),
    ]:
        with pytest.raises(InputError, match=message):
            export_run(run, out, **options)


def test_nothing_to_export_writes_no_file(tmp_path):
    run = stored_run(tmp_path / "run", [conversation(0, [turn(error="timeout")])])
    with pytest.raises(RunError, match="1 failed"):
        export_run(run, tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()
