"""The rows of a comparison, as `compare --json` prints them. docs/data.md explains each key."""

from typing import Literal

from msgspec import Struct

from simulator.analysis.findings.model import Finding
from simulator.core.metrics import Kind

Verdict = Literal["better", "worse", "changed", "same", "inconclusive"]
PartingKind = Literal["branch", "node", "status", "query", "passages", "tools", "words"]


class OfPair(Struct):
    """The names of the two versions that a row is about."""

    baseline: str
    candidate: str


class Change(OfPair):
    metric: str
    kind: Kind
    baseline_value: float | None
    candidate_value: float | None
    difference: float | None


class ComparedMetric(Change):
    currency: str | None
    low: float | None
    high: float | None
    margin: float | None
    verdict: Verdict
    conversations: int
    needed_conversations: int | None
    note: str | None  # why there is no verdict
    waited: bool = False  # the values include connecting, resending and timeouts
    common_turns: bool = False  # the values cover only the turns that both versions reached
    drift: float = 0.0  # the part of a timing by which the interval was widened
    by_question: bool = False  # each question counts once, and `conversations` is their number


class ComparedNode(ComparedMetric):
    node_id: str | None = None
    title: str | None = None
    type: str | None = None


class ChangedFinding(OfPair):
    change: Literal["appeared", "grew", "went"]
    finding: Finding  # the candidate's, unless it went
    regression: bool = False  # never for one that went, or where `--metric` chose what counts


class MovedPersona(Change):
    persona: str
    conversations: int


class MovedNode(Change):
    node_id: str | None
    title: str | None
    type: str | None


class DifferingEnding(OfPair):
    conversation: int
    persona: str
    baseline_ending: str
    candidate_ending: str
    candidate_conversation: int | None = None  # a replay has its own numbers


class DifferingEndings(Struct):
    total: int
    pairs: list[DifferingEnding]


class Parting(Struct):
    """The first node at which the versions differ, with what each did there."""

    node_id: str | None
    title: str | None
    type: str | None
    how: PartingKind  # `words`: no node is seen to differ, and this one wrote the reply
    baseline: str | None
    candidate: str | None


class ChangedQuestion(Struct, kw_only=True):
    change: Literal["broke", "fixed"]
    question: str
    ask: str
    answer: str
    baseline_right: int
    baseline_asked: int
    candidate_right: int
    candidate_asked: int
    regression: bool  # its own repeats, or the unchanged replies to the others, rule out chance
    # The rest is of one asking in each version.
    form: str
    conversation: int
    candidate_conversation: int
    message: str | None
    baseline_reply: str | None
    candidate_reply: str | None
    cause: str | None  # of the one that failed, as is the reason
    reason: str | None
    parting: Parting | None
    turn: int | None = None
    candidate_turn: int | None = None


class ComparedQuestions(OfPair):
    """Counts of questions."""

    asked: int  # of both versions, with the same expected answer
    compared: int  # graded in both
    unchecked: int  # they may have broken: the reply changed, and nothing graded it
    broke: int
    fixed: int
    regressions: int
    changes: list[ChangedQuestion]
    leans_worse: bool = False  # far more questions stopped being right than began to, if perhaps by chance


class ChangedReply(OfPair):
    conversation: int
    candidate_conversation: int
    persona: str
    turn: int
    message: str
    baseline_reply: str
    candidate_reply: str
    count: int  # how often this message got a changed reply
    parting: Parting | None = None


class ChangedReplies(Struct, frozen=True):
    compared: int = 0
    total: int = 0
    pairs: list[ChangedReply] = []
