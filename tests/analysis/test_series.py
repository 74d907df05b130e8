import pytest

from simulator.analysis.figures import series
from simulator.analysis.figures.faults import with_faults
from simulator.analysis.figures.target import requests_of
from tests.support.runs import conversation, stored_run, turn


def timeline_of(tmp_path, rows):
    run = stored_run(tmp_path, rows)
    return series.timeline(
        run.scan("conversations"), with_faults(run, requests_of(run)), run.manifest.targets
    )


def test_intervals_have_load_timings_and_errors(tmp_path):
    rows = [
        conversation(0, [turn(1, 0, latency_ms=2500), turn(2, 9.5, latency_ms=500)], duration_ms=10_000),
        conversation(1, [turn(1, 0.5, latency_ms=500, ttft_ms=150)], duration_ms=500),
        conversation(2, [turn(1, 0.5, latency_ms=9000, error="timeout")], duration_ms=9000),
        conversation(3, [turn(1, 0.75, latency_ms=250, error="cancelled")], duration_ms=250),
    ]
    found = timeline_of(tmp_path, rows)
    (lines,) = found["targets"]
    assert found["slice_seconds"] == 1
    assert found["seconds"][:2] == [0.5, 1.5]
    assert lines["requests_per_second"] == [4, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    assert lines["error_rate"] == [pytest.approx(1 / 3), *[None] * 8, 0]
    assert lines["latency_ms_p50"] == [1500, *[None] * 8, 500]
    assert lines["latency_ms_p95"][0] == 2400
    assert lines["ttft_ms_p50"][0] == 100
    assert lines["in_flight"] == pytest.approx([2.25, 2, 1.5, 1, 1, 1, 1, 1, 1, 1])
    assert lines["live"] == pytest.approx([2.25, *[2] * 8, 1.5])


def test_the_pause_before_a_resume_is_cut_out(tmp_path):
    rows = [
        conversation(0, [turn(1, 0)], duration_ms=4000),
        conversation(1, [turn(1, 7200, latency_ms=300)], duration_ms=6000, segment=1),
    ]
    found = timeline_of(tmp_path, rows)
    assert (found["slice_seconds"], found["restarts"]) == (1, [4])
    assert found["targets"][0]["latency_ms_p50"] == [100, None, None, None, 300, *[None] * 5]
    assert found["targets"][0]["live"] == pytest.approx([1] * 10)


def test_the_warm_up_is_drawn_and_marked(tmp_path):
    requests = [turn(n + 1, n, measured=n >= 3) for n in range(10)]
    found = timeline_of(tmp_path, [conversation(0, requests, duration_ms=10_000)])
    assert found["unmeasured"] == [True] * 3 + [False] * 7
    assert found["targets"][0]["requests_per_second"] == [1] * 10


def test_targets_share_the_axis_and_keep_their_own_figures(tmp_path):
    rows = [
        conversation(0, [turn(1, 0)], target="old"),
        conversation(0, [turn(1, 9, latency_ms=700)], target="new"),
    ]
    old, new = timeline_of(tmp_path, rows)["targets"]
    assert old["latency_ms_p50"] == [100, *[None] * 9]
    assert new["latency_ms_p50"] == [*[None] * 9, 700]


def test_a_long_run_has_fewer_points_and_loses_no_request(tmp_path):
    found = timeline_of(tmp_path, [conversation(n, [turn(1, n * 0.37)]) for n in range(4000)])
    assert len(found["seconds"]) == series.MOST_SLICES
    assert sum(found["targets"][0]["requests_per_second"]) * found["slice_seconds"] == pytest.approx(4000)


@pytest.mark.parametrize("rows", [[], [conversation(0, [], termination="dropped", duration_ms=None)]])
def test_nothing_sent_is_nothing_to_draw(tmp_path, rows):
    run = stored_run(tmp_path, rows)
    assert series.timeline(run.scan("conversations"), requests_of(run), ["default"]) is None
    assert series.histogram(run.scan("turns"), "latency_ms", ["default"]) is None
    assert series.turn_counts(run.scan("conversations"), ["default"]) is None


def test_a_histogram_leaves_out_failures_and_the_warm_up(tmp_path):
    rows = [
        conversation(0, [turn(latency_ms=ms) for ms in (100, 199, 200, 900)], target="old"),
        conversation(0, [turn(latency_ms=450), turn(latency_ms=5, measured=False)], target="new"),
        conversation(1, [turn(latency_ms=60_000, error="timeout")], target="new"),
    ]
    found = series.histogram(stored_run(tmp_path, rows).scan("turns"), "latency_ms", ["old", "new"])
    assert found["edges"] == list(range(100, 1000, 100))
    assert found["counts"] == [[2, 1, 0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0, 0, 0]]


def test_a_long_tail_gets_logarithmic_bins(tmp_path):
    rows = [conversation(0, [turn(latency_ms=ms) for ms in [10] * 30 + [500, 100_000]])]
    found = series.histogram(stored_run(tmp_path, rows).scan("turns"), "latency_ms", ["default"])
    assert found["logarithmic"]
    assert found["edges"][::2] == pytest.approx([10, 100, 1000, 10_000, 100_000])
    assert found["counts"] == [[30, 0, 0, 1, 0, 0, 0, 1]]


def test_turn_counts_cover_the_conversations_of_the_mean(tmp_path):
    rows = [conversation(n, [turn()] * size) for n, size in enumerate((2, 2, 4))]
    rows += [conversation(3, [turn()], termination="cancelled"), conversation(4, [turn()], measured=False)]
    found = series.turn_counts(stored_run(tmp_path, rows).scan("conversations"), ["default"])
    assert found == {"turns": [2, 3, 4], "step": 1, "counts": [[2, 0, 1]]}


def test_widely_spread_turn_counts_share_bars(tmp_path):
    rows = [conversation(n, [turn()] * size) for n, size in enumerate((1, 3, 4, 100))]
    found = series.turn_counts(stored_run(tmp_path, rows).scan("conversations"), ["default"])
    assert (found["step"], found["turns"][-1]) == (3, 100)
    assert found["counts"] == [[2, 1, *[0] * 31, 1]]
