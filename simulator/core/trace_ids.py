"""The ids that let a bot's trace of a request join the span that `--otel` makes for it."""

import secrets

TRACE_TAG = "trace_id"


def new_trace_id() -> str:
    """32 hex digits are a valid id for Dify, Langfuse and OpenTelemetry alike."""
    return secrets.token_hex(16)


def span_id_in(trace_id: str) -> str:
    """The id of a trace's first span. It is part of the trace's id, so that only one id is stored."""
    return trace_id[:16]


def trace_headers(trace_id: str) -> dict[str, str]:
    """Dify gives X-Trace-Id to an app's tracing service. Its own OpenTelemetry reads only traceparent."""
    return {"X-Trace-Id": trace_id, "traceparent": f"00-{trace_id}-{span_id_in(trace_id)}-01"}
