import gzip
import json
from random import Random

import msgspec
import pytest

from simulator.analysis.figures.diversity import compression, distinct_2, diversity_figures
from simulator.views.diversity import diversity_line
from tests.support.runs import conversation, stored_run, turn


def figures_of(path, rows, target="default"):
    run = stored_run(path, rows)
    return diversity_figures(run.scan("conversations"), run.scan("turns"), target)


def talk(number, *messages, measured=True, **fields):
    requests = [turn(n, user_message=text, measured=measured) for n, text in enumerate(messages, 1)]
    return conversation(number, requests, measured=measured, **fields)


def test_distinct_2_is_among_exactly_2000_bigrams():
    unique = [f"a{n} b{n} c{n}" for n in range(1000)]
    assert distinct_2(unique, by_character=False) == 1
    assert distinct_2(unique[1:], by_character=False) is None
    assert distinct_2(["One two three", "one TWO three"] * 5000, by_character=False) == pytest.approx(
        2 / 2000
    )
    assert distinct_2(["こんにちは"] * 500, by_character=True) == pytest.approx(4 / 2000)


def test_compression_is_of_exactly_10000_bytes():
    assert compression(["123456789"] * 5000) == pytest.approx(
        10_000 / len(gzip.compress(b"123456789\n" * 1000))
    )
    assert compression(["123456789"] * 999) is None


def test_only_measured_messages_of_the_target_count_and_each_once(tmp_path):
    resent = [turn(1, user_message="a b", error="rate_limited"), turn(1, user_message="a b", attempt=2)]
    rows = [
        talk(0, "a b", "c d e f", attributes='{"region": "関西", "member": true}'),
        talk(1, "a b", "c d e f", attributes='{"region": "関西", "member": false}'),
        talk(2, "c d e f", "a b", attributes='{"region": "九州"}'),
        conversation(3, resent, attributes='{"region": "関西"}'),
        talk(4, "warm up " * 50, measured=False, attributes='{"region": "関東"}'),
        talk(0, "other " * 50, target="other"),
    ]
    figures = figures_of(tmp_path, rows)
    assert msgspec.to_builtins(figures) == {
        "distinct_2": None,
        "compression": None,
        "unit": "words",
        "message_length": {"n": 7, "p50": 2, "p90": 4, "mean": pytest.approx(20 / 7)},
        "duplicate_rate": 0.25,
        "attribute_coverage": {
            "member": {"n": 2, "distinct": 2, "shares": {"false": 0.5, "true": 0.5}},
            "region": {"n": 4, "distinct": 2, "shares": {"関西": 0.75, "九州": 0.25}},
        },
        "asked": None,
        "courses": None,
    }
    assert diversity_line(figures) == "median 2 words (people 4-7), 25% duplicates"


def test_japanese_is_counted_in_characters(tmp_path):
    """Bare numbers are most of these answers, and say nothing about the language."""
    figures = figures_of(tmp_path, [talk(n, "週に二回くらい行きます", "3", "4") for n in range(400)])
    assert (figures.unit, figures.message_length.p90) == ("characters", 11)
    assert figures.distinct_2 == pytest.approx(10 / 2000)
    assert "distinct-2 0.01 (people 0.51-0.54)" in diversity_line(figures)


def test_a_sample_gives_the_figures_of_the_whole_and_the_same_each_time(tmp_path):
    chance, words = Random(0), [f"w{n}" for n in range(40)]
    rows = [
        talk(n, "hello there again", " ".join(chance.choices(words, k=8)), attributes=json.dumps({"n": n}))
        for n in range(7000)
    ]
    # These are few enough to be read whole.
    whole = figures_of(tmp_path, rows[:4000])
    sampled = figures_of(tmp_path, rows)
    assert sampled == figures_of(tmp_path, rows)
    assert sampled.distinct_2 == pytest.approx(whole.distinct_2, abs=0.02)
    assert sampled.compression == pytest.approx(whole.compression, rel=0.03)
    assert sampled.message_length == msgspec.structs.replace(whole.message_length, n=14_000)
    assert (
        sampled.attribute_coverage["n"].distinct,
        len(sampled.attribute_coverage["n"].shares),
    ) == (7000, 10)


def test_no_messages_is_not_measured(tmp_path):
    figures = figures_of(tmp_path, [])
    assert (figures.duplicate_rate, figures.message_length.p50) == (None, None)
    assert diversity_line(figures) is None
