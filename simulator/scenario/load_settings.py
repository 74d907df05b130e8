"""The keys under `load`. As in `model`, the docstrings go into the JSON Schema and the manual."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

from statistics import median
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from simulator.core.language import english
from simulator.scenario.forms import MAPPING, SCALAR, Section, WordsList, form_of
from simulator.scenario.values import Count, Duration, PositiveCount, PositiveDuration, PositiveRate, Rate

MAX_CONVERSATIONS = 100_000_000
MAX_CONCURRENCY = 1_000_000
# Seconds that people took to reply in public human-to-bot corpora.
HUMAN_THINK_MEDIAN, HUMAN_THINK_P90 = 30.0, 85.0


class ThinkRange(Section):
    min: Duration
    max: Duration

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(english("`min` is above `max`. Swap them"))
        return self


class ThinkPauses(Section):
    pauses: Annotated[list[Duration], Field(min_length=1)]
    """One is drawn for each turn. `think_time: logs` is stored in this form."""


def _form_of_think_time(value: Any) -> str:
    if isinstance(value, ThinkPauses) or (isinstance(value, dict) and "pauses" in value):
        return "<pauses>"
    return "<name>" if value in ("human", "logs") else form_of(value)


ThinkTime = Annotated[
    Annotated[Duration, SCALAR]
    | Annotated[ThinkRange, MAPPING]
    | Annotated[ThinkPauses, Tag("<pauses>")]
    | Annotated[Literal["human", "logs"], Tag("<name>")],
    Discriminator(
        _form_of_think_time,
        custom_error_type="form",
        custom_error_message=english("should be a duration, `{{min: 5s, max: 40s}}`, `human` or `logs`"),
    ),
]


class Stage(Section):
    """The load moves in a straight line from the stage before (or 0) to this one's level."""

    duration: Duration
    concurrency: Annotated[Count, Field(le=MAX_CONCURRENCY)] | None = None
    arrival_rate: Rate | None = None


class LoadSettings(Section):
    """How many conversations, how many at once, and how fast."""

    conversations: Annotated[PositiveCount, Field(le=MAX_CONVERSATIONS)] | None = None
    """For each target. Default: one per persona, unless a duration is set."""
    duration: PositiveDuration | None = None
    """No new conversation starts after this; live ones finish."""
    grace: Duration | None = None
    """This long after the duration, cancel what is still live."""
    concurrency: Annotated[PositiveCount, Field(le=MAX_CONCURRENCY)] | None = None
    """Live conversations over all targets; 10 by default. With `arrival_rate` it is a cap, if set."""
    ramp_up: Duration | None = None
    """Time to reach the full load."""
    rate_limit: PositiveRate | None = None
    """Requests to the bot, evenly paced."""
    think_time: ThinkTime = 1.0
    """From a reply to the next message. Or `{min: 5s, max: 40s}`, `human` (median 30 s, p90 85 s), `{pauses:
    [3s, 8s, 40s]}` (one is drawn), or `logs`."""
    arrival_rate: PositiveRate | None = None
    """Open loop: conversations arrive at random at this rate, however slow the bot is."""
    stages: Annotated[list[Stage], Field(min_length=1)] | None = None
    """A list of `duration` with `concurrency` or `arrival_rate`. Not with `duration`, `ramp_up` or
    `arrival_rate`."""
    warm_up: Duration = 0.0
    """Recorded, but left out of the figures."""
    abort_when: WordsList = []
    """Stop the run when this holds for recent requests, such as `error_rate > 50%`."""
    outage_wait: Duration = 300.0
    """How long a run that tests no load waits for a bot that is down. `0s` never waits."""
    order: Literal["together", "alternate"] = "together"
    """Several targets get each conversation `together`, or `alternate` in blocks. Targets on one host
    alternate by default."""
    block: PositiveCount = 50
    """With `alternate`: how many conversations a target gets before the next target."""

    @property
    def open_loop(self) -> bool:
        return self.arrival_rate is not None or any(s.arrival_rate is not None for s in self.stages or ())

    @property
    def is_a_test_of_load(self) -> bool:
        """There, waiting for a bot that is down would hide what the load did to it."""
        return bool(self.total_duration or self.open_loop or self.ramp_up or self.warm_up or self.abort_when)

    @property
    def typical_think_time(self) -> float:
        if isinstance(self.think_time, ThinkRange):
            return (self.think_time.min + self.think_time.max) / 2
        if isinstance(self.think_time, ThinkPauses):
            return median(self.think_time.pauses)
        return HUMAN_THINK_MEDIAN if isinstance(self.think_time, str) else self.think_time

    @property
    def total_duration(self) -> float | None:
        return sum(stage.duration for stage in self.stages) if self.stages else self.duration

    @property
    def peak_concurrency(self) -> int | None:
        """The most conversations that may be live; None for an open loop with no cap."""
        if self.open_loop:
            return self.concurrency
        if self.stages:
            return max(stage.concurrency or 0 for stage in self.stages)
        return self.concurrency or 10
