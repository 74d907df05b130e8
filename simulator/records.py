"""The facts that a run produces. Field names are the column names; see docs/data.md."""

from msgspec import Struct, field

NATURAL_ENDINGS = (
    "stop_phrase",
    "persona_done",
    "persona_gave_up",
    "script_end",
    "max_turns",
    "loop",
    "paused",
)
BOT_FAILURES = (
    "http_error",
    "rate_limited",
    "bot_error",
    "timeout",
    "connection_error",
    "invalid_response",
    "empty_reply",
    "conversation_lost",
)
FAULT_OF: dict[str, str | None] = {
    **dict.fromkeys(NATURAL_ENDINGS),
    **dict.fromkeys(BOT_FAILURES, "bot"),
    "persona_error": "persona",
    **dict.fromkeys(("dropped", "cancelled", "budget", "simulator_error"), "simulator"),
}
CAUSES = tuple(FAULT_OF)
# Endings that say something about the bot; shares are taken over these.
JUDGED_CAUSES = NATURAL_ENDINGS + BOT_FAILURES
# Endings that `resume` holds again.
UNSETTLED_CAUSES = frozenset({"cancelled", "budget", "simulator_error", "persona_error"})
# Verdicts of a comparison that say something differs.
MOVED = ("worse", "better", "changed")


class Node(Struct, gc=False):
    node_id: str | None
    title: str | None
    type: str | None
    status: str | None
    elapsed_ms: float | None


class Turn(Struct, gc=False, omit_defaults=True):
    """One request. `sent_at` is microseconds since the Unix epoch."""

    turn: int
    attempt: int
    measured: bool
    user_message: str
    sent_at: int
    in_flight: int
    stage: int | None = None
    bot_message: str | None = None
    reasoning: str | None = None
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


class Conversation(Struct, gc=False):
    """One line of the journal. `started_at` is microseconds since the Unix epoch."""

    conversation: int
    target: str
    persona: str
    attributes: str
    worker: int
    segment: int
    stage: int | None
    measured: bool
    started_at: int
    termination: str = "cancelled"
    fault: str | None = None
    detail: str | None = None
    greeting: str | None = None
    remote_id: str | None = None
    remote_user: str | None = None
    duration_ms: float | None = None
    turns: int = 0
    persona_tokens: int | None = None
    persona_cost_usd: float | None = None
    requests: list[Turn] = field(default_factory=list)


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


class Meter(Struct, frozen=True):
    """How far one worker has come: what must outlive a crash besides its conversations."""

    position: float = 0.0  # seconds into the load shape
    model: Spend = Spend()
    bot: Spend = Spend()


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


class Estimate(Struct, frozen=True):
    """A whole run, judged by one conversation. None is what that conversation did not report."""

    conversations: int
    requests: int
    bot_tokens: int | None
    persona_tokens: int | None
    usd: float | None
    cost_complete: bool
    seconds: float
