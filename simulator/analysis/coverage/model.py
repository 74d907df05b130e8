"""The typed form of `coverage` in summary.json. docs/data.md explains it."""

from typing import Literal

from msgspec import Struct

from simulator.scenario.graph import Never

NotMeasured = Literal["no_dsl", "no_graph", "no_node_events", "mismatch"]


class BranchName(Struct):
    node_id: str
    branch: str  # the DSL's `sourceHandle`
    label: str
    title: str  # of the node


class UnreachedBranch(BranchName):
    route: list[BranchName]  # the last branches that lead to its node
    possible: bool
    earlier: int = 0  # how many more lie before those


class TakenBranch(Struct):
    node_id: str
    branch: str
    requests: int


class UnreachedNode(Struct):
    node_id: str
    title: str
    type: str
    route: list[BranchName]
    possible: bool
    earlier: int = 0


class Impossible(Struct):
    """A condition that can never hold, or a node with no path from the start."""

    kind: Never | Literal["no_path"]
    node_id: str
    title: str
    branch: str | None = None
    label: str | None = None
    options: list[str] = []  # of the select input, for `not_an_option`


class TargetCoverage(Struct, kw_only=True):
    nodes: float | None = None
    branches: float | None = None  # a lower bound if there are `unknown_branches`
    unreached_nodes: list[UnreachedNode] = []
    unreached_branches: list[UnreachedBranch] = []
    unknown_branches: list[BranchName] = []
    taken_branches: list[TakenBranch] = []
    node_count: int = 0
    branch_count: int = 0
    impossible: list[Impossible] = []
    not_measured: NotMeasured | None = None
    # How the DSL differs from the app that ran. Other titles alone leave the shares standing.
    differences: list[str] = []


class Coverage(Struct):
    targets: dict[str, TargetCoverage]
