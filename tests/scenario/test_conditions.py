"""Which cases of an if-else node can never be taken."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.exports import PLAN, condition, graph_of, if_else

FREE, GOLD = condition("start.plan", "is", "free"), condition("start.plan", "is", "gold")
TYPO = condition("start.plan", "is", "Gold")


def query(operator, value):
    return condition("sys.query", operator, value)


def count(operator, value):
    return condition("conversation.n", operator, value, "number")


def branches(*cases, join="and", required=True, edges="if:false>start"):
    graph = graph_of([if_else("if", *cases, join=join)], edges, [PLAN | {"required": required}])
    return graph.by_id["if"].branches


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([[TYPO]], {"c0": "not_an_option"}),
        ([[condition("start.plan", "contains", "ol")]], {}),
        ([[condition("start.plan", "is", "{{#env.PLAN#}}")]], {}),
        ([[condition("start.plan", "is not", "Gold")]], {"false": "no_case_left"}),
        ([[FREE, GOLD]], {"c0": "contradiction"}),
        ([[FREE], [GOLD]], {"false": "no_case_left"}),
        ([[count(">", "5"), count("<", "3")]], {"c0": "contradiction"}),
        ([[count(">", "3"), count("<", "4")]], {}),
        ([[count("≥", "3")], [count("≥", "5")]], {"c1": "shadowed"}),
        ([[count("≥", "5")], [count("≥", "3")]], {}),
        ([[query("contains", "0")], [query("contains", "100")]], {"c1": "shadowed"}),
        ([[query("contains", "100")], [query("contains", "0")]], {}),
        ([[query("contains", "a"), query("contains", "b"), query("end with", "c")]], {}),
        ([[condition("code.tags", "contains", text, "array[string]")] for text in ("0", "100")], {}),
    ],
)
def test_flags(cases, expected):
    assert {branch.id: branch.never for branch in branches(*cases) if branch.never} == expected


def test_an_optional_select_can_be_empty():
    assert [branch.never for branch in branches([FREE], [GOLD], required=False)] == [None] * 3


def test_an_else_that_is_not_needed_and_leads_nowhere_is_no_branch():
    assert [branch.id for branch in branches([FREE], [GOLD], edges="")] == ["c0", "c1"]


def test_a_condition_is_flagged_in_a_case_that_can_still_hold():
    case, _ = branches([TYPO, FREE], join="or")
    assert (case.never, [item.fits_no_option for item in case.conditions]) == (None, [True, False])


TESTS = {
    "is": str.__eq__,
    "is not": str.__ne__,
    "contains": str.__contains__,
    "not contains": lambda text, value: value not in text,
    "start with": str.startswith,
    "end with": str.endswith,
}
CASE = st.lists(
    st.tuples(st.sampled_from(list(TESTS)), st.text("ab", min_size=1, max_size=2)), min_size=1, max_size=3
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(CASE, min_size=1, max_size=3), st.sampled_from([all, any]))
def test_a_branch_that_a_text_takes_is_never_flagged(cases, join):
    texts = [f"{number:b}"[1:].translate({48: "a", 49: "b"}) for number in range(2, 128)]
    holding = ([join(TESTS[test](text, value) for test, value in case) for case in cases] for text in texts)
    taken = {[*results, True].index(True) for results in holding}
    found = branches(
        *([query(*item) for item in case] for case in cases), join="and" if join is all else "or"
    )
    assert [found[index].never for index in taken] == [None] * len(taken)
