"""A Python target may report nodes and tags of any shape."""

from simulator.analysis.compare.result import compare_runs
from simulator.core.records import Node, Tag
from simulator.store.scores import REVIEW, Score, write_scores
from tests.support.runs import conversation, stored_run, turn

SCRIPTED = {"personas": [{"name": "one", "script": ["hello"]}]}


def two_versions(folder, node_id, tags=()):
    node = Node(node_id=node_id, title="Write", type="llm", status="succeeded", elapsed_ms=10.0)
    rows = [
        conversation(n, [turn(bot_message=f"{name} words", nodes=[node], tags=list(tags))], target=name)
        for n in range(12)
        for name in ("old", "new")
    ]
    return stored_run(folder, rows, SCRIPTED)


def test_a_tag_that_is_no_json_does_not_stop_a_comparison(tmp_path):
    run = two_versions(tmp_path, "write", [Tag(name="search", value="{not json", node_id="write")])
    (changed,) = compare_runs(run).changed_replies.pairs
    assert changed.parting.how == "words"


def test_a_node_with_no_id_does_not_hide_what_a_model_found(tmp_path):
    run = two_versions(tmp_path, None)
    marks = [Score(n, "new", REVIEW, False, "why", "m", 1, "wrong_fact", "major") for n in range(12)]
    write_scores(run, "scores", marks)
    assert [change.finding.kind for change in compare_runs(run).new_faults] == ["model_wrong_fact"]
