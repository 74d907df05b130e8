import pytest

from simulator.core.events import SegmentStarted, TargetInfo, TurnFinished
from simulator.outputs.totals import Totals
from tests.support.runs import turn


def totals_of(tmp_path, *turns, streams=True):
    totals = Totals()
    started = SegmentStarted(tmp_path, None, 0, None, "run", (TargetInfo("a", "dify", streams=streams),))
    totals.add([started, *(TurnFinished(0, "a", request) for request in turns), started])
    return totals


@pytest.mark.parametrize(
    ("fields", "ttft", "latency"),
    [
        ({"connect_ms": 1000.0}, 1.05, 1.1),
        ({"error": "timeout", "latency_ms": 2000.0}, 2, 2),
        ({"error": "timeout", "latency_ms": 2000.0, "ttft_ms": 300.0}, 0.3, 2),
        ({"error": "http_error", "latency_ms": 30_000.0}, 30, 30),
        ({"error": "cancelled", "latency_ms": 30_000.0}, 30, 30),
        ({"error": "http_error", "latency_ms": 5.0}, 0, 0),
        ({"error": "bot_error", "latency_ms": 5.0, "ttft_ms": 4.0}, 0, 0),
        ({"error": "cancelled", "latency_ms": 5.0}, 0, 0),
        ({"error": "timeout", "latency_ms": None}, 0, 0),
    ],
)
def test_long_waits_count_and_quick_failures_do_not(tmp_path, fields, ttft, latency):
    totals = totals_of(tmp_path, turn(**fields))
    assert (totals.ttft["a"].sum, totals.latency["a"].sum) == pytest.approx((ttft, latency))
    assert sum(totals.latency["a"].counts) == bool(latency)
    assert totals.requests["a", fields.get("error", "ok")] == sum(totals.requests.values()) == 1


def test_a_resent_message_waits_from_its_first_attempt(tmp_path):
    totals = totals_of(tmp_path, turn(error="rate_limited"), turn(at=1.9, attempt=2), streams=False)
    waits = totals.latency["a"]
    assert waits.counts[waits.bounds.index(2.0)] == sum(waits.counts) == 1
    assert not totals.ttft
