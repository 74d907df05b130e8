"""The columns of each table. They are the same for every run, so that runs can be scanned together."""

from typing import Any

import polars as pl

# What names a conversation within a run.
KEY = ("conversation", "target")

_TIME: Any = pl.Datetime("us", "UTC")
_LEADING: dict[str, Any] = {"run": pl.String, "conversation": pl.Int64, "target": pl.String}

CONVERSATIONS = pl.Schema(
    {
        **_LEADING,
        **dict.fromkeys(("persona", "attributes", "greeting", "remote_id", "remote_user"), pl.String),
        **dict.fromkeys(("worker", "segment", "stage"), pl.Int64),
        "measured": pl.Boolean,
        "started_at": _TIME,
        "duration_ms": pl.Float64,
        "turns": pl.Int64,
        **dict.fromkeys(("termination", "fault", "detail"), pl.String),
        "persona_tokens": pl.Int64,
        "persona_cost_usd": pl.Float64,
    }
)
TURNS = pl.Schema(
    {
        **_LEADING,
        **dict.fromkeys(("turn", "attempt", "stage"), pl.Int64),
        "measured": pl.Boolean,
        **dict.fromkeys(("user_message", "bot_message", "reasoning"), pl.String),
        "sent_at": _TIME,
        **dict.fromkeys(
            ("queue_ms", "first_reasoning_ms", "ttft_ms", "latency_ms", "max_gap_ms"), pl.Float64
        ),
        "chunks": pl.Int64,
        **dict.fromkeys(("persona_ms", "late_ms", "throttled_ms", "connect_ms", "lag_ms"), pl.Float64),
        **dict.fromkeys(("in_flight", "http_status"), pl.Int64),
        **dict.fromkeys(("error", "detail"), pl.String),
        **dict.fromkeys(("bot_prompt_tokens", "bot_completion_tokens", "bot_tokens"), pl.Int64),
        "bot_cost": pl.Float64,
        **dict.fromkeys(("bot_currency", "message_id"), pl.String),
    }
)
NODES = pl.Schema(
    {
        **_LEADING,
        **dict.fromkeys(("turn", "attempt"), pl.Int64),
        **dict.fromkeys(("node_id", "title", "type", "status"), pl.String),
        "elapsed_ms": pl.Float64,
    }
)
JUDGMENTS = pl.Schema(
    {**_LEADING, "criterion": pl.String, "passed": pl.Boolean, "reason": pl.String, "model": pl.String}
)
SCHEMAS = {"conversations": CONVERSATIONS, "turns": TURNS, "nodes": NODES, "judgments": JUDGMENTS}
