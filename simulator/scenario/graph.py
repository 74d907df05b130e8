"""The shape of a Dify app. This is all that a run stores of its DSL export."""

from collections import defaultdict, deque
from functools import cached_property
from typing import Literal

from msgspec import Struct

from simulator.core.masking.scanning import MASK
from simulator.scenario.values import plain

# The handles that Dify names itself. The others are the ids of cases and classes.
PLAIN, ELSE, ON_FAILURE, ON_TIMEOUT = "source", "false", "fail-branch", "__timeout"
# Where an iteration or a loop begins. They are drawn, but they are not steps.
MARKERS = ("iteration-start", "loop-start")
FLOW_MODES = ("advanced-chat", "workflow")

Never = Literal["not_an_option", "contradiction", "shadowed", "no_case_left"]


class Input(Struct, omit_defaults=True):
    name: str
    label: str
    type: str
    required: bool = False
    options: list[str] = []


class Condition(Struct, omit_defaults=True):
    selector: list[str]  # a node's id, `sys`, `conversation` or `env`, and then the variable's name
    operator: str
    value: str | list[str] | None = None
    type: str | None = None  # of the variable
    # It compares a select input, and is false for every option.
    fits_no_option: bool = False
    # Its value serves to aim at the branch, but a run neither shows nor stores it.
    may_be_password: bool = False

    @property
    def values(self) -> list[str]:
        return self.value if isinstance(self.value, list) else [self.value or ""]


class Branch(Struct, omit_defaults=True):
    id: str  # the `sourceHandle` of its edges
    label: str
    conditions: list[Condition] = []
    any_of: bool = False  # one condition is enough
    never: Never | None = None  # why no message can take it


class GraphNode(Struct, omit_defaults=True):
    id: str
    title: str
    type: str
    x: float  # relative to the parent, if there is one
    y: float
    width: float | None = None
    height: float | None = None
    parent: str | None = None  # the iteration or loop that holds it
    first_child: str | None = None
    branches: list[Branch] = []

    @property
    def is_step(self) -> bool:
        return self.type not in MARKERS

    @property
    def is_start(self) -> bool:
        return self.type == "start" or self.type.startswith("trigger-")

    @property
    def is_classifier(self) -> bool:
        """A model reads a text and chooses the branch. An agent does so if it has routes."""
        has_routes = self.type == "agent" and any(branch.id != ON_FAILURE for branch in self.branches)
        return has_routes or self.type == "question-classifier"

    def is_action(self, branch: Branch) -> bool:
        """Whether it is a button of a form."""
        return self.type == "human-input" and branch.id not in (ON_TIMEOUT, ON_FAILURE)


class Edge(Struct, frozen=True):
    source: str
    branch: str
    target: str


class Graph(Struct, dict=True):
    """A chat, agent or completion app has inputs, but no nodes."""

    name: str
    mode: str
    inputs: list[Input] = []
    nodes: list[GraphNode] = []
    edges: list[Edge] = []
    # Whether the preflight held it against the running app's mode and form, and how they differed.
    checked: bool = False
    differences: list[str] = []

    @cached_property
    def by_id(self) -> dict[str, GraphNode]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def edges_from(self) -> defaultdict[str, list[Edge]]:
        """With an edge from each iteration and loop to its first child."""
        found = defaultdict(list)
        inward = [Edge(node.id, PLAIN, node.first_child) for node in self.nodes if node.first_child]
        for edge in (*self.edges, *inward):
            found[edge.source].append(edge)
        return found

    @cached_property
    def edges_to(self) -> defaultdict[str, list[Edge]]:
        found = defaultdict(list)
        for edges in self.edges_from.values():
            for edge in edges:
                found[edge.target].append(edge)
        return found

    @property
    def branches(self) -> list[tuple[GraphNode, Branch]]:
        return [(node, branch) for node in self.nodes for branch in node.branches]

    def nodes_named(self, name: str) -> list[GraphNode]:
        """By id, or by a title, which several may share."""
        return [node for node in self.nodes if node.is_step and plain(name) in (node.id, plain(node.title))]

    def branch(self, node_id: str, branch_id: str) -> Branch | None:
        return next((branch for branch in self.by_id[node_id].branches if branch.id == branch_id), None)

    def describe(self, condition: Condition) -> str:
        """In Dify's own words, such as `plan is "Premium"`."""
        owner, *names = condition.selector or [""]
        node = self.by_id.get(owner)
        variable = ".".join(names if node and node.is_start else [node.title if node else owner, *names])
        value = MASK if condition.may_be_password else condition.value
        if not value or condition.operator.endswith(("empty", "null", "exists")):
            return f"{variable} {condition.operator}"
        is_bare = condition.type in ("number", "boolean")
        shown = [text if is_bare else f'"{text}"' for text in (value if isinstance(value, list) else [value])]
        return f"{variable} {condition.operator} {', '.join(shown)}"

    def parents(self, node_id: str) -> list[GraphNode]:
        """From the innermost outward."""
        parent = self.by_id[node_id].parent
        return [self.by_id[parent], *self.parents(parent)] if parent else []

    def routes(self, *, possible_only: bool = False) -> dict[str, tuple[Edge, ...]]:
        """For each node that has a path from the start: the branches on the shortest one."""
        routes: dict[str, tuple[Edge, ...]] = {node.id: () for node in self.nodes if node.is_start}
        waiting = deque(routes)
        while waiting:
            for edge in self.edges_from[waiting.popleft()]:
                branch = self.branch(edge.source, edge.branch)
                if edge.target not in routes and not (possible_only and branch and branch.never):
                    routes[edge.target] = routes[edge.source] + ((edge,) if branch else ())
                    waiting.append(edge.target)
        return routes
