import numpy as np
import pytest

from benchmarks.calibration import Case, rates
from simulator.analysis.chance import fisher_p
from simulator.analysis.compare.distributions import critical_t, two_sided_p
from simulator.analysis.compare.resampling import Resampler, Sample, _weights
from simulator.analysis.compare.rows import holm


@pytest.mark.parametrize(
    ("p", "freedom", "t"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 3, 3.182), (0.01, 9, 3.250), (0.001, 30, 3.646)],
)
def test_students_t_matches_the_tables(p, freedom, t):
    assert critical_t(p, freedom) == pytest.approx(t, abs=0.001)
    assert two_sided_p(-t, freedom) == pytest.approx(p, rel=0.002)


def test_fishers_test_matches_a_count_by_hand():
    assert fisher_p((0, 6), (6, 6)) == pytest.approx(2 / 924)
    assert fisher_p((3, 4), (1, 4)) == pytest.approx(2 * 17 / 70)
    assert fisher_p((0, 9), (0, 5)) == 1


def test_holm_steps_down_and_stops_at_the_first_miss():
    assert holm([0.04, 0.012, 0.03, 0.016]) == [False, True, False, True]
    assert holm([0.05, 0.025]) == [True, True]


@pytest.mark.parametrize("quantile", [None, 0.5, 0.95])
def test_a_draw_is_the_statistic_of_whole_conversations_repeated(quantile):
    rng = np.random.default_rng(0)
    conversations, values = rng.permutation(np.arange(80) % 20), np.sort(rng.lognormal(size=80))
    resampler = Resampler(conversations, seed=0)
    repeats = _weights(20, 0)[:50, resampler._group_of[conversations]].astype(int)
    expected = [Sample(conversations, np.repeat(values, counts)).statistic(quantile) for counts in repeats]
    assert resampler.draws(Sample(conversations, values), quantile)[:50] == pytest.approx(expected)


def test_drawing_groups_keeps_the_spread_of_drawing_conversations():
    values = np.sort(np.random.default_rng(0).normal(size=40_000))
    numbers = np.random.default_rng(1).permutation(len(values))
    resampler, sample = Resampler(numbers, seed=0), Sample(numbers, values)
    assert resampler.draws(sample, None).std() == pytest.approx(1 / 200, rel=0.1)
    assert resampler.draws(sample, 0.5).std() == pytest.approx(1.253 / 200, rel=0.25)


def test_identical_bots_are_rarely_told_apart():
    false_alarms, _ = rates(Case("identical"), 40)
    assert false_alarms <= 0.05


@pytest.mark.parametrize("case", [Case("slower", slowdown=0.15), Case("failing", failures=(0, 0.15))])
def test_a_real_change_is_found(case):
    found, _ = rates(case, 10)
    assert found >= 0.9
