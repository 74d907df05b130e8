"""What people waited decides a timing threshold, while the figure keeps its meaning."""

from random import Random

import pytest

from simulator.analysis.figures.target import Rows, headline_figures, requests_of
from simulator.analysis.summary import summarise
from simulator.analysis.verdict.thresholds import verdict
from simulator.scenario.rules import parse_rule
from tests.support.runs import conversation, stored_run, turn


def times(count, *requests, **fields):
    return [list(requests) or [turn(**fields)]] * count


def run_of(path, talks, **scenario):
    return stored_run(path, [conversation(n, requests) for n, requests in enumerate(talks)], scenario)


GOOD = times(20, connect_ms=1.0, queue_ms=5.0, max_gap_ms=10.0)
TIMEOUTS = times(20, error="timeout", connect_ms=1.0, latency_ms=3000.0)
STALLED_STREAMS = times(20, error="timeout", connect_ms=1.0, ttft_ms=40.0, chunks=1, latency_ms=3000.0)
UNCONNECTED = times(20, error="timeout", latency_ms=3000.0)
REFUSALS = times(200, error="rate_limited", http_status=429, latency_ms=2.0)
STALLED = times(5, error="cancelled", connect_ms=1.0, latency_ms=4000.0)


@pytest.mark.parametrize(
    ("talks", "rule", "passed", "reason"),
    [
        (
            GOOD + TIMEOUTS,
            "latency_ms.p95 < 1s",
            False,
            "at least 3,001 ms, counting the requests that timed",
        ),
        (GOOD + TIMEOUTS, "ttft_ms.p95 < 1s", False, "timed out (20)"),
        (GOOD + TIMEOUTS, "latency_ms.mean <= 1s", False, "timed out"),
        (GOOD + TIMEOUTS, "queue_ms.p95 < 1s", False, "timed out"),
        (GOOD + TIMEOUTS, "first_reasoning_ms.p95 < 1s", None, "nothing was measured"),
        (GOOD + TIMEOUTS[:1], "latency_ms.p50 < 1s", True, None),
        (GOOD + TIMEOUTS, "latency_ms.p95 < 5s", None, "raise `timeout`"),
        (GOOD + TIMEOUTS + REFUSALS, "latency_ms.p90 < 1s", False, "timed out"),
        (TIMEOUTS, "latency_ms.p95 < 1s", False, "timed out"),
        (REFUSALS, "latency_ms.p95 < 1s", None, "nothing was measured"),
        (GOOD + STALLED_STREAMS, "ttft_ms.p95 < 1s", True, None),
        (GOOD + STALLED_STREAMS, "max_gap_ms.p95 < 1s", False, "2,960 ms"),
        (GOOD + UNCONNECTED, "ttft_ms.p95 < 1s", False, "timed out"),
        (GOOD + UNCONNECTED, "connect_ms.p95 < 1s", False, "timed out"),
        (GOOD + times(5, error="http_error", latency_ms=9000.0), "ttft_ms.p95 < 1s", False, "failed slowly"),
        (times(20, connect_ms=2500.0), "ttft_ms.p95 < 1s", False, "2,550 ms, counting the time to connect"),
        (times(20, connect_ms=500.0), "ttft_ms.p95 < 1s", True, None),
        (times(20, turn(error="rate_limited"), turn(at=2, attempt=2)), "ttft_ms.p50 < 1s", False, "resend"),
        (times(20, lag_ms=40.0) + TIMEOUTS, "ttft_ms.p95 < 1s", False, "timed out"),
        (times(20, lag_ms=40.0, connect_ms=980.0), "ttft_ms.p95 < 1s", None, "saturated"),
        (GOOD + STALLED, "error_rate < 1%", None, "stalled"),
        (GOOD + STALLED, "error_rate < 50%", True, None),
        (GOOD + times(5, error="cancelled", latency_ms=90.0), "error_rate == 0", True, None),
        (GOOD + REFUSALS, "requests_per_second > 1000", False, "200.00 a second"),
    ],
)
def test_verdicts(tmp_path, talks, rule, passed, reason):
    run = run_of(tmp_path, talks, thresholds=[rule])
    (result,) = summarise(run).thresholds
    assert result.passed is passed
    assert reason in result.reason if reason else result.reason is None


def test_the_figure_still_covers_replies_only(tmp_path):
    summary = summarise(run_of(tmp_path, GOOD + TIMEOUTS, thresholds=["latency_ms.p95 < 1s"]))
    assert summary.thresholds[0].value == summary.targets["default"].latency_ms.p95 == 100


def test_a_quick_failure_never_improves_a_timing_verdict(tmp_path):
    def ranks(talks):
        run = run_of(tmp_path, talks)
        rows = Rows.measured(run.scan("conversations"), requests_of(run), "default")
        results = (verdict(rule, "default", rows, headline_figures(rows), ()) for rule in rules)
        return [[False, None, True].index(result.passed) for result in results]

    rules = [parse_rule(f"latency_ms.{statistic} < 1s") for statistic in ("p50", "p95", "mean", "max")]
    chance, seen = Random(0), set()
    for _ in range(10):
        talks = [
            [turn(latency_ms=chance.expovariate(1 / 600), error=chance.choice([None, None, "timeout"]))]
            for _ in range(12)
        ]
        before = ranks(talks)
        seen.update(before)
        assert all(new <= old for old, new in zip(before, ranks(talks + REFUSALS[:30]), strict=True))
    assert seen == {0, 1, 2}
