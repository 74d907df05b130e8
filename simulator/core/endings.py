"""Why a conversation ends, and whose fault that is."""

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
# Endings that say something about the bot; the share of an ending is its part of these.
BOT_OUTCOMES = NATURAL_ENDINGS + BOT_FAILURES
# With these, a gateway says that the bot behind it is not there.
GATEWAY_STATUSES = (502, 503, 504)
# `resume` runs a conversation again if it ended in one of these.
RESUMED_CAUSES = frozenset({"cancelled", "budget", "simulator_error", "persona_error"})
