"""What one message makes a practice chatflow do."""

from dataclasses import dataclass, field

from simulator.practice.dsl import Json


@dataclass
class Step:
    """One run of a node."""

    node_id: str
    type: str
    title: str
    seconds: float
    outputs: Json = field(default_factory=dict)
    branch: str | None = None
    status: str = "succeeded"
    error: str | None = None
    inputs: Json | None = None


@dataclass
class FlowRun:
    steps: list[Step] = field(default_factory=list)  # none if the server fails before the flow starts
    answer: str = ""
    bugs: set[str] = field(default_factory=set)  # those that showed in this run

    @property
    def error(self) -> str | None:
        return next((step.error for step in self.steps if step.status == "failed"), None)
