"""Stretches in which the bot was down: it could not be reached, or only its gateway answered."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.target import ENDED_US, SENT_US
from simulator.analysis.model import RunWarning
from simulator.core.endings import GATEWAY_STATUSES
from simulator.core.language import english, english_plural
from simulator.store.run import Run
from simulator.store.schema import KEY

_FEWEST_REQUESTS = 3
# A bot that fails at random has streaks too. A stretch counts if such a streak is less likely than this.
_CHANCE = 0.001


def outage_warnings(run: Run) -> Iterator[RunWarning]:
    # A capacity search cannot be resumed, and checks by itself whether the bot is down.
    for target in () if run.manifest.capacity else run.manifest.targets:
        failed = _requests_while_down(run, target)
        if failed.is_empty():
            continue
        spans = failed.group_by("stretch").agg(pl.col("end").max() - pl.col("sent").min())
        text = english(
            "The bot was down for at least {seconds:,.1f} s.", seconds=float(spans["end"].sum()) / 1e6
        )
        # A resend may have outlasted the outage.
        if count := len(_lost(run, target)):
            text += " " + english_plural(
                "{n:,} conversation was lost. If the load did not cause that, hold it again.",
                "{n:,} conversations were lost. If the load did not cause that, hold them again.",
                count,
            )
        yield RunWarning("bot_down", text).prefixed(target, run.manifest.targets)


def lost_conversations(run: Run) -> pl.DataFrame:
    """The keys of those that ended because the bot could not be reached."""
    return pl.concat(_lost(run, target) for target in run.manifest.targets)


def _lost(run: Run, target: str) -> pl.DataFrame:
    turns = run.scan("turns").filter(target=target).drop_nulls("error")
    last = turns.filter(pl.col("attempt") == pl.col("attempt").max().over("conversation", "turn"))
    ends = last.filter(_is_down(run, target)).select(*KEY, termination="error", turns=pl.col("turn") - 1)
    return run.scan("conversations").join(ends, on=[*KEY, "termination", "turns"]).select(KEY).collect()


def _is_down(run: Run, target: str) -> pl.Expr:
    error = pl.col("error")
    gateway = (error == "http_error") & pl.col("http_status").is_in(GATEWAY_STATUSES)
    connects: bool = run.scenario.named_targets[target].type != "python"
    no_connection = (error == "timeout") & pl.col("connect_ms").is_null() & pl.col("http_status").is_null()
    return ((error == "connection_error") | gateway | (no_connection & connects)).fill_null(False)


def _requests_while_down(run: Run, target: str) -> pl.DataFrame:
    error, down = pl.col("error"), _is_down(run, target)
    # Any other timeout says neither that the bot is up nor that it is down.
    telling = down | ~error.fill_null("").is_in(["cancelled", "timeout"])
    turns = run.scan("turns").filter(pl.col("target") == target, telling)
    if not turns.select(down.any()).collect().item():
        return pl.DataFrame()
    requests = turns.select(sent=SENT_US, end=ENDED_US, down=down).sort("sent").collect()
    # A bot that refuses some requests while it answers others is overloaded, not down.
    answering_until = pl.when(~pl.col("down")).then("end").otherwise(0).cum_max()
    failed = requests.with_columns(stretch=(~pl.col("down")).cum_sum()).filter(
        pl.col("down"), pl.col("sent") >= answering_until
    )
    length = pl.len().over("stretch").cast(pl.Float64)
    others = len(requests) - length
    # The failure rate of the other requests, drawn toward 5% where they are few.
    rate = (requests["down"].sum() - length + 0.1) / (others + 2)
    return failed.filter(length >= _FEWEST_REQUESTS, (others + 1) * rate.pow(length) < _CHANCE)
