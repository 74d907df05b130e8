"""Thresholds that name one node or one persona."""

import pytest

from simulator.analysis.summary import summarise
from simulator.core.metrics import metric_named
from simulator.core.records import Node
from simulator.errors import InputError
from simulator.runner.setup import prepare
from simulator.scenario.rules import parse_rule
from tests.support.recorded_support import DSL
from tests.support.runs import conversation, stored_run, turn

START = Node("s", "Start", "start", "succeeded", 1.0)


def verdicts(path, rows, *rules):
    found = summarise(stored_run(path, rows, {"thresholds": list(rules)})).thresholds
    return [(item.value, item.passed) for item in found]


def through(number, ms, node_id="n", title="Search", status="succeeded"):
    return conversation(number, [turn(nodes=[START, Node(node_id, title, "llm", status, ms)])])


def test_a_percentile_of_a_node_needs_a_run_beyond_it(tmp_path):
    rules = "nodes.Search.elapsed_ms.p50 < 1s", "nodes.Search.elapsed_ms.p95 < 1s"
    assert verdicts(tmp_path, [through(0, 500.0), through(1, 500.0)], *rules) == [(500, True), (500, None)]


@pytest.mark.parametrize("name", ["返品案内", "v1.2 [new] (a)", "age >= 65!", "ＬＬＭ　２", "a.error_rate"])
def test_any_name(tmp_path, name):
    rows = [through(0, 500.0, title=name), conversation(1, [turn(latency_ms=3000.0)], persona=name)]
    rules = [f"nodes.{name}.elapsed_ms.max <= 1s", f"personas.{name}.latency_ms.p95<2s"]
    assert verdicts(tmp_path, rows, *rules) == [(500, True), (3000, False)]
    assert [metric_named(parse_rule(rule).metric).kind for rule in rules] == ["ms", "ms"]


def test_each_node_of_a_title_must_hold_and_one_that_never_ran_is_no_pass(tmp_path):
    rows = [*(through(n, 10.0) for n in range(50)), through(50, 5000.0, "twin", status="exception")]
    rules = [
        "Search.elapsed_ms.p50 < 1s",
        "n.elapsed_ms.p50 < 1s",
        "Search.error_rate < 5%",
        "x.error_rate == 0",
    ]
    found = verdicts(tmp_path, rows, *(f"nodes.{rule}" for rule in rules))
    assert found == [(5000, False), (10, True), (1, False), (None, None)]


def test_timeouts_count_for_the_node_that_was_running(tmp_path):
    rows = [through(0, 10.0), conversation(1, [turn(error="timeout", latency_ms=9000.0, nodes=[START])])]
    rules = [
        "nodes.Search.elapsed_ms.p95 < 1s",
        "nodes.Search.error_rate == 0",
        "nodes.Start.error_rate == 0",
    ]
    rules += ["nodes.Search.elapsed_ms.max < 20s", "personas.someone.latency_ms.p95 < 1s"]
    assert [passed for _, passed in verdicts(tmp_path, rows, *rules)] == [False, False, True, None, False]


def test_quick_failures_do_not_make_a_node_fast(tmp_path):
    rows = [through(0, 5000.0), *(through(n, 1.0, status="exception") for n in range(1, 5))]
    assert verdicts(tmp_path, rows, "nodes.Search.elapsed_ms.p50 < 1s") == [(1, False)]


def test_a_persona_beyond_the_summarys_list(tmp_path):
    rows = [conversation(n, [turn()], persona=f"p{n}") for n in range(250)]
    rules = [f"personas.{name}.termination.stop_phrase >= 90%" for name in ("p249", "absent")]
    assert verdicts(tmp_path, rows, *rules) == [(1, True), (None, None)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"thresholds": "personas.Anne.error_rate == 0"}, "Did you mean `Ann`"),
        ({"thresholds": "nodes.nope.error_rate == 0"}, "has no node `nope`"),
        ({"thresholds": "nodes.請求API.elapsed_ms < 1s"}, "elapsed_ms.p95"),
        ({"thresholds": "personas.Ann.termination.stop_phrase > 50%"}, "stop.phrases"),
        ({"load": {"abort_when": "personas.Ann.error_rate > 50%"}}, "cannot be watched"),
    ],
)
def test_refused_before_the_run(keys, said):
    target = {"url": "http://127.0.0.1:9/v1", "api_key": "app-0123456789", "dsl": str(DSL)}
    with pytest.raises(InputError, match=said):
        prepare({"target": target, "personas": [{"name": "Ann", "script": ["hi"]}]} | keys)
