"""What a run's nodes and tags say about a graph."""

import pytest

from simulator.analysis.coverage.measure import coverage_verdict, measure_coverage
from simulator.core.records import Node, Tag
from simulator.scenario.rules import parse_rule
from tests.support.exports import condition, graph_of, if_else, node
from tests.support.runs import conversation, stored_run, turn

SORT = node("sort", "question-classifier", classes=[{"id": name, "name": name.upper()} for name in "abcd"])
# The classes b and c lead to the same node, and d leads nowhere.
GRAPH = graph_of(
    [SORT, node("one"), node("shared"), node("lost")], "start>sort sort:a>one sort:b>shared sort:c>shared"
)


def request(graph, path, **fields):
    """`path` is like "start sort:a api!": a branch follows a colon, and `!` marks a fallback."""
    nodes, tags = [], []
    for step in path.split():
        node_id, _, branch = step.replace("!", "").partition(":")
        kind = graph.by_id[node_id].type if node_id in graph.by_id else "llm"
        nodes.append(Node(node_id, node_id, kind, "exception" if "!" in step else "succeeded", 1.0))
        tags += [Tag(node_id=node_id, name="branch", value=branch)] if branch else []
    return turn(nodes=nodes, tags=tags, **fields)


@pytest.fixture
def covered(tmp_path):
    def measure(*paths, graph=GRAPH):
        requests = [request(graph, path) if isinstance(path, str) else path for path in paths]
        run = stored_run(tmp_path, [conversation(number, [one]) for number, one in enumerate(requests)])
        return measure_coverage(run, {"default": graph})

    return measure


def branches(coverage):
    found = coverage.targets["default"]
    lists = (found.taken_branches, found.unknown_branches, found.unreached_branches)
    return tuple(" ".join(item.branch for item in items) for items in lists)


def test_tags_tell_branches_that_lead_to_one_node(covered):
    coverage = covered("start sort:b shared", "start sort:b shared", "start sort:d")
    found = coverage.targets["default"]
    assert (found.nodes, found.branches, branches(coverage)) == (3 / 5, 2 / 4, ("b d", "", "a c"))
    assert [item.requests for item in found.taken_branches] == [2, 1]
    assert [(n.node_id, [step.label for step in n.route], n.possible) for n in found.unreached_nodes] == [
        ("one", ["A"], True),
        ("lost", [], False),
    ]
    assert [(item.kind, item.node_id) for item in found.impossible] == [("no_path", "lost")]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("start sort one", ("a", "", "b c d")),
        ("start sort shared", ("", "b c d", "a")),
        ("start sort", ("d", "", "a b c")),
        (request(GRAPH, "start sort", error="timeout"), ("", "a b c d", "")),
    ],
)
def test_without_tags_only_what_is_proven_counts(covered, path, expected):
    assert branches(covered(path)) == expected


@pytest.mark.parametrize(("limit", "passed"), [(25, True), (50, None)])
def test_unknown_branches_neither_pass_nor_miss_a_threshold(covered, limit, passed):
    coverage = covered("start sort one", "start sort shared")
    assert (
        coverage_verdict(parse_rule(f"coverage.branches >= {limit}%"), "default", coverage).passed is passed
    )


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("start sort:a one extra", "“extra” ran, but it is not in the DSL"),
        ("start sort:e", "took the branch `e`"),
        ("start sort:b one", "“one” ran in a request in which, by the DSL, nothing led to it"),
        ("start sort:a one lost", "“lost” ran in a request"),
        (turn(nodes=[Node("start", "start", "llm", "succeeded", 1.0)]), "ran as `llm`"),
    ],
)
def test_a_dsl_that_does_not_match_gives_no_share(covered, path, said):
    coverage = covered("start sort:a one", path)
    found = coverage.targets["default"]
    assert (found.not_measured, found.nodes, found.branches) == ("mismatch", None, None)
    assert said in found.differences[0]
    assert coverage_verdict(parse_rule("coverage.nodes > 1%"), "default", coverage).passed is None


def test_another_title_is_told_and_leaves_the_share(covered):
    found = covered(turn(nodes=[Node("start", "Begin", "start", "succeeded", 1.0)])).targets["default"]
    assert (found.nodes, found.differences) == (1 / 5, ["The node “start” is now called “Begin”."])


def test_no_node_events_is_not_zero_coverage(covered):
    found = covered(turn()).targets["default"]
    assert (found.not_measured, found.nodes, found.unreached_nodes) == ("no_node_events", None, [])


@pytest.mark.parametrize(
    "path", ["start if:c0 api!:fail-branch sorry if:false each", "start if api! sorry if fine each"]
)
def test_iterations_and_fail_branches(covered, path):
    graph = graph_of(
        [
            node("each", "iteration", start_node_id="first"),
            node("first", "iteration-start", "each"),
            if_else("if", [condition("each.item", "empty")]) | {"parentId": "each"},
            node("api", "http-request", "each", error_strategy="fail-branch"),
            node("sorry", parent="each"),
            node("fine", parent="each"),
        ],
        "start>each first>if if:c0>api if:false>fine api:fail-branch>sorry",
    )
    coverage = covered(path, graph=graph)
    assert (coverage.targets["default"].node_count, branches(coverage)) == (
        6,
        ("c0 false fail-branch", "", ""),
    )
