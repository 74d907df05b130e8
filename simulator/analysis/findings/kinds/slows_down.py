"""A bot that began quickly, and became slow for a sustained stretch under the same load."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.stretches import bad_stretch, timed
from simulator.analysis.findings.kind import Kind, nothing
from simulator.analysis.findings.rule import TURN, Fault, TargetRows
from simulator.core.language import english, english_template

# Slow is this many times, and this much more than, what the same turn took in the first part of the run.
_FACTOR, _LEAST_MS, _FIRST_PART = 3, 250.0, 0.2
_FEWEST_EARLY, _BY_CHANCE = 5, 0.05

_TITLE = english_template(
    "The bot slowed down from {start} s into the run: for {seconds} s, replies took about {slow} s "
    "instead of {usual} s."
)
_ADVICE = english(
    "See what happened on the server from then on: its memory, its database, a job that started, "
    "or a rate limit of its model."
)
_NEEDS_TIME = english_template("It came only after a while. Run the scenario again, for as long as before.")


def _find(rows: TargetRows) -> Iterator[Fault]:
    load = rows.run.scenario.load
    # Where the load changes by design, `queueing` and the figures by stage tell.
    if load.stages or rows.run.manifest.capacity:
        return
    ended = pl.col("error").is_null() | (pl.col("error") == "timeout")
    turns = rows.scan("turns").filter("measured", ended).select(*TURN, "sent_at", "latency_ms", "lag_ms")
    segments = rows.scan("conversations").select("conversation", "segment")
    # The simulator's own delay is not the bot's.
    requests = (
        turns.join(segments, on="conversation", maintain_order="left")
        .drop_nulls("latency_ms")
        .with_columns(took=pl.col("latency_ms") - pl.col("lag_ms").fill_null(0))
        .drop("lag_ms")
        .collect()
    )
    if requests.is_empty():
        return
    requests = timed(requests)
    took, start, ramp = pl.col("took"), pl.col("start"), max((load.ramp_up or 0) - load.warm_up, 0)
    is_early = start.is_between(ramp, ramp + _FIRST_PART * (pl.max("end") - ramp))
    # Turn by turn, because a later turn may be slower at any time.
    requests = requests.with_columns(early=is_early).drop("start", "end")
    by_turn = requests.filter("early").group_by("turn").agg(took.median(), pl.len())
    by_turn = by_turn.filter(pl.col("len") >= _FEWEST_EARLY)
    usual = pl.col("turn").replace_strict(
        by_turn["turn"], by_turn["took"], default=None, return_dtype=pl.Float64
    )
    is_slow = took > pl.max_horizontal(_FACTOR * pl.col("usual"), pl.col("usual") + _LEAST_MS)
    requests = requests.with_columns(usual=usual).with_columns(bad=is_slow)
    # Some bots are slow now and then from the start.
    allowed = max(requests.filter("early").select(pl.mean("bad")).item() or 0, _BY_CHANCE)
    if stretch := bad_stretch(requests, allowed, most=(1 + allowed) / 2):
        slow = stretch.requests.filter("bad")
        now, before = slow.select(took.median(), pl.median("usual")).row(0)
        values = {
            "start": f"{stretch.start + load.warm_up:,.0f}",
            "seconds": f"{stretch.seconds:,.0f}",
            "slow": f"{now / 1000:,.1f}",
            "usual": f"{before / 1000:,.{1 if before >= 100 else 2}f}",
        }
        yield Fault("slows_down", (), _TITLE, _ADVICE, slow.select(TURN).sort(TURN), values, harm=0)


KIND = Kind(_find, "speed", outcome=lambda _: "not_reached", undecided=_NEEDS_TIME, expect=nothing)
