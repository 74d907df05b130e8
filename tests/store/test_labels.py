from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import openpyxl
import polars as pl
import pytest

from simulator.analysis.figures.labelled import Agreement, Labelled, labelled
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.errors import InputError
from simulator.jobs.export import export_run
from simulator.store.labels import refresh_labels, set_label
from simulator.store.schema import SCHEMAS
from simulator.views.labelled import label_sentences
from tests.support.runs import conversation, stored_run, turn


@pytest.fixture
def run(tmp_path):
    rows = [conversation(n, [turn(user_message=f"said {n}")]) for n in range(7)]
    return stored_run(tmp_path / "run[1]", [*rows, conversation(7, [turn(error="timeout")])])


def mark(run, **by_verdict):
    for verdict, numbers in by_verdict.items():
        for number in numbers:
            set_label(run, number, "default", passed=verdict == "good")


def test_a_change_keeps_the_other_field_and_an_empty_label_goes(run):
    assert (run.labels.schema, len(run.labels)) == (SCHEMAS["labels"], 0)
    set_label(run, 2, "default", note="失礼")
    assert set_label(run, 2, "default", passed=False) == {"passed": False, "note": "失礼"}
    assert run.labels.drop("labelled_at").rows() == [("run[1]", 2, "default", False, "失礼")]
    set_label(run, 2, "default", passed=None, note=None)
    assert run.labels.is_empty()
    with pytest.raises(InputError, match="no conversation 99"):
        set_label(run, 99, "default", passed=True)


def test_writers_at_once_lose_nothing(run):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: mark(run, good=[number]), range(8)))
    assert run.labels["conversation"].to_list() == list(range(8))


def test_a_label_does_not_pass_to_the_conversation_that_replaced_its_own(run):
    mark(run, bad=[0, 1])
    now = int(datetime.now(UTC).timestamp() * 1e6) + 10**9
    run = stored_run(run.folder, [conversation(0, [turn()]), conversation(1, [turn()], started_at=now)])
    assert run.labels["conversation"].to_list() == [0]
    refresh_labels(run)
    assert len(pl.read_parquet(run.paths.table_file("labels").read_bytes())) == 1
    # Also where that conversation began on a clock that is ahead.
    mark(run, good=[1])
    assert run.labels["passed"].to_list() == [False, True]


def test_agreement_counts_only_conversations_with_a_label_and_a_verdict(run):
    assert labelled(run) is None
    mark(run, good=[0, 1, 4], bad=[2, 3, 7])
    set_label(run, 5, "default", note="only a note")
    assert labelled(run) == Labelled(3, 3, None, {})
    verdicts = [(True, True), (True, False), (True, True), (None, False), (True, None), (True, True)]
    rows = [
        ("run", number, "default", name, passed, "", "m")
        for number, both in enumerate(verdicts)
        for name, passed in zip("ab", both, strict=True)
    ]
    with run.paths.table_file("judgments").open("wb") as file:
        pl.DataFrame(rows, SCHEMAS["judgments"], orient="row").write_parquet(file)
    found = labelled(run)
    assert found == Labelled(3, 3, Agreement(4, 2, 1), {"a": Agreement(4, 3, 1), "b": Agreement(4, 2, 1)})
    assert "The judge agrees on 2 of 4 conversations (50%)." in label_sentences(found)


def test_labels_filter_transcripts_and_exports(run, tmp_path):
    mark(run, good=[1], bad=[2, 7])
    set_label(run, 2, "default", note="=rude")

    def numbers(*labels):
        return [row["conversation"] for row in pick(run, Selection(labels=labels))[0]]

    assert (numbers("bad"), numbers("good", "bad"), numbers("none")) == ([2, 7], [1, 2, 7], [0, 3, 4, 5, 6])
    with pytest.raises(InputError, match="--label: there is no `god`"):
        numbers("god")
    assert export_run(run, tmp_path / "bad.xlsx", only=Selection(labels=["bad"])).conversations == 2
    rows = openpyxl.load_workbook(tmp_path / "bad.xlsx")["Respondents"].values
    assert [row[-2:] for row in rows] == [("Label", "Note"), ("Bad", "=rude"), ("Bad", None)]
