"""Finds a route to each branch, and values that take it.

It walks back from the branch to the start, and drops a route as soon as its conditions contradict each other.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_

from simulator.plan.aims.model import Aim, Aims, Missed, Obstacle, Step, Value
from simulator.plan.aims.variables import MESSAGE, TURN, Variables
from simulator.scenario.graph import ELSE, ON_FAILURE, ON_TIMEOUT, PLAIN, Branch, Condition, Graph

Route = tuple[Step, ...]
# A branch, or a node by itself.
Place = tuple[str, str | None]

# Conditions evaluated and edges followed, for one place and for the whole app.
_BUDGET_EACH, _BUDGET = 100_000, 2_000_000


def find_aims(graph: Graph, variables: Variables, only: Collection[Place] | None = None) -> Aims:
    """Aims at every branch, or `only` at some places. No aim's route is the start of another's."""
    search = _Search(graph, variables)
    steps = [Step(*pair) for pair in graph.branches if only is None or Step(*pair).key in only]
    result = Aims(wanted_branches=len(steps), only_unreached=only is not None)
    found = []
    for step in steps:
        aim = search.aim_at(step.node.id, (step,))
        if aim is None or aim.undecided:
            result.missed.append(search.why_missed(step, aim))
        found.append(aim)
    # This also covers the way to a node all of whose own branches are out of reach.
    for node in graph.nodes:
        if only is None or (node.id, None) in only:
            on_a_route = (
                step.node is node for aim in found if aim and not aim.undecided for step in aim.route
            )
            found.append(None if any(on_a_route) else search.aim_at(node.id, ()))
    by_route = {tuple(step.key for step in aim.route): aim for aim in found if aim}
    # A longer route stands for its start only where that is as sure to be taken.
    starts = {
        route[:end]
        for route, aim in by_route.items()
        for end in range(len(route))
        if route[:end] in by_route
        and by_route[route[:end]].undecided == [step for step in aim.undecided if step.key in route[:end]]
    }
    result.aims = [aim for route, aim in by_route.items() if route not in starts]
    return result


class _Search:
    def __init__(self, graph: Graph, variables: Variables) -> None:
        self._graph, self._variables = graph, variables
        self._possible = graph.routes(possible_only=True)
        self._distance = {node_id: place for place, node_id in enumerate(self._possible)}
        self._spent = self._limit = 0
        self._follows = _sure_to_follow(graph, self._distance)
        self._is_decided: dict[tuple[str, str], bool] = {}

    def aim_at(self, node_id: str, last: Route) -> Aim | None:
        """A route that is sure to be taken, or else one that may be."""
        if node_id not in self._possible or any(map(_blocks, last)):
            return None
        return self._walk_back(node_id, last, sure=True) or self._walk_back(node_id, last, sure=False)

    def why_missed(self, step: Step, aim: Aim | None) -> Missed:
        if aim:
            at = aim.undecided[-1]
            return Missed(step, self._obstacle(at) or "other", at)
        if step.node.id not in self._possible:
            return Missed(step, "impossible", step)
        edges = self._possible[step.node.id]
        before = [
            Step(self._graph.by_id[e.source], b)
            for e in edges
            if (b := self._graph.branch(e.source, e.branch))
        ]
        for at in (step, *before):
            if obstacle := _blocks(at) or (self._needs_file(at) and "file"):
                return Missed(step, obstacle, at)
        # The secret that is missing may be that of a check far up the way.
        for at in (step, *before):
            if at.branch.conditions and self._obstacle(at) == "secret":
                return Missed(step, "secret", at)
        return Missed(step, "no_values", step)

    def _walk_back(self, node_id: str, last: Route, *, sure: bool) -> Aim | None:
        self._limit = min(self._spent + _BUDGET_EACH, _BUDGET)
        waiting: list[tuple[str, Route, Aim | None]] = [(node_id, last, None)]
        seen, goal = set(), node_id
        while waiting and self._spent < self._limit:
            node_id, route, aim = waiting.pop()
            if (place := (node_id, *(step.key for step in route))) in seen:
                continue
            seen.add(place)
            if not (aim := aim or self._solve(route, sure=sure)):
                continue
            if self._graph.by_id[node_id].is_start:
                return aim
            edges = [edge for edge in self._graph.edges_to[node_id] if edge.source in self._possible]
            self._spent += len(edges)
            # The edge from nearest the start is tried first.
            for edge in sorted(edges, key=lambda edge: -self._distance[edge.source]):
                source, branch = self._graph.by_id[edge.source], self._graph.branch(edge.source, edge.branch)
                ahead = route[0].node.id if route else goal
                if branch is None or self._makes_no_difference(Step(source, branch), ahead):
                    waiting.append((source.id, route, aim))
                elif not _blocks(Step(source, branch)) and all(step.node is not source for step in route):
                    waiting.append((source.id, (Step(source, branch), *route), None))
        return None

    def _makes_no_difference(self, step: Step, ahead: str) -> bool:
        """A user cannot decide it, but every branch of its node leads to the node `ahead`."""
        if (
            _blocks(step)
            or step.node.id == ahead
            or not self._follows[step.node.id] >> self._distance[ahead] & 1
        ):
            return False
        if step.key not in self._is_decided:
            self._is_decided[step.key] = self._solve((step,), sure=True) is not None
        return not self._is_decided[step.key]

    def _solve(self, route: Route, *, sure: bool) -> Aim | None:
        """Chooses one variable after another, and goes back when a step can no longer be taken."""
        conditions: dict[str, list[Condition]] = {}
        classes: dict[str, list[Step]] = {}
        steps_of: dict[str, list[Step]] = {}
        for step in route:
            self._spent += 1 + len(step.node.branches)
            names = set()
            if _is_class(step) and (name := self._variables.read_by(step)):
                classes.setdefault(name, []).append(step)
                names.add(name)
            for condition in _conditions(step):
                if name := self._variables.set_by(condition.selector):
                    conditions.setdefault(name, []).append(condition)
                    names.add(name)
            for name in sorted(names):
                steps_of.setdefault(name, []).append(step)
            if not names and self._taken(step, {}) not in ((True,) if sure else (True, None)):
                return None
        order = list(steps_of)
        last_of = {step.key: name for name in order for step in steps_of[name]}
        said = {name: list(map(self._variables.opening, steps)) for name, steps in classes.items()}
        values = [
            self._variables.values(name, conditions.get(name, []), said.get(name, [])) for name in order
        ]
        self._spent += sum(map(len, values))

        def fits(name: str) -> bool:
            results = ((step, self._taken(step, chosen)) for step in steps_of[name])
            return all(r or (r is None and not (sure and last_of[step.key] == name)) for step, r in results)

        chosen: dict[str, Value] = {}
        tried: list[Iterator[Value]] = []
        while len(chosen) < len(order):
            if len(tried) == len(chosen):
                tried.append(iter(values[len(chosen)]))
            name = order[len(chosen)]
            for chosen[name] in tried[-1]:
                if self._spent >= self._limit:
                    return None
                if fits(name):
                    break
            else:
                chosen.pop(name, None)
                tried.pop()
                if not tried:
                    return None
                chosen.popitem()
        counts_from_either = any(c.selector[0] != "conversation" for c in conditions.get(TURN, ()))
        return Aim(
            route,
            inputs={name: value for name, value in chosen.items() if name not in (MESSAGE, TURN)},
            message=str(chosen[MESSAGE]) if MESSAGE in chosen else None,
            topics=list(map(self._variables.topic, classes.get(MESSAGE, []))),
            fixes_words=MESSAGE in conditions,
            # One more message meets `sys.dialogue_count` whether Dify counts from 0 or from 1.
            turns=max(1, int(chosen.get(TURN, 1)) + counts_from_either),
            undecided=[step for step in route if not self._taken(step, chosen)],
        )

    def _taken(self, step: Step, chosen: Mapping[str, Value]) -> bool | None:
        """None if these values do not decide it."""
        self._spent += 1
        if step.node.is_action(step.branch):
            return True
        if _is_class(step):
            text = chosen.get(self._variables.read_by(step) or "")
            return True if text and self._variables.opening(step) in str(text) else None
        if step.node.type != "if-else" or not (step.branch.conditions or step.branch.id == ELSE):
            return None
        results = []
        for case in _cases(step):
            self._spent += len(case.conditions)
            each = [self._variables.holds(c, step.node.id, chosen) for c in case.conditions]
            holds = _not(_all(map(_not, each))) if case.any_of else _all(each)
            results.append(holds if case is step.branch else _not(holds))
        return _all(results)

    def _obstacle(self, step: Step) -> Obstacle | None:
        variables = self._variables
        if _is_class(step):
            return None if variables.read_by(step) else variables.obstacle(variables.classified(step))
        found = [
            variables.obstacle(c.selector, c.value)
            for c in reversed(_conditions(step))
            if variables.holds(c, step.node.id, {}) is None
        ]
        return next((obstacle for obstacle in found if obstacle != "other"), None)

    def _needs_file(self, step: Step) -> bool:
        is_on_file = any(self._variables.obstacle(c.selector) == "file" for c in _conditions(step))
        return is_on_file and self._taken(step, {}) is False


def _blocks(step: Step) -> Obstacle | None:
    if step.branch.never:
        return "impossible"
    if step.branch.id == ON_FAILURE:
        return "failure"
    return "timeout" if step.branch.id == ON_TIMEOUT else None


def _is_class(step: Step) -> bool:
    return step.node.is_classifier and step.branch.id != ON_FAILURE


def _sure_to_follow(graph: Graph, place: Mapping[str, int]) -> dict[str, int]:
    """For each node, a bit at the `place` of each one that runs after it, whichever branches are taken."""
    follows = {node_id: 1 << bit for node_id, bit in place.items()}
    # A form waits for its answer, so a route must name it.
    waiting = {node_id: None for node_id in place if graph.by_id[node_id].type != "human-input"}
    while waiting:
        node = graph.by_id[waiting.popitem()[0]]
        after: dict[str, int] = {}
        for edge in graph.edges_from[node.id]:
            after[edge.branch] = after.get(edge.branch, 0) | follows.get(edge.target, 0)
        ways = [after.get(branch.id, 0) for branch in node.branches if not _blocks(Step(node, branch))]
        found = follows[node.id] | after.get(PLAIN, 0) | reduce(and_, ways or [0])
        if found != follows[node.id]:
            follows[node.id] = found
            sources = (graph.by_id[edge.source] for edge in graph.edges_to[node.id] if edge.source in place)
            waiting |= {source.id: None for source in sources if source.type != "human-input"}
    return follows


def _cases(step: Step) -> Sequence[Branch]:
    """The cases that must fail for this branch to be taken, and then its own."""
    cases = step.node.branches[: step.node.branches.index(step.branch) + 1]
    return [case for case in cases if case.id != ELSE and case.conditions]


def _conditions(step: Step) -> list[Condition]:
    return [condition for case in _cases(step) for condition in case.conditions]


def _all(results: Iterable[bool | None]) -> bool | None:
    found = set(results)
    return False if False in found else None if None in found else True


def _not(result: bool | None) -> bool | None:
    return None if result is None else not result
