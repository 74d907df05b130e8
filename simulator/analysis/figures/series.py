"""What the charts draw. Each series has a bounded number of points, whatever the size of the run."""

import math
from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from simulator.analysis.figures.target import FAILED, HAS_BOT_OUTCOME, SUCCEEDED, WAS_SENT, Figures
from simulator.core.metrics import FAULTS
from simulator.store.schema import KEY

MOST_SLICES = 120
_FEWEST_SLICES = 10
_SLICES_IN_SEGMENT = 5
_REQUESTS_IN_SLICE = 25
MOST_BINS = 40
_FEWEST_BINS = 8
# Past this ratio of the longest timing to the mean, equal bins would crowd most replies into a few.
_LONG_TAIL = 8
_SHORTEST_LOG_MS = 0.1


def timeline(conversations: pl.LazyFrame, turns: pl.LazyFrame, targets: Sequence[str]) -> Figures | None:
    """Load, timings, errors and faults in equal slices of the run, with the pauses between segments cut out.

    `turns` come from `with_faults`.
    A request counts in the slice that it was sent in. The warm-up is included, and marked `unmeasured`.
    """
    turns = _with_segment(turns, conversations)
    segments = _segments(conversations, turns)
    if not segments["requests"].sum():
        return None
    count = int(segments["requests"].sum()) // (_REQUESTS_IN_SLICE * len(targets))
    count = min(max(count, _FEWEST_SLICES, _SLICES_IN_SEGMENT * len(segments)), MOST_SLICES)
    width = float(segments["length"].sum()) / count
    origin = pl.col("segment").replace_strict(segments["segment"], segments["origin"])
    lines = {}
    for target in targets:
        ours, requests = (
            rows.filter(pl.col("target") == target).with_columns(origin=origin)
            for rows in (conversations, turns)
        )
        lines[target] = {
            **_by_slice(requests, width, count),
            "live": _mean_overlap(ours, "started_at", "duration_ms", width, count),
            "in_flight": _mean_overlap(requests, "sent_at", "latency_ms", width, count),
        }
    balances = zip(*(line.pop("measured_balance") for line in lines.values()), strict=True)
    return {
        "slice_seconds": width / 1e6,
        "seconds": [(index + 0.5) * width / 1e6 for index in range(count)],
        "unmeasured": [sum(balance) < 0 for balance in balances],
        "restarts": (segments["offset"][1:] / 1e6).to_list(),
        "targets": [lines[target] for target in targets],
    }


def histogram(turns: pl.LazyFrame, timing: str, targets: Sequence[str]) -> Figures | None:
    """Measured, successful requests in bins that the targets share; `counts` has a list for each target."""
    value = pl.col(timing)
    timed = turns.filter("measured", SUCCEEDED, value.is_not_null())
    spread = timed.select(n=pl.len(), low=value.min(), high=value.max(), mean=value.mean())
    n, low, high, mean = spread.collect().row(0)
    if not n:
        return None
    count = min(max(round(math.sqrt(n / len(targets))), _FEWEST_BINS), MOST_BINS)
    logarithmic = high > _LONG_TAIL * max(mean, _SHORTEST_LOG_MS)
    if logarithmic:
        value = value.clip(_SHORTEST_LOG_MS).log10()
        low, high = math.log10(max(low, _SHORTEST_LOG_MS)), math.log10(high)
    width = (high - low or 1.0) / count
    found = timed.group_by("target", bin=_index(value - low, width, count)).len().collect()
    counts = {(target, index): size for target, index, size in found.iter_rows()}
    edges = [low + index * width for index in range(count + 1)]
    return {
        "logarithmic": logarithmic,
        "edges": [10**edge for edge in edges] if logarithmic else edges,
        "counts": [[counts.get((target, index), 0) for index in range(count)] for target in targets],
    }


def turn_counts(conversations: pl.LazyFrame, targets: Sequence[str]) -> Figures | None:
    """Conversations by their number of replies, over those that `turns.mean` covers. A bar spans `step`."""
    found = (
        conversations.filter("measured", HAS_BOT_OUTCOME).group_by("target", "turns").len().collect().rows()
    )
    if not found:
        return None
    low, high = min(row[1] for row in found), max(row[1] for row in found)
    step = math.ceil((high - low + 1) / MOST_BINS)
    starts = list(range(low, high + 1, step))
    counts = {target: [0] * len(starts) for target in targets}
    for target, replies, size in found:
        counts[target][(replies - low) // step] += size
    return {"turns": starts, "step": step, "counts": list(counts.values())}


def _with_segment(turns: pl.LazyFrame, conversations: pl.LazyFrame) -> pl.LazyFrame:
    # Most runs have one segment, and the join would double the cost of the timeline.
    if not conversations.select(pl.col("segment").max()).collect().item():
        return turns.with_columns(segment=pl.lit(0, pl.Int64))
    return turns.join(conversations.select(*KEY, "segment"), on=KEY)


def _segments(conversations: pl.LazyFrame, turns: pl.LazyFrame) -> pl.DataFrame:
    """In microseconds: each segment's `length`, its `offset` on the axis, and the `origin` to subtract."""
    spans = pl.concat(
        [
            _span(conversations, "started_at", "duration_ms").with_columns(rows=pl.lit(0, pl.Int64)),
            _span(turns, "sent_at", "latency_ms"),
        ]
    )
    length = (pl.col("end") - pl.col("start")).clip(1)
    offset = length.cum_sum() - length
    return (
        spans.group_by("segment")
        .agg(pl.col("start").min(), pl.col("end").max(), requests=pl.col("rows").sum())
        .sort("segment")
        .with_columns(length=length, offset=offset, origin=pl.col("start") - offset)
        .collect()
    )


def _span(rows: pl.LazyFrame, start: str, length_ms: str) -> pl.LazyFrame:
    began = pl.col(start).dt.epoch("us")
    ended = began + _microseconds(length_ms)
    return rows.group_by("segment").agg(start=began.min(), end=ended.max(), rows=pl.len().cast(pl.Int64))


def _by_slice(requests: pl.LazyFrame, width: float, count: int) -> Figures:
    sliced = requests.with_columns(slice=_index(_on_axis("sent_at"), width, count))
    every = pl.LazyFrame({"slice": range(count)}, schema={"slice": pl.Int32})

    def spread(found: pl.LazyFrame) -> pl.DataFrame:
        return every.join(found, on="slice", how="left", maintain_order="left").drop("slice").collect()

    counts = sliced.group_by("slice").agg(
        sent=WAS_SENT.sum(),
        failed=FAILED.sum(),
        ended=(FAILED | SUCCEEDED).sum(),
        balance=pl.when("measured").then(1).otherwise(-1).sum(),
        **{name: pl.when(SUCCEEDED).then(f"is_{name}").mean() for name in FAULTS},
    )
    columns = spread(counts).select(
        *FAULTS,
        requests_per_second=pl.col("sent").fill_null(0) / (width / 1e6),
        error_rate=pl.when(pl.col("ended") > 0).then(pl.col("failed") / pl.col("ended")),
        measured_balance=pl.col("balance").fill_null(0),
    )
    # Quantiles need every value in memory, so one timing is computed at a time.
    for name in ("ttft_ms", "latency_ms"):
        quantiles = {f"{name}_p{rank}": pl.col(name).quantile(rank / 100, "linear") for rank in (50, 95)}
        columns = columns.hstack(spread(sliced.filter(SUCCEEDED).group_by("slice").agg(**quantiles)))
    return columns.to_dict(as_series=False)


def _mean_overlap(rows: pl.LazyFrame, start: str, length_ms: str, width: float, count: int) -> list[float]:
    """How many of these intervals were open, on average over each slice."""
    opened = _on_axis(start)
    steps, within = [0.0] * count, [0.0] * count
    for moment, sign in ((opened, 1), (opened + _microseconds(length_ms), -1)):
        index = _index(moment, width, count)
        events = rows.select(slice=index, rest=index + 1 - moment / width)
        for place, size, rest in events.group_by("slice").agg(pl.len(), pl.sum("rest")).collect().rows():
            steps[place] += sign * size
            within[place] += sign * rest
    open_before = accumulate(steps[:-1], initial=0.0)
    return [max(before + part, 0.0) for before, part in zip(open_before, within, strict=True)]


def _on_axis(time: str) -> pl.Expr:
    return pl.col(time).dt.epoch("us") - pl.col("origin")


def _microseconds(length_ms: str) -> pl.Expr:
    return (pl.col(length_ms).fill_null(0) * 1000).cast(pl.Int64)


def _index(distance: pl.Expr, width: float, count: int) -> pl.Expr:
    return (distance / width).floor().clip(0, count - 1).cast(pl.Int32)
