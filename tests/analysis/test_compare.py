import json
import random

import polars as pl
import pytest

from simulator.analysis.compare.result import compare_runs
from simulator.analysis.figures.target import figure_at
from simulator.analysis.summary import summarise
from simulator.core.metrics import Use, metrics_for
from simulator.core.records import Node
from simulator.errors import InputError
from simulator.store.schema import SCHEMAS
from tests.support.plain import as_data
from tests.support.runs import conversation, stored_run, turn


def version(target, count=60, *, slow=1.0, fails=lambda number: False, at=0, currency="USD", **fields):
    """Conversations of three turns whose speed belongs to the person. A failing one ends on its second."""
    made = []
    for number in range(count):
        latency = 1000 * slow * random.Random(number).uniform(0.8, 1.2)
        usage = {"bot_tokens": 100, "bot_cost": 0.001, "bot_currency": currency}
        requests = [turn(n, at + number, latency_ms=latency + n, **usage) for n in (1, 2, 3)]
        if fails(number):
            requests[1:] = [turn(2, at + number, error="http_error", latency_ms=5.0)]
        made.append(conversation(number, requests, target=target, persona=f"p{number % 3}", **fields))
    return made


def compared(*runs, **options):
    """As `compare --json` prints it."""
    return as_data(compare_runs(*runs, **options))


def by_metric(result):
    return {row["metric"]: row for row in result["comparisons"]}


def verdicts(result):
    return {metric: row["verdict"] for metric, row in by_metric(result).items()}


def codes(result):
    return [item["code"] for item in result["warnings"]]


def judge(run, passed):
    rows = [
        (run.manifest.run, number, target, "polite", passed(target, number), "", "model")
        for number, target in run.conversations.select("conversation", "target").iter_rows()
    ]
    pl.DataFrame(rows, SCHEMAS["judgments"], orient="row").write_parquet(run.paths.table_file("judgments"))


def test_a_slower_version_is_worse_and_the_rest_is_the_same(tmp_path):
    run = stored_run(tmp_path, version("v1", 200) + version("v2", 200, slow=1.3))
    result = compared(run)
    assert result["headline"] == "Against v1, v2 is worse in latency (p50 +30%)."
    assert {m: v for m, v in verdicts(result).items() if v != "same"} == dict.fromkeys(
        ["latency_ms.p50", "latency_ms.p95"], "worse"
    )
    row = by_metric(result)["latency_ms.p50"]
    assert 270 < row["low"] < row["difference"] < row["high"] < 330
    assert row["margin"] == pytest.approx(0.05 * row["baseline_value"])
    # No failure in 200 conversations leaves room for about 3.7 in 200.
    assert by_metric(result)["error_rate"]["high"] == pytest.approx(0.0193, abs=0.0005)
    assert json.dumps(result, allow_nan=False) == json.dumps(compared(run))
    assert verdicts(compared(run, metrics=["latency_ms.p50"], margin=0.4)) == {"latency_ms.p50": "same"}


def test_values_are_the_summarys(tmp_path):
    dice, rows = random.Random(1), []
    for number in range(80):
        for target in ("v1", "v2"):
            errors = [
                dice.choice([None] * 6 + ["http_error", "cancelled"]) for _ in range(dice.randint(1, 5))
            ]
            requests = [
                turn(
                    n + 1,
                    error=error,
                    latency_ms=1.0 if error else dice.uniform(1, 900),
                    measured=number + n >= 5,
                )
                for n, error in enumerate(errors)
            ]
            ending = dice.choice(["stop_phrase", "loop", "timeout", "persona_error", "cancelled", "dropped"])
            rows.append(
                conversation(number, requests, target=target, termination=ending, measured=number >= 5)
            )
    run = stored_run(tmp_path, rows)
    judge(run, lambda *_: dice.choice([True, True, False, None]))
    names = [name for name in metrics_for(Use.COMPARE, ["polite"]) if not name.endswith("_per_conversation")]
    summary = summarise(run).targets
    for row in compared(run, metrics=names)["comparisons"]:
        expected = [figure_at(summary[target], row["metric"]) for target in ("v1", "v2")]
        assert [row["baseline_value"], row["candidate_value"]] == pytest.approx(expected), row["metric"]


def test_failing_fast_is_neither_faster_nor_cheaper(tmp_path):
    run = stored_run(tmp_path, version("v1") + version("v2", slow=0.5, fails=lambda number: number % 3 == 0))
    result = compared(run)
    rows = by_metric(result)
    assert "better" not in verdicts(result).values()
    assert (rows["error_rate"]["candidate_value"], rows["error_rate"]["verdict"]) == (20 / 160, "worse")
    for metric in (
        "ttft_ms.p50",
        "latency_ms.p50",
        "bot_tokens_per_conversation",
        "bot_cost_per_conversation",
    ):
        assert rows[metric]["verdict"] == "inconclusive"
        assert rows[metric]["note"].startswith("Errors rose")
    assert verdicts(compared(run, metrics=["latency_ms.p50"])) == {"latency_ms.p50": "inconclusive"}
    persona = result["moved_personas"][0]
    assert (persona["persona"], persona["metric"]) == ("p0", "termination.stop_phrase")
    assert (persona["baseline_value"], persona["candidate_value"]) == (1, 0)
    assert result["differing_endings"]["total"] == 20
    assert result["differing_endings"]["pairs"][1] == {
        **{"baseline": "v1", "candidate": "v2", "conversation": 3, "persona": "p0"},
        **{"baseline_ending": "stop_phrase", "candidate_ending": "http_error", "candidate_conversation": 3},
    }


def test_fixing_errors_is_no_regression_in_cost(tmp_path):
    found = verdicts(compared(stored_run(tmp_path, version("v1", fails=lambda n: n % 2) + version("v2"))))
    assert found["error_rate"] == "better"
    assert "worse" not in found.values()


def test_too_little_data_is_inconclusive_however_large_the_difference(tmp_path):
    result = compared(stored_run(tmp_path, version("v1", 4) + version("v2", 4, slow=3)))
    assert set(verdicts(result).values()) == {"inconclusive"}
    assert by_metric(result)["latency_ms.p50"]["needed_conversations"] == 10
    assert "few_samples" in codes(result)
    assert result["headline"].startswith("There is too little data to tell v2 from v1.")


def test_the_conversations_asked_for_give_a_verdict(tmp_path):
    def error_row(count):
        run = stored_run(tmp_path / str(count), version("v1", count) + version("v2", count))
        return compared(run, metrics=["error_rate"])["comparisons"][0]

    needed = error_row(30)["needed_conversations"]
    assert 190 <= needed <= 300
    assert error_row(needed)["verdict"] == "same"


def test_many_turns_do_not_replace_conversations(tmp_path):
    def steady(target, latencies):
        return [
            conversation(number, [turn(n + 1, latency_ms=latency) for n in range(50)], target=target)
            for number, latency in enumerate(latencies)
        ]

    run = stored_run(tmp_path, steady("v1", [500.0, 1500.0] * 6) + steady("v2", [1700.0, 700.0] * 6))
    assert verdicts(compared(run, metrics=["latency_ms.mean"])) == {"latency_ms.mean": "inconclusive"}


def test_no_data_is_never_the_same(tmp_path):
    nothing = [conversation(n, [], target=t, termination="persona_error") for n in range(30) for t in "ab"]
    result = compared(stored_run(tmp_path, nothing))
    assert verdicts(result) == dict.fromkeys(["error_rate", "conversation_error_rate"], "inconclusive")
    assert result["headline"] == "b cannot be compared with a: nothing was measured for both."
    empty = stored_run(tmp_path / "empty", [])
    assert set(verdicts(compared(empty, empty, ["latency_ms.p50"])).values()) == {"inconclusive"}


def test_conversations_without_a_partner_are_left_out(tmp_path):
    rows = version("v1", 40) + version("v1", 80, slow=9)[40:] + version("v2", 40)
    result = compared(stored_run(tmp_path, rows, {"load": {"order": "alternate", "block": 10}}))
    row = by_metric(result)["latency_ms.p95"]
    assert (row["difference"], row["conversations"]) == (0, 40)
    assert codes(result) == ["unmatched"]


def test_a_partner_in_the_warm_up_was_not_cut_off(tmp_path):
    warming = [conversation(n, [turn(measured=False)], target="v2", measured=False) for n in range(50, 60)]
    assert codes(compared(stored_run(tmp_path, version("v1") + version("v2", 50) + warming))) == ["unmatched"]


@pytest.mark.parametrize("killed", [False, True])
def test_losing_slow_conversations_at_the_end_is_not_faster(tmp_path, killed):
    hung = [
        conversation(n, [turn(error="cancelled")], target="v2", termination="cancelled")
        for n in range(50, 60)
    ]
    rows = version("v1") + version("v2", 50, slow=0.5) + ([] if killed else hung)
    result = compared(stored_run(tmp_path, rows))
    assert "cut off more conversations of v2" in by_metric(result)["latency_ms.p50"]["note"]
    assert "cut_short" in codes(result)


def test_one_slow_block_is_not_a_slower_bot(tmp_path):
    rows = version("v1", 120) + version("v2", 30, slow=2) + version("v2", 120)[30:]
    for order, verdict in (("together", "worse"), ("alternate", "inconclusive")):
        run = stored_run(tmp_path / order, rows, {"load": {"order": order, "block": 30}})
        assert verdicts(compared(run, metrics=["latency_ms.mean"])) == {"latency_ms.mean": verdict}


def test_two_runs_of_different_plans_and_sizes(tmp_path):
    before = stored_run(tmp_path / "before", version("default", 60))
    after = stored_run(tmp_path / "after", version("default", 120, slow=0.6, at=3600), plan_id="other")
    result = compared(before, after)
    assert codes(result) == ["time_confounded", "unpaired"]
    assert result["headline"].startswith("Against before, after is better in latency")
    tokens = by_metric(result)["bot_tokens_per_conversation"]
    assert (tokens["baseline_value"], tokens["candidate_value"], tokens["verdict"]) == (300, 300, "same")
    assert result["differing_endings"] == {"total": 0, "pairs": []}


def test_which_targets_are_compared(tmp_path):
    def names(*runs):
        result = compared(*runs, metrics=["error_rate"])
        return [(row["baseline"], row["candidate"]) for row in result["comparisons"]]

    three = stored_run(tmp_path / "x", version("a", 2) + version("b", 2) + version("c", 2))
    two = stored_run(tmp_path / "y", version("c", 2) + version("a", 2))
    one = stored_run(tmp_path / "z", version("default", 2))
    assert names(three) == [("a", "b"), ("a", "c")]
    assert names(three, two) == [("x/a", "y/a"), ("x/c", "y/c")]
    with pytest.raises(InputError, match="Name a second run"):
        names(one)
    with pytest.raises(InputError, match="not clear what to compare"):
        names(one, two)


def test_judged_criteria_and_currencies(tmp_path):
    run = stored_run(tmp_path, version("v1") + version("v2", currency="RMB"))
    judge(run, lambda target, number: target == "v1" or number % 2 == 0)
    rows = by_metric(compared(run))
    assert (rows["judge.polite"]["difference"], rows["judge.polite"]["verdict"]) == (-0.5, "worse")
    cost = rows["bot_cost_per_conversation"]
    assert (cost["difference"], cost["verdict"]) == (None, "inconclusive")
    assert "RMB, USD" in cost["note"]


def test_nodes_are_matched_by_id_or_else_by_title(tmp_path):
    rows = version("v1", 12) + version("v2", 12)
    nodes = {
        "v1": [("1", "LLM", 400.0), ("2", "Search", 50.0), ("3", "Answer", 5.0)],
        "v2": [("1", "Writer", 700.0), ("8", "Search", 150.0), ("3", "Answer", 5.0), ("9", "Check", 20.0)],
    }
    for row in rows:
        for request in row.requests:
            request.nodes = [Node(id_, title, "llm", "succeeded", ms) for id_, title, ms in nodes[row.target]]
    moved = compared(stored_run(tmp_path, rows))["moved_nodes"]
    assert [(node["title"], node["baseline_value"], node["candidate_value"]) for node in moved] == [
        ("Writer", 400, 700),
        ("Search", 50, 150),
        ("Check", None, 20),
    ]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("latncy_ms.p95", "Did you mean `latency_ms.p95`"),
        ("ttft_ms", "needs a statistic"),
        ("bot_cost", "Use `bot_cost_per_conversation`"),
        ("latency_ms.max", "Use a percentile"),
        ("judge.polite", "doppelsim judge"),
        ("requests_per_second", "doppelsim report"),
    ],
)
def test_a_wrong_metric_names_the_fix(tmp_path, name, advice):
    with pytest.raises(InputError, match=advice):
        compared(stored_run(tmp_path, version("v1", 2) + version("v2", 2)), metrics=[name])
