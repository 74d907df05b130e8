import pytest

from simulator.analysis.figures.waits import with_waits
from tests.support.runs import conversation, stored_run, turn


@pytest.mark.parametrize(
    ("requests", "waits"),
    [
        ([turn()], [(50, 100)]),
        ([turn(connect_ms=2500.0)], [(2550, 2600)]),
        ([turn(ttft_ms=None)], [(None, 100)]),
        ([turn(error="timeout", latency_ms=3000.0)], [(3000, 3000)]),
        ([turn(error="timeout", ttft_ms=20.0, latency_ms=3000.0)], [(20, 3000)]),
        (
            [
                turn(error="rate_limited", late_ms=70.0),
                turn(at=2.5, attempt=2, connect_ms=100.0, late_ms=400.0),
                turn(2, at=9),
            ],
            [(None, None), (2150, 2200), (50, 100)],
        ),
    ],
)
def test_a_wait_covers_connecting_and_earlier_attempts(tmp_path, requests, waits):
    turns = stored_run(tmp_path, [conversation(0, requests)]).turns
    assert with_waits(turns).collect().select("ttft_wait_ms", "latency_wait_ms").rows() == waits
