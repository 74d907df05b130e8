"""What all conversations of one worker share, and the pulse through which it reports."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from simulator.budget import Budget
from simulator.engine.stop import StopRules
from simulator.engine.timeline import LoopLag, Timeline
from simulator.pacing import Pacer
from simulator.plan.people import Plan
from simulator.plan.schedule import Slice
from simulator.protocols import Persona, Target
from simulator.records import Conversation, Meter, Turn
from simulator.redaction import Redactor
from simulator.store.folder import Status


class Bot(NamedTuple):
    target: Target
    rules: StopRules
    retries: int = 0
    greeting: str | None = None


class Halt(NamedTuple):
    status: Status
    detail: str | None = None


class Pulse(msgspec.Struct):
    """A worker's state, and what has happened since its last pulse."""

    worker: int
    meter: Meter
    live: int
    in_flight: int
    requests: list[tuple[str, bool, float | None, float | None]]  # target, failed, ttft_ms, latency_ms
    endings: list[tuple[str, str]]  # target, termination
    halt: Halt | None


@dataclass
class Floor:
    plan: Plan
    part: Slice
    bots: dict[str, Bot]
    persona: Persona
    timeline: Timeline
    record: Callable[[Conversation], None]
    # Makes `remote_user` differ between runs.
    user_prefix: str = "sim"
    pacer: Pacer | None = None
    budget: Budget = field(default_factory=Budget)
    priced: bool = False
    redactor: Redactor = field(default_factory=Redactor)
    on_turn: Callable[[Conversation, Turn], None] | None = None

    def __post_init__(self) -> None:
        self.lag = LoopLag()
        self.live = 0
        self.in_flight = 0
        self.in_flight_elsewhere = 0
        self.requests: list[tuple[str, bool, float | None, float | None]] = []
        self.endings: list[tuple[str, str]] = []
        self.halted: Halt | None = None
        # Set on a halt, and whenever the last live conversation ends after one.
        self.changed = asyncio.Event()
        # Conversations between calls, which can be ended without wasting one.
        self.resting: set[asyncio.Task[object] | None] = set()
        self.calls_may_finish = False

    def halt(self, status: Status, detail: str | None = None) -> None:
        """The first reason stands. Only a spent budget waits for the calls that are already paid for."""
        self.calls_may_finish = status == "budget" and (self.calls_may_finish or not self.halted)
        self.halted = self.halted or Halt(status, detail)
        self.changed.set()

    def pulse(self) -> Pulse:
        meter = Meter(self.timeline.position, self.budget.model, self.budget.bot)
        pulse = Pulse(
            self.part.worker, meter, self.live, self.in_flight, self.requests, self.endings, self.halted
        )
        self.requests, self.endings = [], []
        return pulse
