import pytest

from simulator.analysis.figures.waits import LiveWaits, with_waits
from simulator.core.events import TurnFinished
from simulator.runner.abort import AbortRules
from tests.support.runs import conversation, stored_run, turn

RESENT = [turn(error="rate_limited"), turn(at=1, attempt=2, error="timeout", late_ms=300.0)]
RESENT += [turn(at=3, attempt=3, connect_ms=200.0, late_ms=100.0)]


@pytest.mark.parametrize(
    ("talks", "aborts"),
    [
        ([[turn()]] * 30, False),
        ([[turn(error="timeout", latency_ms=3000.0)]] * 30, True),
        ([[turn(connect_ms=2500.0)]] * 30, True),
        ([RESENT] * 30, True),
        ([[turn(ttft_ms=2000.0)]] * 30 + [[turn(error="http_error", latency_ms=2.0)]] * 60, True),
    ],
)
def test_a_timing_rule_watches_what_people_waited(talks, aborts):
    events = [TurnFinished(n, "default", request) for n, requests in enumerate(talks) for request in requests]
    assert bool(AbortRules(["ttft_ms.p50 > 1s"]).check(events)) is aborts


def test_a_wait_is_the_same_while_running_and_afterwards(tmp_path):
    live = LiveWaits()
    *_, last = (live.add(0, request) for request in RESENT)
    stored = with_waits(stored_run(tmp_path, [conversation(0, RESENT)]).turns).collect().row(-1, named=True)
    assert (last["ttft_ms"], last["latency_ms"]) == (stored["ttft_wait_ms"], stored["latency_wait_ms"])
    assert last["ttft_ms"] == 2650
