"""The typed form of `findings` in summary.json. docs/data.md explains it."""

from typing import Literal

from msgspec import Struct


class Shared(Struct):
    """A value that sets the affected conversations apart."""

    attribute: str  # also `persona` or `behaviour`
    value: str  # for a range of numbers, such as `>= 65`
    conversations: int = 0  # of the affected ones, how many have it
    others_share: float = 0.0  # of the other conversations, the share that has it
    is_range: bool = False
    input: str | None = None  # the input of the bot that is made from the attribute
    turns_before: int = 0  # 1 for a behaviour in the message before the one that failed


class Example(Struct):
    conversation: int
    turn: int
    quote: str  # a part of one message, unchanged
    speaker: Literal["bot", "user"] = "bot"
    # Where a check has given a reason: the message that the reply answers, and that reason.
    question: str | None = None
    reason: str | None = None


class Finding(Struct, kw_only=True):
    id: str  # the same for the same fault in another run or target
    kind: str
    source: Literal["rule", "model"] = "rule"
    target: str
    title: str
    advice: str
    conversations: int
    share: float
    node_id: str | None = None
    shared: list[Shared] = []
    examples: list[Example] = []


class Queue(Struct):
    """Where the bot's throughput stops rising, and waiting begins."""

    in_flight: int  # the requests that it serves at once
    requests_per_second: float
    wait_ms: float  # the median, of those that waited
    setting: str | None  # of Dify, if its stock value is this limit
    advice: str
