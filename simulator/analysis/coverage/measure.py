"""Holds the paths of a run against the app's graph."""

from collections import Counter
from collections.abc import Iterator, Mapping

from simulator.analysis.coverage.model import (
    BranchName,
    Coverage,
    Impossible,
    TakenBranch,
    TargetCoverage,
    UnreachedBranch,
    UnreachedNode,
)
from simulator.analysis.coverage.paths import Path, distinct_paths
from simulator.analysis.model import ThresholdResult
from simulator.core.language import english
from simulator.scenario.graph import ON_FAILURE, PLAIN, Branch, Edge, Graph, GraphNode
from simulator.scenario.rules import Rule
from simulator.store.run import Run

_MOST_DIFFERENCES = 10
# Whole routes would grow with the square of a chain's length.
_LONGEST_ROUTE = 8
_UNDECIDED = {
    "no_dsl": english("the run has no DSL"),
    "no_graph": english("the app has no graph"),
    "no_node_events": english("the bot reported no node"),
    "mismatch": english("the DSL does not match the app that ran"),
    None: english("the app has no branch"),
}


def measure_coverage(run: Run, graphs: Mapping[str, Graph]) -> Coverage | None:
    """None if no target has a DSL."""
    if not graphs:
        return None
    return Coverage(
        {
            name: _measure(graphs[name], run, name)
            if name in graphs
            else TargetCoverage(not_measured="no_dsl")
            for name in run.manifest.targets
        }
    )


def coverage_verdict(rule: Rule, target: str, coverage: Coverage | None) -> ThresholdResult:
    found = coverage.targets[target] if coverage else TargetCoverage(not_measured="no_dsl")
    value, reason = getattr(found, rule.statistic), None
    if value is None:
        reason = _UNDECIDED[found.not_measured]
    elif rule.statistic == "branches" and found.unknown_branches:
        highest = value + len(found.unknown_branches) / found.branch_count
        if rule.holds(value) != rule.holds(highest):
            reason = english("the branches of which the run has no record could overturn it")
    return ThresholdResult(
        rule.text, target, rule.metric, value, None if reason else rule.holds(value), reason
    )


def _measure(graph: Graph, run: Run, target: str) -> TargetCoverage:
    steps = [node for node in graph.nodes if node.is_step]
    result = TargetCoverage(
        node_count=len(steps), branch_count=len(graph.branches), impossible=list(_impossible(graph))
    )
    paths = distinct_paths(run, target)
    differences = [*graph.differences, *(text for path in paths for text in _differences(graph, path))]
    if differences or not (steps and paths):
        result.not_measured = "mismatch" if differences else "no_node_events" if steps else "no_graph"
    else:
        _count(result, graph, paths)
        differences = [text for path in paths for text in _other_titles(graph, path)]
    result.differences = list(dict.fromkeys(differences))[:_MOST_DIFFERENCES]
    return result


def _count(result: TargetCoverage, graph: Graph, paths: list[Path]) -> None:
    reached: set[str] = set()
    taken: Counter[tuple[str, str]] = Counter()
    unsure: set[tuple[str, str]] = set()
    for path in paths:
        reached |= (ran := _ran(graph, path))
        proven = set(path.branches)
        for step in path.nodes:
            node = graph.by_id[step.node_id]
            if "exception" in step.statuses and graph.branch(node.id, ON_FAILURE):
                proven.add((node.id, ON_FAILURE))
            is_tagged = any(owner == node.id and name != ON_FAILURE for owner, name in path.branches)
            if node.branches and "succeeded" in step.statuses and not is_tagged:
                certain, open_ = _inferred(graph, node, ran, complete=path.complete)
                proven |= {(node.id, name) for name in certain}
                unsure |= {(node.id, name) for name in open_}
        taken.update(dict.fromkeys(proven, path.requests))
    possible = graph.routes(possible_only=True)
    routes = graph.routes() | possible

    def route(node_id: str) -> list[BranchName]:
        edges = routes.get(node_id, ())[-_LONGEST_ROUTE:]
        return [_named(graph.by_id[e.source], b) for e in edges if (b := graph.branch(e.source, e.branch))]

    def earlier(node_id: str) -> int:
        return max(len(routes.get(node_id, ())) - _LONGEST_ROUTE, 0)

    result.unreached_nodes = [
        UnreachedNode(node.id, node.title, node.type, route(node.id), node.id in possible, earlier(node.id))
        for node in graph.nodes
        if node.is_step and node.id not in reached
    ]
    for node, branch in graph.branches:
        if requests := taken[node.id, branch.id]:
            result.taken_branches.append(TakenBranch(node.id, branch.id, requests))
        elif (node.id, branch.id) in unsure:
            result.unknown_branches.append(_named(node, branch))
        else:
            can = node.id in possible and not branch.never
            unreached = UnreachedBranch(
                node.id, branch.id, branch.label, node.title, route(node.id), can, earlier(node.id)
            )
            result.unreached_branches.append(unreached)
    result.nodes = (result.node_count - len(result.unreached_nodes)) / result.node_count
    result.branches = len(result.taken_branches) / result.branch_count if result.branch_count else None


def _named(node: GraphNode, branch: Branch) -> BranchName:
    return BranchName(node.id, branch.id, branch.label, node.title)


def _ran(graph: Graph, path: Path) -> set[str]:
    """An iteration reports after its children, so a request that was cut off may lack it."""
    reported = {step.node_id for step in path.nodes} & graph.by_id.keys()
    parents = {parent.id for node_id in reported for parent in graph.parents(node_id)}
    markers = {node.id for node in graph.nodes if not node.is_step and node.parent in parents}
    return reported | parents | markers


def _inferred(graph: Graph, node: GraphNode, ran: set[str], *, complete: bool) -> tuple[set[str], set[str]]:
    """With no tag: the branches that the nodes prove, and those that they leave open."""
    certain, candidates = set(), set()
    for branch in node.branches:
        edges = [edge for edge in graph.edges_from[node.id] if edge.branch == branch.id]
        followed = [edge for edge in edges if edge.target in ran]
        if branch.id == ON_FAILURE or branch.never:
            continue
        if any([e for e in graph.edges_to[edge.target] if e.source in ran] == [edge] for edge in followed):
            certain.add(branch.id)
        if followed or not edges or not complete:
            candidates.add(branch.id)
    # Outside an iteration or a loop, a node takes one branch.
    if certain and not node.parent:
        return certain, set()
    return (candidates, set()) if len(candidates) == 1 else (certain, candidates - certain)


def _differences(graph: Graph, path: Path) -> Iterator[str]:
    ran = _ran(graph, path)
    tagged = {owner for owner, name in path.branches if name != ON_FAILURE}

    def may_be_followed(edge: Edge) -> bool:
        if edge.source not in ran or edge.branch == PLAIN:
            return edge.source in ran
        if edge.source in tagged:
            return (edge.source, edge.branch) in path.branches
        return not ((branch := graph.branch(edge.source, edge.branch)) and branch.never)

    # After a form, a request goes on from nodes that ran in an earlier one.
    goes_on = any(step.type == "human-input" and step.statuses != ["paused"] for step in path.nodes)
    known = not goes_on and all(step.node_id in graph.by_id for step in path.nodes)
    for step in path.nodes:
        node = graph.by_id.get(step.node_id)
        if node is None:
            yield english("The node “{title}” ran, but it is not in the DSL.", title=step.title)
        elif step.type and _kind(step.type) != _kind(node.type):
            yield english(
                "The node “{title}” ran as `{type}`, but in the DSL it is `{exported}`.",
                title=step.title,
                type=step.type,
                exported=node.type,
            )
        elif (
            known
            and node.is_step
            and not node.is_start
            and not any(map(may_be_followed, graph.edges_to[node.id]))
        ):
            yield english(
                "The node “{title}” ran in a request in which, by the DSL, nothing led to it.",
                title=step.title,
            )
    for node_id, name in sorted(path.branches):
        # An agent with no routes may have an output with the name that routes use.
        if (node := graph.by_id.get(node_id)) and (node.type != "agent" or node.is_classifier):
            branch = graph.branch(node_id, name)
            if branch is None or branch.never:
                yield english(
                    "The node “{title}” took the branch `{name}`, which by the DSL it cannot take.",
                    title=node.title,
                    name=name,
                )


def _kind(node_type: str) -> str:
    # Dify renamed this node, and reports it under either name.
    return "variable-aggregator" if node_type == "variable-assigner" else node_type


def _other_titles(graph: Graph, path: Path) -> Iterator[str]:
    for step in path.nodes:
        node, title = graph.by_id[step.node_id], " ".join(step.title.split())
        is_as_written = (
            node.is_step and node.title and not any(mark in node.title for mark in ("[redacted]", "…"))
        )
        if is_as_written and title != node.title:
            yield english("The node “{title}” is now called “{now}”.", title=node.title, now=title)


def _impossible(graph: Graph) -> Iterator[Impossible]:
    options = {item.name: item.options for item in graph.inputs}
    for node, branch in graph.branches:
        misfits = [condition for condition in branch.conditions if condition.fits_no_option]
        for condition in misfits:
            allowed = options.get(condition.selector[-1], [])
            yield Impossible(
                "not_an_option", node.id, node.title, branch.id, graph.describe(condition), allowed
            )
        if branch.never and not (misfits and branch.never == "not_an_option"):
            yield Impossible(branch.never, node.id, node.title, branch.id, branch.label)
    routes = graph.routes()
    for node in graph.nodes:
        if node.is_step and node.id not in routes:
            yield Impossible("no_path", node.id, node.title or node.type)
