"""What a person waited for a reply, which is what verdicts go by.

The columns `ttft_ms` and `latency_ms` count from the moment that one request was written. A person also waits
while the connection is made, and while earlier attempts at the same message fail.
"""

from collections.abc import Hashable

import polars as pl

from simulator.analysis.figures.stretches import TIMED
from simulator.analysis.figures.target import SENT_US, WAS_SENT
from simulator.core.records import Turn

# The column that `with_waits` adds for each timing.
WAIT_COLUMNS = {"ttft_ms": "ttft_wait_ms", "latency_ms": "latency_wait_ms"}

_MESSAGE = ("conversation", "turn")
_CONNECTING = pl.col("connect_ms").fill_null(0)


def with_waits(turns: pl.DataFrame) -> pl.LazyFrame:
    """One target's requests, with `ttft_wait_ms`, `latency_wait_ms` and their part `earlier_attempts_ms`.

    A message has one wait, on the row of its last attempt; a row that was resent has null. Where that attempt
    failed or was cancelled, the wait is a lower bound. Count such a wait only where it is long, or else quick
    failures would make a bot look fast.
    """
    is_resent = turns.select(pl.max("attempt") > 1).item()
    before = pl.col("earlier_attempts_ms") + _CONNECTING
    # A request that ended with no text was waited for until its end.
    first_text = pl.coalesce("ttft_ms", pl.when(pl.col("error").is_not_null()).then("latency_ms"))
    rows = turns.lazy().with_columns(earlier_attempts_ms=_earlier_attempts() if is_resent else pl.lit(0.0))
    return rows.with_columns(ttft_wait_ms=before + first_text, latency_wait_ms=before + pl.col("latency_ms"))


def _earlier_attempts() -> pl.Expr:
    """From the start of a message's first attempt to the start of its last, on the last one's row."""
    began = SENT_US / 1000 - _CONNECTING
    attempt = pl.col("attempt")
    # `late_ms` is the simulator's own delay, such as its rate limit.
    own_delay = pl.col("late_ms").filter(attempt > attempt.min()).sum()
    elapsed = (began.max() - began.min() - own_delay).clip(0)
    return pl.when(attempt == attempt.max().over(_MESSAGE)).then(elapsed.over(_MESSAGE))


def counted_waits(turns: pl.DataFrame, timing: str) -> pl.LazyFrame:
    """For any timing: `wait`, which is never null, its parts `connecting` and `earlier`, and `error`.

    For a request that failed or was cancelled, `wait` is a lower bound. `complete` is false where the
    request ended before the timing did.
    """
    failed, latency = pl.col("error").is_not_null(), pl.col("latency_ms")
    rows, connecting, earlier = turns.lazy(), pl.lit(0.0), pl.lit(0.0)
    complete = ~failed | pl.col(timing).is_not_null()
    if timing in WAIT_COLUMNS:
        rows, wait = with_waits(turns), pl.col(WAIT_COLUMNS[timing])
        connecting, earlier = _CONNECTING, pl.col("earlier_attempts_ms")
        complete = complete if timing == "ttft_ms" else ~failed
    elif timing == "connect_ms":
        wait = pl.coalesce(timing, pl.when(~WAS_SENT).then(latency))
    elif timing == "max_gap_ms":
        # The last piece came no later than if every pause had been the longest one.
        last_piece = pl.col("ttft_ms") + (pl.col("chunks") - 1) * pl.col(timing).fill_null(0)
        wait, complete = pl.max_horizontal(timing, pl.when(failed).then(latency - last_piece)), ~failed
    elif timing in ("queue_ms", "first_reasoning_ms"):
        # A bot whose replies never have this timing is not waited for.
        applies = pl.col(timing).is_not_null().any() | failed.all()
        wait = pl.coalesce(timing, pl.when(failed & applies & pl.col("ttft_ms").is_null()).then(latency))
    else:
        wait = pl.when(~failed).then(timing)
    kept = ("error", *TIMED)
    waits = rows.select(*kept, wait=wait, connecting=connecting, earlier=earlier, complete=complete)
    return waits.drop_nulls("wait")


class LiveWaits:
    """The waits of `with_waits` for a run in progress, whose requests come one at a time."""

    def __init__(self) -> None:
        # By conversation: when its failed message was first tried, less the simulator's delays since.
        self._first_tried: dict[Hashable, float] = {}

    def add(self, conversation: Hashable, turn: Turn) -> dict[str, float | None]:
        """The wait so far for this request's message, by timing."""
        connecting = turn.connect_ms or 0
        began = turn.sent_at / 1000 - connecting
        tried = self._first_tried.pop(conversation, None)
        first = began if tried is None else min(tried + (turn.late_ms or 0), began)
        if turn.error:
            self._first_tried[conversation] = first
        first_text = turn.latency_ms if turn.error and turn.ttft_ms is None else turn.ttft_ms
        own = {"ttft_ms": first_text, "latency_ms": turn.latency_ms}
        return {name: None if ms is None else began - first + connecting + ms for name, ms in own.items()}

    def forget(self, conversation: Hashable) -> None:
        self._first_tried.pop(conversation, None)
