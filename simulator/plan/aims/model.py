"""The result of aiming at an app's branches."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from simulator.scenario.graph import Branch, GraphNode

Value = str | int | float | bool
# Why inputs and words do not decide a branch.
Obstacle = Literal[
    "impossible", "failure", "timeout", "file", "output", "state", "secret", "other", "no_values"
]


class Step(NamedTuple):
    node: GraphNode
    branch: Branch

    @property
    def key(self) -> tuple[str, str]:
        return self.node.id, self.branch.id


@dataclass
class Aim:
    """One way through the app, and what a person must bring to take it."""

    route: tuple[Step, ...]
    inputs: dict[str, Value] = field(default_factory=dict)  # those that the route depends on
    message: str | None = None  # if the route depends on it
    topics: list[str] = field(default_factory=list)  # the classes on the route, in full
    fixes_words: bool = False  # a condition reads the message, so other words on the topic would not do
    turns: int = 1
    undecided: list[Step] = field(default_factory=list)  # steps that may go another way


class Missed(NamedTuple):
    """A branch that inputs and words cannot be sure to reach."""

    step: Step
    obstacle: Obstacle
    at: Step  # where the obstacle is: this branch, or one on the way


@dataclass
class Aims:
    aims: list[Aim] = field(default_factory=list)
    missed: list[Missed] = field(default_factory=list)
    wanted_branches: int = 0
    only_unreached: bool = False
