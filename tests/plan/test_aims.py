"""The inputs and words that code derives from an app's conditions."""

import random

import pytest

from simulator.plan.aims.search import find_aims
from simulator.plan.aims.variables import Variables, Words
from simulator.scenario.files.dsl import parse_dsl
from tests.support.exports import PLAN, condition, export, if_else, node

AGE = {"variable": "age", "type": "number", "required": True}
NOTE = {"variable": "note", "type": "text-input", "max_length": 12}
AGREED = {"variable": "agreed", "type": "checkbox"}
SCAN = {"variable": "scan", "type": "file"}


def aims_of(nodes, edges, inputs=(PLAN, AGE, NOTE, AGREED, SCAN), only=None, **workflow):
    dsl = parse_dsl(export(nodes, edges, inputs, **workflow), "app.yml")
    return find_aims(dsl.graph, Variables(dsl, Words(["Hello"], "example"), None), only)


def brought(aims):
    return [
        aim.inputs
        | ({"says": aim.message} if aim.message else {})
        | ({"turns": aim.turns} if aim.turns > 1 else {})
        for aim in aims.aims
    ]


def missed(aims):
    return {":".join(item.step.key): item.obstacle for item in aims.missed}


@pytest.mark.parametrize(
    ("conditions", "taken", "otherwise"),
    [
        ([("start.plan", "is", "free")], {"plan": "free"}, {"plan": "gold"}),
        ([("start.plan", "not contains", "fr")], {"plan": "gold"}, {"plan": "free"}),
        ([("start.age", ">", "64", "number")], {"age": 65}, {"age": 1}),
        ([("start.age", ">", "1", "number"), ("start.age", "<", "2", "number")], {"age": 1.5}, {"age": 1}),
        ([("start.note", "empty")], {"note": ""}, {"note": "example"}),
        ([("start.note", "contains", "urgent")], {"note": "urgent"}, {"note": "example"}),
        ([("start.note", "contains", "e")], {"note": "example"}, {"note": "-"}),
        ([("start.agreed", "is", True, "boolean")], {"agreed": True}, {"agreed": False}),
        (
            [
                ("sys.query", "start with", "/a"),
                ("sys.query", "contains", "b"),
                ("sys.query", "end with", "?"),
            ],
            {"says": "/a b Hello ?"},
            {"says": "Hello"},
        ),
        ([("sys.query", "is", "reset")], {"says": "reset"}, {"says": "Hello"}),
        ([("sys.dialogue_count", ">", "2", "number")], {"turns": 4}, {"turns": 2}),
    ],
)
def test_a_case_and_its_else_each_get_values(conditions, taken, otherwise):
    aims = aims_of([if_else("if", [condition(*parts) for parts in conditions])], "start>if")
    assert (brought(aims), aims.missed) == ([taken, otherwise], [])


def test_a_longer_way_is_taken_when_the_shortest_contradicts_the_branch():
    gold = [condition("start.plan", "is", "gold")]
    nodes = [if_else("a", gold), node("detour", "llm"), if_else("b", gold)]
    aims = aims_of(nodes, "start>a a:c0>b a:false>detour detour>b")
    assert (brought(aims), aims.missed) == ([{"plan": "gold"}, {"plan": "free"}], [])
    assert missed(aims_of(nodes, "start>a a:c0>b b:false>detour")) == {"b:false": "no_values"}


def test_each_branch_that_inputs_and_words_do_not_decide_is_named_with_its_cause():
    nodes = [
        node("llm", "llm", error_strategy="fail-branch"),
        if_else("mood", [condition("llm.text", "contains", "angry")]),
        if_else("behind", [condition("start.plan", "is", "gold")], [condition("start.plan", "is", "Gold")]),
        if_else("after_failure", [condition("start.age", ">", "1", "number")]),
        if_else("file", [condition("start.scan", "exists", kind="file")]),
        if_else("stage", [condition("conversation.stage", "is", "two")]),
        if_else("pass", [condition("start.note", "is", "swordfish")]),
    ]
    edges = (
        "start>llm llm>mood mood:c0>behind llm:fail-branch>after_failure start>file start>stage start>pass"
    )
    aims = aims_of(nodes, edges, environment_variables=[{"name": "word", "value": "swordfish"}])
    assert missed(aims) == {
        **dict.fromkeys(("llm:fail-branch", "after_failure:c0", "after_failure:false"), "failure"),
        **dict.fromkeys(("mood:c0", "mood:false", "behind:c0", "behind:false"), "output"),
        **dict.fromkeys(("stage:c0", "stage:false"), "state"),
        "pass:c0": "secret",
        "behind:c1": "impossible",
        "file:c0": "file",
    }
    assert {"plan": "gold"} in brought(aims)


@pytest.mark.parametrize(("edges", "turns"), [("start>add add>if", 3), ("start>if start>add", 4)])
def test_a_counter_is_met_in_the_turn_in_which_it_gets_there(edges, turns):
    change = {
        "variable_selector": ["conversation", "n"],
        "operation": "+=",
        "input_type": "constant",
        "value": 2,
    }
    nodes = [
        node("add", "assigner", items=[change]),
        if_else("if", [condition("conversation.n", "=", "6", "number")]),
    ]
    aims = aims_of(nodes, edges, conversation_variables=[{"name": "n", "value": 0}])
    assert (brought(aims), aims.missed) == ([{"turns": turns}, {}], [])


def test_a_class_gives_its_words_to_what_the_classifier_reads():
    def classifier(*selector):
        classes = [{"id": "1", "name": "Late\nparcels and more"}]
        return node(
            "sort", "question-classifier", classes=classes, query_variable_selector=selector and [*selector]
        )

    urgent = if_else("if", [condition("sys.query", "contains", "urgent")])
    assert brought(aims_of([classifier("sys", "query"), urgent], "start>sort sort:1>if")) == [
        {"says": "urgent Can you help me with late parcels and more?"},
        {"says": "Can you help me with late parcels and more?"},
    ]
    assert brought(aims_of([classifier("start", "note")], "start>sort")) == [{"note": "Late parcels"}]
    assert missed(aims_of([node("llm", "llm"), classifier("llm", "text")], "start>llm llm>sort")) == {
        "sort:1": "output"
    }


def test_a_node_that_was_left_is_aimed_at_though_its_branch_was_taken():
    nodes = [if_else("if", [condition("start.plan", "is", "gold")]), node("end")]
    assert brought(aims_of(nodes, "start>if if:c0>end", only={("end", None)})) == [{"plan": "gold"}]


def test_on_random_apps_every_branch_that_some_inputs_reach_is_reached():
    tests = {"=": int.__eq__, ">": int.__gt__, "≤": int.__le__}
    form = [{"variable": name, "type": "select", "required": True, "options": [*"012"]} for name in "abc"]
    for seed in range(40):
        draw = random.Random(seed)
        rules = [
            [(draw.choice("abc"), draw.choice([*tests]), draw.randrange(3)) for _ in range(2)]
            for _ in range(6)
        ]
        after = {(n, branch): draw.randrange(n + 1, 7) for n in range(6) for branch in ("c0", "false")}

        def walk(values, rules=rules, after=after):
            n = 0
            while n < 6:
                branch = "c0" if all(tests[t](int(values.get(v, 0)), x) for v, t, x in rules[n]) else "false"
                yield f"{n}:{branch}"
                n = after[n, branch]

        nodes = [
            if_else(str(n), [condition(f"start.{v}", t, str(x), "number") for v, t, x in rule])
            for n, rule in enumerate(rules)
        ]
        aims = aims_of(
            [*nodes, node("6")], "start>0 " + " ".join(f"{n}:{b}>{to}" for (n, b), to in after.items()), form
        )
        everyone = [{"a": a, "b": b, "c": c} for a in "012" for b in "012" for c in "012"]
        reachable = {step for values in everyone for step in walk(values)}
        assert {step for aim in aims.aims for step in walk(aim.inputs)} == reachable
        assert (
            len(missed(aims)) == aims.wanted_branches - len(reachable) and not missed(aims).keys() & reachable
        )
