from collections import Counter

import pytest

from simulator.plan.sampling import StratifiedSampler, draw, even_order, whole_counts

WEIGHTINGS = [
    [3, 1],
    [1] * 7,
    [97, 2, 1],
    [0.333, 0.333, 0.334],
    [13.9, 9.2, 8.8, 7.5, 7.3, 6.2, 5.4, 0],
    [50] + [1] * 50,
    [600] + [1, 2, 3] * 100,
]


def worst_miss(choices, weights):
    counts = Counter(choices)
    return max(abs(counts[n] - len(choices) * weight / sum(weights)) for n, weight in enumerate(weights))


def test_a_draw_is_the_same_in_every_process_and_version():
    assert draw(0, 1, "think") == 0.8686566593546542


@pytest.mark.parametrize(
    ("weights", "counts"), [([30, 10], [3, 1]), ([0.1, 0.25, 0], [2, 5, 0]), ([1e300, 1e-300], [10_000, 1])]
)
def test_the_shortest_cycle(weights, counts):
    assert whole_counts(weights) == counts


def test_equal_weights_keep_their_order():
    assert even_order([2, 2, 0, 2]) == [0, 1, 3]


@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_every_beginning_of_an_even_order_is_in_proportion(weights):
    order = even_order(weights) * 60
    assert max(worst_miss(order[:length], weights) for length in range(1, 241, 7)) <= 2


@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_shares_are_right_to_3_in_240_for_any_seed(weights):
    for seed in range(25):
        sampler = StratifiedSampler(weights, f"{seed}/mood")
        choices = [sampler.choice(number) for number in range(240)]
        assert worst_miss(choices, weights) <= 3
        assert all(weights[choice] for choice in choices)


def test_the_order_of_asking_does_not_matter():
    forwards, backwards = StratifiedSampler([5, 3, 1], "a"), StratifiedSampler([5, 3, 1], "a")
    assert [forwards.choice(n) for n in range(500)] == [backwards.choice(n) for n in range(499, -1, -1)][::-1]
