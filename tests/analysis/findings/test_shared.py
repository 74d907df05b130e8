import json
import math
import random

import pytest

from simulator.analysis.chance import log_p_value
from simulator.analysis.findings.find import findings_of
from simulator.analysis.retest.baseline import write_baseline
from simulator.analysis.retest.model import Baseline
from simulator.core.records import Tag
from tests.support.findings import found
from tests.support.runs import conversation, stored_run, turn


def shared(path, people, fails, scenario=None):
    """Each person is their attributes, with `persona` and `behaviour` among them."""
    rows = []
    for number, person in enumerate(people):
        attributes = {key: value for key, value in person.items() if key not in ("persona", "behaviour")}
        tags = [Tag(name="behaviour", value=person["behaviour"])] if person.get("behaviour") else None
        request = turn(error="bot_error" if fails(person) else None, tags=tags)
        persona = person.get("persona", "someone")
        rows.append(conversation(number, [request], attributes=json.dumps(attributes), persona=persona))
    (finding,) = found(path, rows, scenario)
    return [(item.attribute, item.value) for item in finding.shared]


def crowd(seed, count=200):
    draw = random.Random(seed)
    return [
        {
            "persona": draw.choice("abcd"),
            "plan": draw.choice(["free", "standard", "premium"]),
            "age": draw.randint(18, 79),
            "behaviour": draw.choice([None, None, "typo", "terse"]),
            "id": f"C-{number}",
        }
        for number in range(count)
    ]


def test_the_exact_test():
    tail = sum(math.comb(12, k) * math.comb(28, 9 - k) for k in range(6, 10)) / math.comb(40, 9)
    assert math.exp(log_p_value(6, 9, 12, 40)) == pytest.approx(tail)


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        (lambda p: p["plan"] == "premium", [("plan", "premium")]),
        (lambda p: p["age"] >= 65, [("age", ">= 65")]),
        (lambda p: p["behaviour"] == "typo", [("behaviour", "typo")]),
        (lambda p: p["plan"] == "free" and p["persona"] == "c", [("plan", "free"), ("persona", "c")]),
    ],
)
def test_the_cause_is_named_and_nothing_else(tmp_path, fails, expected):
    assert shared(tmp_path, crowd(1), fails) == expected


def test_chance_names_next_to_nothing(tmp_path):
    unlucky = {f"C-{number}" for number in range(8)}
    named = [
        shared(tmp_path / str(seed), crowd(seed, 60), lambda p: p["id"] in unlucky) for seed in range(20)
    ]
    assert sum(map(bool, named)) <= 1


def test_attributes_that_restate_a_persona_are_left_out_unless_the_bot_got_one(tmp_path):
    people = [{"persona": name, "city": name * 2, "job": name * 3, "tier": name * 4} for name in "abc" * 10]
    assert shared(tmp_path / "a", people, lambda p: p["persona"] == "b") == [("persona", "b")]
    target = {"url": "http://127.0.0.1:9/v1", "inputs": {"plan": "{{ tier }}"}}
    named = shared(tmp_path / "b", people, lambda p: p["persona"] == "b", {"target": target})
    assert named == [("tier", "bbbb"), ("persona", "b")]


@pytest.mark.parametrize("least", [250, 251, 252])
def test_a_range_starts_where_the_affected_do(tmp_path, least):
    people = [{"points": number} for number in range(300)]
    assert shared(tmp_path, people, lambda p: p["points"] >= least) == [("points", f">= {least}")]


def test_the_copies_of_a_retest_count_as_one_person(tmp_path):
    people = [{"id": number} for number in range(8)] * 10
    rows = [
        conversation(n, [turn(error="bot_error" if one["id"] > 5 else None)], attributes=json.dumps(one))
        for n, one in enumerate(people)
    ]
    run = stored_run(tmp_path, rows)
    assert findings_of(run)[0].shared
    write_baseline(run.folder, Baseline(run="old", people=len(people), subjects=[], known={}, node_ms={}))
    assert not findings_of(run)[0].shared
