"""retest.json, which a retest keeps of the old run, and the typed form of `retest` in summary.json."""

import math
from typing import Literal

from msgspec import Struct

from simulator.analysis.findings.model import Finding

Result = Literal["fixed", "still_failing", "not_reached"]
LONGEST_REPLY = 2000
# A fault counts as gone once the chance that so many would all miss it is below this.
LUCK = 0.05


class Exchange(Struct, omit_defaults=True):
    """The last attempt of a turn."""

    turn: int
    message: str
    reply: str | None = None
    error: str | None = None
    detail: str | None = None
    nodes: list[str] = []  # ids, in the order in which they finished


class Case(Struct, kw_only=True):
    """One old conversation behind a finding."""

    conversation: int
    person: int = 0  # the place of its script among the new personas
    exchanges: list[Exchange]  # the turns that show the fault
    mark: str | None = None  # the part of a reply that shows it
    unchecked: bool = False  # for `unmet`: the bot ended the conversation before the reply


class Subject(Struct, kw_only=True):
    """A finding, with what it takes to see it again."""

    finding: Finding
    cases: list[Case]
    rate: float  # of the old conversations that could meet the fault, the share that did
    typical_ms: float | None = None  # for `slow_node`
    check: str | None = None  # for `unmet`
    more_checks: list[str] = []  # others that the same question missed
    limit_ms: float | None = None  # for `slow_node` and `queueing`: a time above this is the fault
    timing: str = "queue_ms"  # for `queueing`: the column that shows the wait
    in_flight: int = 0  # for a fault that load can cause: the load at which it showed
    refusals: list[str] = []  # for `gave_up`: the commonest replies that it followed, in any conversation

    @property
    def needed(self) -> int:
        """Were the fault random, this many conversations would all miss it one time in twenty."""
        return math.ceil(math.log(LUCK) / math.log1p(-self.rate)) if 0 < self.rate < 1 else 1


class Baseline(Struct, kw_only=True):
    run: str  # the old folder
    people: int
    repeated: list[int] = []  # the last of the people are copies of those at these places
    subjects: list[Subject]
    known: dict[str, list[str]]  # by target: the ids of the faults that the old run had
    node_ms: dict[str, dict[str, float]]  # by target and node: the mean time in the old run


class Pair(Struct):
    """One message, with its old and its new reply. A failed request shows its error."""

    old_conversation: int
    conversation: int | None
    turn: int
    message: str
    old: str
    new: str | None
    old_failed: bool = False
    new_failed: bool = False


class Retested(Struct, kw_only=True):
    id: str
    result: Result
    kind: str
    target: str
    title: str
    reason: str
    conversations: dict[Result, int]
    replies: list[Pair]


class Retest(Struct, kw_only=True):
    run: str
    findings: list[Retested]
    new: list[Finding]
