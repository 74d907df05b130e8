from collections import Counter
from itertools import combinations
from random import Random
from statistics import mean, quantiles

import pytest

from simulator.plan.people import Plan
from simulator.scenario.model import PersonaSpec, Scenario

POPULATION = {
    "region": ["関西", "関東", "九州"],
    "device": ["phone", "tablet", "desktop"],
    "mood": {"weights": {"calm": 3, "annoyed": 1}},
    "member": {"weights": {"no": 0.667, "yes": 0.333}},
    "age": {"range": [18, 79]},
}


def plan(personas=("a", "b", "c"), **keys):
    scenario = Scenario.model_validate({"personas": list(personas), "load": {"conversations": 240}} | keys)
    return Plan(scenario, scenario.personas)


def values_of(entry, count=240, seed=0):
    people = plan(population={"x": entry}, seed=seed)
    return [people.person(number).attributes["x"] for number in range(count)]


def test_weights_give_exact_shares():
    people = plan([{"name": "a", "weight": 3}, {"name": "b"}, {"name": "never", "weight": 0}])
    assert Counter(people.person(number).name for number in range(40)) == {"a": 30, "b": 10}


def test_without_a_count_or_a_duration_each_persona_talks_once():
    people = plan([{"name": "a", "weight": 3}, {"name": "never", "weight": 0}, {"name": "b"}], load={})
    assert [people.person(number).name for number in range(people.conversations)] == ["a", "b"]
    assert plan(load={"duration": "1m"}).conversations is None


def test_unnamed_personas_get_distinct_names():
    people = plan(["Busy.", "Busy.", "I am {{ name }}", {"script": ["hi"]}])
    assert [people.person(n).name for n in range(4)] == ["Busy.", "persona-2", "persona-3", "persona-4"]


@pytest.mark.parametrize("seed", range(5))
def test_population_shares(seed):
    assert Counter(values_of(POPULATION["region"], seed=seed)) == {"関西": 80, "関東": 80, "九州": 80}
    assert Counter(values_of(POPULATION["mood"], seed=seed)) == {"calm": 180, "annoyed": 60}


def test_attributes_are_independent_of_each_other_and_of_the_persona():
    """Chi-squared per degree of freedom averages 1 for independent draws, and 100 or more for linked ones."""
    scores = {}
    for seed in range(15):
        people = map(plan(population=POPULATION, seed=seed).person, range(240))
        rows = [p.attributes | {"persona": p.name, "age": p.attributes["age"] < 49} for p in people]
        for pair in combinations(rows[0], 2):
            left, right = (Counter(row[key] for row in rows) for key in pair)
            both = Counter((row[pair[0]], row[pair[1]]) for row in rows)
            expected = {(a, b): left[a] * right[b] / 240 for a in left for b in right}
            chi_squared = sum((both[cell] - count) ** 2 / count for cell, count in expected.items())
            scores.setdefault(pair, []).append(chi_squared / (len(left) - 1) / (len(right) - 1))
    assert max(map(mean, scores.values())) < 2.5


def test_a_range_of_whole_numbers_is_covered_with_both_ends():
    ages = Counter(values_of({"range": [18, 79]}, 62 * 5))
    assert ages == dict.fromkeys(range(18, 80), 5) and {type(age) for age in ages} == {int}


@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (-1.5, 2), (0, 1_000_000), (0.001, 0.002)])
def test_a_wide_or_fractional_range_is_covered_evenly(low, high):
    values = values_of({"range": [low, high]})
    assert low <= min(values) and max(values) <= high
    tenths = Counter(min(9, int((value - low) / (high - low) * 10)) for value in values)
    assert all(abs(tenths[tenth] - 24) <= 3 for tenth in range(10))


def test_a_range_of_one_value():
    assert set(values_of({"range": [5, 5]}, 20)) == {5} and set(values_of({"range": [0.5, 0.5]}, 20)) == {0.5}


def test_the_same_seed_gives_the_same_people_in_any_order():
    numbers = Random(0).sample(range(300), 300)
    in_order = list(map(plan(population=POPULATION).person, range(300)))
    assert list(map(plan(population=POPULATION).person, numbers)) == [in_order[n] for n in numbers]
    reseeded = plan(population=POPULATION, seed=1)
    assert sum(reseeded.person(n).attributes == in_order[n].attributes for n in range(300)) < 10


def test_a_personas_own_attribute_wins_and_fills_its_description():
    persona = {"name": "Ann", "description": "{{ name }}, {{ AGE }}, {{ town }}", "attributes": {"Age": 7}}
    person = plan([persona], population={"age": [50], "town": ["Nara"]}).person(0)
    assert (person.attributes, person.description) == ({"town": "Nara", "Age": 7}, "Ann, 7, Nara")


def test_a_replayed_message_is_not_a_template():
    person = Plan(Scenario(replay="old"), [PersonaSpec(script=["{{ x }}"])]).person(0)
    assert person.fill("{{ x }}") == "{{ x }}"


def think_times(setting):
    people = plan(load={"think_time": setting})
    return [people.think_time(people.person(n), turn) for n in range(1000) for turn in range(1, 6)]


def test_fixed_and_ranged_think_times():
    assert set(think_times("250ms")) == {0.25} and set(think_times(0)) == {0}
    times = think_times({"min": 5, "max": 40})
    assert 5 <= min(times) < 5.1 and 39.9 < max(times) <= 40 and mean(times) == pytest.approx(22.5, abs=0.5)


def test_human_think_times():
    deciles = quantiles(think_times("human"), n=10)
    assert (deciles[4], deciles[8]) == pytest.approx((30, 85), rel=0.05)
