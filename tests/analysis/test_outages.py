from random import Random

import pytest

from simulator.analysis.figures.outages import outage_warnings
from tests.support.runs import conversation, stored_run, turn

REFUSED = {"error": "connection_error", "latency_ms": 1.0}
GATEWAY = {"error": "http_error", "http_status": 503, "latency_ms": 1.0}


def warnings_of(tmp_path, requests):
    """One conversation for each request, a fifth of a second apart."""
    rows = [conversation(n, [turn(at=n / 5, **fields)]) for n, fields in enumerate(requests)]
    return [found.message for found in outage_warnings(stored_run(tmp_path / "run", rows))]


def test_an_outage_is_named_with_what_it_lost(tmp_path):
    (message,) = warnings_of(tmp_path, [{}] * 15 + [REFUSED] * 100 + [GATEWAY] * 85 + [{}])
    assert ("36.8 s" in message, "185 conversations" in message) == (True, True)


def test_a_timeout_counts_only_if_there_was_no_connection(tmp_path):
    assert "20 conversations were lost" in warnings_of(tmp_path, [{}] * 20 + [{"error": "timeout"}] * 20)[0]
    assert not warnings_of(tmp_path, [{}] * 20 + [{"error": "timeout", "connect_ms": 1.0}] * 20)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.9])
def test_random_failures_are_no_outage(tmp_path, share):
    chance = Random(1)
    assert not warnings_of(tmp_path, [GATEWAY if chance.random() < share else {} for _ in range(2000)])


def test_a_bot_that_still_answers_is_not_down(tmp_path):
    assert not warnings_of(tmp_path, [{"latency_ms": 60_000.0}] * 10 + [GATEWAY] * 100)
    assert not warnings_of(tmp_path, [{}] * 10 + [GATEWAY | {"http_status": 500}] * 100)
