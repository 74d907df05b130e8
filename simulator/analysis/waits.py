"""What a person waited for a reply, which is what verdicts go by.

The columns `ttft_ms` and `latency_ms` count from the moment that one request was written. A person also waits
while the connection is made, and while earlier attempts at the same message fail.
"""

import polars as pl

# The column that `with_waits` adds for each timing.
WAIT_COLUMNS = {"ttft_ms": "ttft_wait_ms", "latency_ms": "latency_wait_ms"}

_MESSAGE = ("conversation", "turn")
_CONNECTING = pl.col("connect_ms").fill_null(0)


def with_waits(turns: pl.DataFrame) -> pl.DataFrame:
    """One target's requests, with `ttft_wait_ms`, `latency_wait_ms` and their part `earlier_attempts_ms`.

    A message has one wait, on the row of its last attempt; a row that was resent has null. Where that attempt
    failed or was cancelled, the wait is a lower bound. Count such a wait only where it is long, or else quick
    failures would make a bot look fast.
    """
    is_resent = bool((turns["attempt"] > 1).any())
    before = pl.col("earlier_attempts_ms") + _CONNECTING
    # A request that ended with no text was waited for until its end.
    first_text = pl.coalesce("ttft_ms", pl.when(pl.col("error").is_not_null()).then("latency_ms"))
    return turns.with_columns(
        earlier_attempts_ms=_earlier_attempts() if is_resent else pl.lit(0.0)
    ).with_columns(ttft_wait_ms=before + first_text, latency_wait_ms=before + pl.col("latency_ms"))


def _earlier_attempts() -> pl.Expr:
    """From the start of a message's first attempt to the start of its last, on the last one's row."""
    began = pl.col("sent_at").dt.epoch("us") / 1000 - _CONNECTING
    attempt = pl.col("attempt")
    # `late_ms` is the simulator's own delay, such as its rate limit.
    own_delay = pl.col("late_ms").filter(attempt > attempt.min()).sum()
    elapsed = (began.max() - began.min() - own_delay).clip(0)
    return pl.when(attempt == attempt.max().over(_MESSAGE)).then(elapsed.over(_MESSAGE))
