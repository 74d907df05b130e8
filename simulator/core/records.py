"""The facts that a run produces. docs/data.md explains each.

The fields of a record are the columns of its table, in order. A field that holds a list of records is not a
column: those records are rows of another table.
"""

from typing import Annotated

from msgspec import Struct, field

# Verdicts of a comparison that say something differs.
CHANGE_VERDICTS = ("worse", "better", "changed")


# Microseconds since the Unix epoch. In a table it is a UTC datetime.
Timestamp = Annotated[int, "timestamp"]


class Node(Struct, gc=False):
    """One run of a node of a Dify workflow."""

    node_id: str | None
    title: str | None
    type: str | None
    status: str | None
    elapsed_ms: float | None


class Tag(Struct, gc=False, kw_only=True, omit_defaults=True):
    """A named fact about a conversation, a request or a node run. `value` is text or JSON."""

    node_id: str | None = None
    name: str
    value: str


# On a message to which a refusal is a right reply.
MAY_REFUSE = Tag(name="may_refuse", value="true")


class File(Struct, gc=False, kw_only=True, omit_defaults=True):
    """A file that was sent with a message, or received in a reply."""

    direction: str
    name: str | None = None
    type: str | None = None
    bytes: int | None = None
    url: str | None = None
    upload_ms: float | None = None


class Check(Struct, gc=False, kw_only=True):
    """The result of one expectation of a script step."""

    check: str
    passed: bool | None
    detail: str | None = None


class Turn(Struct, gc=False, kw_only=True, omit_defaults=True):
    """One request to the bot, with its reply."""

    turn: int
    attempt: int
    stage: int | None = None
    measured: bool
    user_message: str
    bot_message: str | None = None
    reasoning: str | None = None
    sent_at: Timestamp
    queue_ms: float | None = None
    first_reasoning_ms: float | None = None
    ttft_ms: float | None = None
    latency_ms: float | None = None
    max_gap_ms: float | None = None
    chunks: int | None = None
    persona_ms: float | None = None
    late_ms: float | None = None
    throttled_ms: float | None = None
    connect_ms: float | None = None
    lag_ms: float | None = None
    in_flight: int
    http_status: int | None = None
    error: str | None = None
    detail: str | None = None
    bot_prompt_tokens: int | None = None
    bot_completion_tokens: int | None = None
    bot_tokens: int | None = None
    bot_cost: float | None = None
    bot_currency: str | None = None
    message_id: str | None = None
    nodes: list[Node] | None = None
    tags: list[Tag] | None = None
    files: list[File] | None = None
    checks: list[Check] | None = None


class Conversation(Struct, gc=False, kw_only=True):
    """One conversation with one target. The journal stores it as one line."""

    conversation: int
    target: str
    persona: str
    attributes: str
    greeting: str | None = None
    remote_id: str | None = None
    remote_user: str | None = None
    worker: int
    segment: int
    stage: int | None
    measured: bool
    started_at: Timestamp
    duration_ms: float | None = None
    turns: int = 0
    termination: str = "cancelled"
    fault: str | None = None
    detail: str | None = None
    persona_tokens: int | None = None
    persona_cost_usd: float | None = None
    requests: list[Turn] = field(default_factory=list)
    tags: list[Tag] | None = None


class Judgment(Struct, gc=False):
    """The judge's verdict on one criterion for one conversation."""

    criterion: str
    passed: bool | None
    reason: str
    model: str | None


class Question(Struct, gc=False):
    """A question of the run. `question` is its id."""

    question: str
    ask: str
    answer: str | None
    source: str | None
    topic: str | None


class Answer(Struct, gc=False):
    """How the bot did when it was asked a question once."""

    question: str
    form: str
    result: str
    by: str | None
    cause: str | None
    reason: str


class Label(Struct, gc=False):
    """A person's review of one conversation."""

    passed: bool | None
    note: str | None
    labelled_at: Timestamp


class Spend(Struct, frozen=True, gc=False):
    """What calls have cost. Where a model reported no usage, `tokens` and `usd` hold an estimate."""

    tokens: int = 0
    usd: float = 0.0
    calls: int = 0
    unreported_calls: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.tokens + other.tokens,
            self.usd + other.usd,
            self.calls + other.calls,
            self.unreported_calls + other.unreported_calls,
        )


class Checkpoint(Struct, frozen=True):
    """A worker's position and spending. It is saved often, so that a resume after a crash can use it."""

    position: float = 0.0  # seconds into the load shape
    model: Spend = Spend()
    bot: Spend = Spend()
    cut_off: int = 0  # see Budget
    held_seconds: float = 0.0  # see Admission


class Progress(Struct, frozen=True):
    """A run as it stands, for the live display."""

    elapsed: float
    duration: float | None
    done: int
    planned: int | None
    live: int
    requests_per_second: float
    recent_p95_ms: float | None
    errors: int


class RunEstimate(Struct, frozen=True):
    """What a whole run would take, scaled up from one conversation. None means not reported."""

    conversations: int
    requests: int
    bot_tokens: int | None
    persona_tokens: int | None
    usd: float | None
    cost_complete: bool
    seconds: float
    judge_tokens: int | None = None  # for what a model does when the run ends
