import io
import json
from pathlib import Path

import msgspec
import pytest
from rich.console import Console

import simulator
from simulator.analysis.model import Summary
from simulator.analysis.summary import summarise
from simulator.core.endings import CAUSES
from simulator.core.records import Node
from simulator.views.summary import print_summary
from tests.support.plain import as_data
from tests.support.runs import conversation, stored_run, turn


@pytest.fixture
def summary_of(tmp_path):
    """As summary.json holds it."""
    return lambda rows, **scenario: as_data(summarise(stored_run(tmp_path / "run", rows, scenario)))


def single(count, start=0, **fields):
    return [conversation(start + n, [turn(at=n, **fields)]) for n in range(count)]


def warned(summary):
    return {warning["code"]: warning["message"] for warning in summary["warnings"]}


def test_each_figure_has_its_own_denominator(summary_of):
    rows = [conversation(n, [turn(latency_ms=10.0 * (n + 1), bot_completion_tokens=5)]) for n in range(6)]
    rows += [
        conversation(6, [turn(error="rate_limited", latency_ms=1.0), turn(attempt=2, latency_ms=70.0)]),
        conversation(7, [turn(at=1, error="timeout", latency_ms=9000.0, ttft_ms=1.0, detail="slow")]),
        conversation(8, [turn(error="cancelled")], termination="cancelled"),
        conversation(9, [], termination="dropped"),
        conversation(10, [turn(measured=False, latency_ms=5000.0)], measured=False),
    ]
    figures = summary_of(rows)["targets"]["default"]
    assert (figures["conversations"], figures["requests"], figures["error_rate"]) == (10, 10, 2 / 9)
    assert (figures["conversation_error_rate"], figures["dropped_rate"]) == (1 / 8, 1 / 10)
    expected = {"n": 7, "p50": 40, "p90": 64, "p95": 67, "p99": 69.4, "mean": 40, "min": 10, "max": 70}
    assert (figures["latency_ms"], figures["ttft_ms"]["min"]) == (pytest.approx(expected), 50)
    assert figures["termination"] == dict.fromkeys(CAUSES, 0) | {"stop_phrase": 7 / 8, "timeout": 1 / 8}
    assert (figures["turns"]["mean"], figures["requests_per_second"], figures["tokens_per_second"]) == (
        7 / 8,
        1,
        3,
    )
    assert [error["cause"] for error in figures["errors"]] == ["dropped", "rate_limited", "timeout"]


def test_throughput_leaves_out_the_pause_before_a_resume(summary_of):
    rows = [conversation(n, [turn(at=3600 * n, latency_ms=500.0)], segment=n) for n in range(2)]
    assert summary_of(rows)["targets"]["default"]["requests_per_second"] == 2


def test_throughput_leaves_out_the_other_targets_blocks(summary_of):
    order = [("a", 0), ("b", 0), ("b", 1), ("a", 1)]
    rows = [
        conversation(n, [turn(at=at, latency_ms=1000.0)], target=name) for at, (name, n) in enumerate(order)
    ]
    targets = summary_of(rows, load={"order": "alternate", "block": 1})["targets"]
    assert [figures["seconds"] for figures in targets.values()] == [2, 2]


def test_figures_by_stage_turn_and_node(summary_of):
    def nodes(elapsed):
        return [Node("a", "Start", "start", "succeeded", 1.0), Node("b", "LLM", "llm", "succeeded", elapsed)]

    rows = [
        conversation(
            n, [turn(k, at=n + 10 * k, stage=k, latency_ms=100.0 * k, nodes=nodes(50.0 * k)) for k in (1, 2)]
        )
        for n in range(5)
    ]
    figures = summary_of(rows)["targets"]["default"]
    assert [(s["stage"], s["latency_ms"]["p50"], s["requests_per_second"]) for s in figures["by_stage"]] == [
        *((1, 100, 1), (2, 200, 1))
    ]
    assert [(t["turn"], t["latency_ms"]["p95"]) for t in figures["by_turn"]] == [(1, 100), (2, 200)]
    assert [(n["title"], n["elapsed_ms"]["mean"]) for n in figures["nodes"]] == [("LLM", 75), ("Start", 1)]


@pytest.mark.parametrize(
    ("rows", "rule", "passed"),
    [
        (single(20), "latency_ms.p95 <= 100", True),
        (single(10), "latency_ms.p95 < 100", False),
        ([], "error_rate < 1%", None),
        ([], "termination_counts.dropped < 1", None),
        (single(10, error="timeout"), "latency_ms.p95 < 1s", None),
        (single(10, ttft_ms=None), "ttft_ms.p95 < 1s", None),
        (single(20, lag_ms=40.0), "ttft_ms.p95 < 30", None),
        (single(20, lag_ms=40.0), "ttft_ms.p95 < 60", True),
        (single(20, lag_ms=40.0), "turns.mean > 2", False),
        (single(10) + single(3, 10, error="cancelled", latency_ms=5000.0), "ttft_ms.p95 < 1s", None),
        (single(10) + single(3, 10, error="cancelled", latency_ms=5000.0), "ttft_ms.p50 < 1s", True),
        (single(20) + single(3, 20, error="cancelled", latency_ms=300.0), "latency_ms.p95 < 1s", True),
    ],
)
def test_thresholds(summary_of, rows, rule, passed):
    assert summary_of(rows, thresholds=[rule])["thresholds"][0]["passed"] is passed


@pytest.mark.parametrize(
    ("rows", "code", "words"),
    [
        (single(100), None, None),
        (single(97) + single(3, 97, lag_ms=100.0), None, None),
        (single(98) + single(2, 98, lag_ms=1400.0), "generator_saturated", "1,400 ms behind"),
        (single(100, lag_ms=40.0, ttft_ms=2000.0, latency_ms=3000.0), None, None),
        (single(100, late_ms=800.0, persona_ms=800.0), None, None),
        (single(100, chunks=50, ttft_ms=200.0, latency_ms=1200.0), None, None),
        (single(100, lag_ms=40.0), "generator_saturated", "40 ms behind"),
        (single(100, late_ms=3000.0, persona_ms=3000.0), "load_not_reached", "persona model"),
        (single(100, late_ms=300.0, throttled_ms=290.0), "load_not_reached", "rate limit"),
        (single(100, late_ms=300.0), "load_not_reached", "simulator"),
        ([*single(100), conversation(100, [], termination="dropped")], "load_not_reached", "cap"),
        (single(100, chunks=50, ttft_ms=1199.0, latency_ms=1200.0), "buffered_stream", "proxy"),
        (single(100, connect_ms=1010.0), "slow_connections", "1,010 ms"),
        ([conversation(0, [turn(measured=False)], measured=False)], "few_samples", "warm_up"),
        (single(100) + single(9, 100, error="cancelled", latency_ms=80.0), None, None),
        (single(100) + single(9, 100, error="cancelled", latency_ms=4000.0), "cancelled_waiting", "4.0 s"),
        (single(5), "few_samples", "5"),
    ],
)
def test_warnings_are_given_only_with_cause(summary_of, rows, code, words):
    warnings = warned(summary_of(rows))
    assert list(warnings) == ([code] if code else [])
    assert not code or words in warnings[code]


def test_cancelled_requests_stand_beside_the_error_rate(summary_of):
    screen = Console(file=io.StringIO(), width=120)
    print_summary(msgspec.convert(summary_of(single(5) + single(3, 5, error="cancelled")), Summary), screen)
    assert "0% of requests failed, 3 cancelled" in screen.file.getvalue()


def test_the_summary_fits_a_screen_and_says_what_was_not_measured(summary_of):
    rows = [conversation(n, [turn(ttft_ms=None)], persona=f"[bold]人{n}\x1b[2J") for n in range(500)]
    rows += single(1, 500, error="http_error", detail="HTTP 500: " + "long " * 99)
    screen = Console(file=io.StringIO(), width=80, markup=False)
    print_summary(msgspec.convert(summary_of(rows), Summary), screen)
    text = screen.file.getvalue()
    assert len(text.splitlines()) <= 23
    assert "not measured" in text and r"[bold]人0\x1b[2J" in text and "+498 more" in text


def test_the_summary_of_the_first_release_loads_and_loses_nothing():
    def kept(old, new):
        if isinstance(old, dict):
            return all(kept(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return all(kept(*pair) for pair in zip(old, new, strict=True))
        # The order of a sum moves its last digit.
        return new == (pytest.approx(old, rel=1e-12) if isinstance(old, float) else old)

    folder = Path(__file__).parents[1] / "data" / "format-1"
    loaded = Summary.of(simulator.load(folder))
    assert kept(json.loads((folder / "summary.json").read_bytes()), as_data(loaded))


@pytest.mark.parametrize(
    ("costs", "warns"), [((0.1, None), True), ((0.1, 0.0), False), ((None, None), False)]
)
def test_a_cost_that_covers_only_some_replies_says_so(summary_of, costs, warns):
    turns = [turn(bot_tokens=9, bot_cost=cost, bot_currency="USD") for cost in costs]
    rows = [conversation(n, [one]) for n, one in enumerate(turns)]
    assert ("cost_incomplete" in warned(summary_of(rows))) == warns
