"""What all conversations of one worker share, and the update in which the worker reports it."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from simulator.core.events import Stall, Subscription, WorkerEvent
from simulator.core.masking.redaction import Redactor
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.core.records import Checkpoint, Conversation
from simulator.core.timing import clock
from simulator.core.timing.alarms import Alarms
from simulator.core.timing.pacing import Pacer
from simulator.engine.outage import Outage
from simulator.engine.stop import StopRules
from simulator.engine.timeline import LoopLag, Timeline
from simulator.plan.people import Plan
from simulator.plan.schedule import Shard
from simulator.protocols import Person, Persona, Target, Transcript
from simulator.scenario.model import Price
from simulator.store.folder import Status

# A wait for the bot or the model is worth telling after so many seconds.
LONG_WAIT = 10.0


class TargetContext(NamedTuple):
    """A target, with what each conversation with it needs to know."""

    target: Target
    rules: StopRules
    retries: int = 0
    # What a person sees before the first message.
    new_transcript: Callable[[Person], Transcript] = lambda person: Transcript()
    price: Price | None = None
    # None where the run does not wait for a bot that is down.
    outage: Outage | None = None


class Halt(NamedTuple):
    """Why a run stops before its plan is done."""

    status: Status
    detail: str | None = None


# For a step of `capacity` that has shown enough. The bot must be idle when the next one begins.
ENOUGH = Halt("finished")
GENTLE = ("budget", ENOUGH.status)


class WorkerUpdate(msgspec.Struct):
    """A worker's state, and its events since the update before."""

    worker: int
    checkpoint: Checkpoint
    live: int
    in_flight: int
    events: list[WorkerEvent]
    halt: Halt | None
    stalls: list[Stall] = []
    other_currency: str | None = None


@dataclass
class WorkerState:
    plan: Plan
    shard: Shard
    targets: dict[str, TargetContext]
    persona: Persona
    timeline: Timeline
    record: Callable[[Conversation], None]
    # Makes `remote_user` differ between runs.
    user_prefix: str = "sim"
    pacer: Pacer | None = None
    budget: Budget = field(default_factory=Budget)
    # None without a budget.
    admission: Admission | None = None
    priced: bool = False
    redactor: Redactor = field(default_factory=Redactor)
    subscription: Subscription = field(default_factory=Subscription)

    def __post_init__(self) -> None:
        self.lag = LoopLag()
        self.alarms = Alarms()
        self.live = 0
        # By conversation, since when it has waited for the bot or for its persona. The longest is first.
        self.in_flight: dict[object, float] = {}
        self.writing: dict[object, float] = {}
        # One in which a bot bills, and which a budget in dollars cannot count.
        self.other_currency: str | None = None
        self.in_flight_elsewhere = 0
        self.events: list[WorkerEvent] = []
        self.halted: Halt | None = None
        # Set on a halt, and whenever the last live conversation ends after one.
        self.changed = asyncio.Event()
        # Conversations in their think time. Cancelling them wastes no paid call.
        self.waiting: set[asyncio.Task[object] | None] = set()
        self.calls_may_finish = False
        # One for each ended conversation whose row still waits for its tags, or for a held stream.
        self.closing: set[asyncio.Future[Any]] = set()

    def halt(self, status: Status, detail: str | None = None) -> None:
        """The first reason is kept. Only a gentle one waits for the calls that are already paid for."""
        self.calls_may_finish = status in GENTLE and (self.calls_may_finish or not self.halted)
        self.halted = self.halted or Halt(status, detail)
        self.changed.set()

    def take_update(self) -> WorkerUpdate:
        budget, held = self.budget, self.admission.held_seconds if self.admission else 0.0
        checkpoint = Checkpoint(self.timeline.position, budget.model, budget.bot, budget.cut_off, held)
        events, self.events = self.events, []
        return WorkerUpdate(
            self.shard.worker,
            checkpoint,
            self.live,
            len(self.in_flight),
            events,
            self.halted,
            list(self._stalls()),
            self.other_currency,
        )

    def _stalls(self) -> Iterator[Stall]:
        now = clock.now()
        for name, target in self.targets.items():
            if self.live and (outage := target.outage) and outage.since is not None:
                yield Stall("down", now - outage.since, name, outage.patience)
        if (seconds := now - next(iter(self.in_flight.values()), now)) >= LONG_WAIT:
            yield Stall("bot", seconds)
        if (seconds := now - next(iter(self.writing.values()), now)) >= LONG_WAIT:
            yield Stall("model", seconds)
