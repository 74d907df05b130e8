"""Verdicts on nodes, and the replies that changed."""

import random

from simulator.analysis.compare.result import compare_runs
from simulator.core.records import Node
from tests.analysis.test_canned import talks
from tests.analysis.test_compare import version
from tests.analysis.test_compare_fairness import PLAYED, survey
from tests.support.runs import stored_run


def with_nodes(target, *, search_ms=555, search_fails=False, more=(), at=0):
    """Every turn runs an LLM and 30 quick nodes. Six of 120 conversations search once."""
    rows, dice = version(target, 120, at=at), random.Random(f"{target}{at}")
    for row in rows:
        for request in row.requests:
            request.nodes = [Node("llm", "回答", "llm", "succeeded", dice.uniform(500, 700)), *more]
            request.nodes += [
                Node(str(n), "分岐", "if-else", "succeeded", dice.uniform(0, 3)) for n in range(30)
            ]
        if row.conversation % 20 == 0:
            status = "exception" if search_fails else "succeeded"
            row.requests[0].nodes.append(
                Node("kb", "検索", "tool", status, search_ms * dice.uniform(0.8, 1.2))
            )
    return rows


def changes(result):
    return {
        (row.title, row.metric): row.verdict for row in result.nodes if row.verdict in ("worse", "better")
    }


def test_a_rare_node_that_got_slower_is_a_regression(tmp_path):
    before = stored_run(tmp_path / "a", with_nodes("default"))
    after = stored_run(tmp_path / "b", with_nodes("default", search_ms=1674, at=3600))
    result = compare_runs(before, after)
    assert changes(result) == {("検索", "elapsed_ms.mean"): "worse"}
    assert result.regressed
    assert result.headline.startswith('Against a, b is worse in the time of node "検索" (+')
    assert {row.verdict for row in result.nodes if row.title == "分岐"} == {"same"}
    assert changes(compare_runs(after, before)) == {("検索", "elapsed_ms.mean"): "better"}
    assert not compare_runs(before, after, ["error_rate"]).regressed


def test_a_node_that_fails_behind_a_fallback_is_worse_and_not_faster(tmp_path):
    new_node = Node("new", "翻訳", "llm", "exception", 5.0)
    rows = with_nodes("v1") + with_nodes("v2", search_ms=10, search_fails=True, more=[new_node])
    assert changes(compare_runs(stored_run(tmp_path, rows))) == {
        ("検索", "node_error_rate"): "worse",
        ("翻訳", "node_error_rate"): "worse",
    }


def test_the_same_nodes_are_no_regression(tmp_path):
    assert changes(compare_runs(stored_run(tmp_path, with_nodes("v1") + with_nodes("v2")))) == {}


def reworded(number, step):
    return "おいくつですか？" if step == 2 else survey(number, step)


def test_changed_replies_are_shown_once_for_each_message(tmp_path):
    def line(number, step):
        return f"line {step}"

    rows = talks(survey, "v1", message=line) + talks(reworded, "v2", message=line)
    changed = compare_runs(stored_run(tmp_path / "scripts", rows)).changed_replies
    assert (changed.compared, changed.total) == (90, 30)
    assert [(r.turn, r.message, r.baseline_reply, r.candidate_reply, r.count) for r in changed.pairs] == [
        (2, "line 2", "ご年齢は？", "おいくつですか？", 30)
    ]
    assert compare_runs(stored_run(tmp_path / "played", rows, PLAYED)).changed_replies.compared == 0


def test_replies_are_not_compared_after_the_user_said_something_else(tmp_path):
    old = talks(survey, "v1", message=lambda n, step: "はい")
    new = talks(reworded, "v2", message=lambda n, step: "いいえ" if step == 1 else "はい")
    assert compare_runs(stored_run(tmp_path, old + new)).changed_replies.compared == 0
