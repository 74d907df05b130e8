"""What happens in a run, as outputs see it. Within one conversation, events keep their order."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simulator.core.records import Conversation, Spend, Turn
from simulator.core.trace_ids import TRACE_TAG


class ConversationStarted(Struct, tag=True, gc=False):
    conversation: int
    target: str
    persona: str
    attributes: str
    greeting: str | None


class TurnFinished(Struct, tag=True, gc=False):
    """One request has ended, with a reply, with a failure or by cancellation."""

    conversation: int
    target: str
    turn: Turn
    remote_id: str | None = None


class ConversationEnded(Struct, tag=True, gc=False):
    """`row.requests` is empty, since each came as a TurnFinished. A dropped conversation never started."""

    row: Conversation


class TargetInfo(Struct, frozen=True):
    """What may be said of a target outside this machine."""

    name: str
    type: str
    model: str | None = None
    streams: bool = True
    sends_trace_ids: bool = False


class SegmentStarted(Struct):
    """The run, a resume or a step of `capacity` begins. The counts are over all targets."""

    folder: Path
    planned: int | None
    done_earlier: int
    duration: float | None
    run: str = ""
    targets: tuple[TargetInfo, ...] = ()


class Stall(Struct, frozen=True):
    """What keeps the run from going on: a bot that is down, or long waits for the bot or for the model."""

    cause: Literal["down", "bot", "model"]
    seconds: float  # so far; of several waits, the longest
    target: str | None = None  # the one that is down
    patience: float = 0.0  # for how long in all the run waits for it


class LoadSampled(Struct):
    """The state of all workers together, a few times a second. `spent` is this segment's."""

    elapsed: float
    live: int
    in_flight: int
    spent: Spend
    stalls: list[Stall] = []


class Notice(Struct):
    """Something that the user should know, which does not stop the run."""

    text: str


class Scoring(Struct):
    """The conversations are over, and the judge's model has answered so many of its calls."""

    done: int
    total: int


WorkerEvent = ConversationStarted | TurnFinished | ConversationEnded
Event = WorkerEvent | SegmentStarted | LoadSampled | Notice | Scoring


class Subscription(NamedTuple):
    """What a listener wants. A worker makes only the events that some listener wants."""

    events: frozenset[type[Event]] = frozenset()
    # Whether a TurnFinished needs its messages, nodes, tags, files and checks. It always has its trace id.
    contents: bool = False

    @classmethod
    def to(cls, *events: type[Event], contents: bool = False) -> "Subscription":
        return cls(frozenset(events), contents)

    @classmethod
    def union(cls, *parts: "Subscription") -> "Subscription":
        return cls(frozenset().union(*(part.events for part in parts)), any(part.contents for part in parts))


def without_contents(turn: Turn) -> Turn:
    return replace(
        turn,
        user_message="",
        bot_message=None,
        reasoning=None,
        nodes=None,
        tags=(turn.tags and [tag for tag in turn.tags if tag.name == TRACE_TAG]) or None,
        files=None,
        checks=None,
    )
