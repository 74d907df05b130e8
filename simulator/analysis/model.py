"""The typed form of summary.json. docs/data.md defines each figure.

To add a section, give `Summary` or `TargetFigures` a field, and fill it in `analysis/summary.py`. A new field
needs a default, so that the summary of an older run still loads.
"""

from collections.abc import Collection
from typing import Self

import msgspec
from msgspec import Struct, field

from simulator.analysis.answers.model import AnswerFigures
from simulator.analysis.compare.model import (
    ChangedFinding,
    ChangedReplies,
    ComparedMetric,
    ComparedNode,
    ComparedQuestions,
    DifferingEndings,
    MovedNode,
    MovedPersona,
    OfPair,
)
from simulator.analysis.coverage.model import Coverage
from simulator.analysis.figures.labelled import Labelled
from simulator.analysis.figures.reviewed import Reviewed
from simulator.analysis.findings.model import Finding, Queue
from simulator.analysis.realism.model import Realism
from simulator.analysis.retest.model import Retest
from simulator.analysis.verdict.model import Verdict
from simulator.core.language import about, english
from simulator.core.records import Spend
from simulator.errors import bad_input
from simulator.store.run import Run


class Distribution(Struct):
    n: int = 0
    p50: float | None = None
    p90: float | None = None
    p95: float | None = None
    p99: float | None = None
    mean: float | None = None
    min: float | None = None
    max: float | None = None


class BriefDistribution(Struct):
    n: int = 0
    p50: float | None = None
    p95: float | None = None
    mean: float | None = None


class RunWarning(Struct, frozen=True, omit_defaults=True):
    code: str
    message: str
    target: str | None = None  # where the run has several, and the warning is about one
    cause: str | None = None  # where a code has several

    def prefixed(self, target: str, among: Collection[str] = ()) -> "RunWarning":
        """Unchanged where `among`, the run's targets, are only this one."""
        named = RunWarning(self.code, about(target, self.message), target, self.cause)
        return self if len(among) == 1 else named


class ThresholdResult(Struct):
    rule: str
    target: str
    metric: str
    value: int | float | None
    passed: bool | None  # None where the run cannot decide it
    reason: str | None  # why it is undecided, or why it missed although `value` meets the rule
    too_few: bool = False  # it would pass, but for the number of samples


class ErrorGroup(Struct):
    cause: str
    http_status: int | None
    count: int
    detail: str | None
    advice: str | None


class MessageLength(Struct):
    n: int
    p50: float | None
    p90: float | None
    mean: float | None


class AttributeCoverage(Struct):
    n: int
    distinct: int
    shares: dict[str, float]


class Spread(Struct):
    conversations: int  # those that were read
    distinct: int
    commonest: dict[str, float]  # with the share of those conversations
    over_represented: list[str]


class Diversity(Struct):
    distinct_2: float | None
    compression: float | None
    unit: str
    message_length: MessageLength
    duplicate_rate: float | None
    attribute_coverage: dict[str, AttributeCoverage]
    asked: Spread | None = None
    courses: Spread | None = None


class JudgeCounts(Struct):
    n: int
    passed: int
    unjudged: int


class RequestFigures(Struct, kw_only=True):
    """Of a group of requests."""

    requests: int
    error_rate: float | None
    ttft_ms: BriefDistribution
    latency_ms: BriefDistribution
    queue_ms: BriefDistribution


class TurnFigures(RequestFigures):
    turn: int


class StageFigures(RequestFigures):
    stage: int
    requests_per_second: float | None
    peak_in_flight: int


class Mean(Struct):
    mean: float | None


class PersonaFigures(Struct):
    persona: str
    conversations: int
    turns: Mean
    termination: dict[str, float | None]
    # These are None for a persona that sent no request.
    requests: int | None
    error_rate: float | None
    ttft_ms: BriefDistribution | None
    latency_ms: BriefDistribution | None
    queue_ms: BriefDistribution | None
    judge: dict[str, float | None] = {}
    termination_counts: dict[str, int] = {}


class NodeFigures(Struct):
    node_id: str | None
    title: str | None
    type: str | None
    runs: int
    failed: int
    total_ms: float
    elapsed_ms: BriefDistribution


class HeadlineFigures(Struct, kw_only=True):
    """What a target's measured rows give without their texts."""

    conversations: int
    warm_up_conversations: int = 0
    requests: int
    failed_requests: int
    cancelled_requests: int = 0
    unsent_requests: int = 0
    error_rate: float | None
    conversation_error_rate: float | None
    dropped_rate: float | None
    node_error_rate: float | None = None
    no_answer_rate: float | None = None
    goodput: float | None = None
    ttft_ms: Distribution
    latency_ms: Distribution
    queue_ms: Distribution
    first_reasoning_ms: Distribution
    max_gap_ms: Distribution
    connect_ms: Distribution
    persona_ms: Distribution
    late_ms: Distribution
    reply_chars: Distribution
    turns: Distribution
    termination: dict[str, float | None]
    termination_counts: dict[str, int]
    seconds: float | None
    requests_per_second: float | None
    replies_per_second: float | None
    tokens_per_second: float | None
    peak_in_flight: int | None
    bot_tokens: int | None
    bot_cost: float | None
    bot_currency: str | None
    persona_tokens: int | None
    persona_cost_usd: float | None
    judge: dict[str, float | None] = {}
    judge_counts: dict[str, JudgeCounts] = {}
    answers: AnswerFigures | None = None

    def distribution(self, name: str) -> Distribution:
        found: Distribution = getattr(self, name)
        return found


class TargetFigures(HeadlineFigures, kw_only=True):
    diversity: Diversity
    personas: int
    by_persona: list[PersonaFigures]
    by_stage: list[StageFigures]
    by_turn: list[TurnFigures]
    nodes: list[NodeFigures]
    errors: list[ErrorGroup]
    upload_ms: Distribution = field(default_factory=Distribution)
    realism: Realism | None = None
    review: Reviewed | None = None


class CapacityStep(Struct, kw_only=True):
    stage: int
    concurrency: int
    passed: bool | None
    limited_by: str | None
    detail: str | None
    requests_per_second: float | None
    in_flight: float | None
    requests: int
    error_rate: float | None
    ttft_ms: Distribution
    latency_ms: Distribution
    thresholds: list[ThresholdResult]
    warnings: list[RunWarning]
    termination_counts: dict[str, int] = {}
    cancelled_requests: int = 0
    canned_rate: float | None = None
    too_few: bool = False  # nothing missed, but it had too few samples to hold
    brief: bool = False  # it only helped to aim the next
    seconds: float | None = None  # that were measured
    # The two sides of `passed`. `right` is true where the answers were no worse than at lower loads.
    fast: bool | None = None
    right: bool | None = None
    worse_in: str | None = None
    faults: dict[str, float] = {}
    compared: int | None = None  # replies that have their like at a lower load
    cached_rate: float | None = None
    goodput: float | None = None
    events_per_second: float | None = None


class CapacityResult(Struct, kw_only=True):
    capacity: int | None
    is_floor: bool
    limited_by: str | None
    detail: str | None
    think_time: float
    steps: list[CapacityStep]
    warnings: list[RunWarning] = []  # about the whole search
    queue: Queue | None = None  # None if no step made requests wait
    # Where the answers set the capacity: how far the bot stays fast, and whether it may go further.
    fast_up_to: int | None = None
    fast_is_floor: bool = False


class Comparison(Struct):
    headline: str
    comparisons: list[ComparedMetric]
    warnings: list[RunWarning]
    moved_personas: list[MovedPersona]
    moved_nodes: list[MovedNode]
    differing_endings: DifferingEndings
    nodes: list[ComparedNode] = []
    changed_replies: ChangedReplies = ChangedReplies()
    findings: list[ChangedFinding] = []
    broken: list[OfPair] = []  # nearly every conversation failed, in both versions
    questions: list[ComparedQuestions] = []
    unfinished: bool = False  # a run was stopped, so its later conversations are not compared

    @property
    def new_faults(self) -> list[ChangedFinding]:
        return [row for row in self.findings if row.regression]

    @property
    def regressed(self) -> bool:
        is_worse = any(row.verdict == "worse" for row in (*self.comparisons, *self.nodes))
        return is_worse or bool(self.new_faults or self.broken) or any(q.regressions for q in self.questions)

    @property
    def doubt(self) -> str | None:
        """Why a regression cannot be ruled out, though none may have been shown."""
        if self.unfinished:
            return english("A run did not finish, so a regression cannot be ruled out. Resume it first.")
        if all(row.difference is None for row in self.comparisons):
            return english("Nothing was measured for both versions, so a regression cannot be ruled out.")
        if any(2 * row.unchecked > row.asked for row in self.questions):
            return english(
                "Most answers are unchecked, so a regression cannot be ruled out. Grade them with "
                "`doppelsim findings --with-model`. Or choose what counts with --metric."
            )
        if any(row.leans_worse for row in self.questions):
            return english(
                "Several answers that were right are now wrong or unchecked, so a regression cannot be ruled "
                "out. Ask more often (`ask.times`), or grade them with `doppelsim findings --with-model`."
            )
        return None


class Summary(Struct, kw_only=True):
    run: str
    name: str | None
    verdict: Verdict
    status: str
    detail: str | None
    started_at: str | None
    planned: int | None
    targets: dict[str, TargetFigures]
    thresholds: list[ThresholdResult]
    warnings: list[RunWarning]
    spent: Spend
    # By cause: the endings that `resume --retry` replaced.
    retried: dict[str, int] = {}
    capacity: CapacityResult | None
    comparison: Comparison | None
    coverage: Coverage | None = None  # None where no target has a DSL
    findings: list[Finding] = []  # worst first
    retest: Retest | None = None
    labels: Labelled | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        """The run's stored summary. `Run.summary` is the same as a plain dict."""
        try:
            return msgspec.convert(run.summary, cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise bad_input(
                "{summary_file} is damaged ({error}). Write it again with `doppelsim report`.",
                summary_file=run.paths.summary_file,
                error=error,
            ) from None
