"""Stretches in which the bot was down: it could not be reached, or only its gateway answered."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.model import RunWarning
from simulator.core.language import english
from simulator.store.run import Run

_GATEWAY_STATUSES = (502, 503, 504)
_FEWEST_REQUESTS = 3
# A bot that fails at random has streaks too. A stretch counts if such a streak is less likely than this.
_CHANCE = 0.001


def outage_warnings(run: Run) -> Iterator[RunWarning]:
    # A capacity search cannot be resumed, and checks by itself whether the bot is down.
    for target in () if run.manifest.capacity else run.manifest.targets:
        failed = _requests_while_down(run, target)
        if failed.is_empty():
            continue
        # A resend may have outlasted the outage.
        last = failed.select("conversation", termination="error", turns=pl.col("turn") - 1).unique()
        rows = run.scan("conversations").filter(pl.col("target") == target).select(last.columns).collect()
        ended = rows.join(last, on=last.columns)
        if ended.is_empty():
            continue
        spans = failed.group_by("stretch").agg(pl.col("end").max() - pl.col("sent").min())
        seconds = float(spans["end"].sum()) / 1e6
        causes = ended["termination"].unique().sort().to_list()
        # The command also takes those that failed this way at another time, as when the bot went down.
        count = rows["termination"].is_in(causes).sum()
        flags = "".join(f" --retry {cause}" for cause in causes)
        found = RunWarning(
            "bot_down",
            english(
                "The bot was down for at least {seconds:,.1f} s. If the load did not cause that, run "
                "the {count:,} conversations that failed this way again: `{resume_command}{flags}`",
                seconds=seconds,
                count=count,
                resume_command=run.paths.resume_command,
                flags=flags,
            ),
        )
        yield found.prefixed(target) if len(run.manifest.targets) > 1 else found


def _requests_while_down(run: Run, target: str) -> pl.DataFrame:
    error, sent = pl.col("error"), pl.col("sent_at").dt.epoch("us")
    gateway = (error == "http_error") & pl.col("http_status").is_in(_GATEWAY_STATUSES)
    connects = run.scenario.named_targets[target].type != "python"
    no_connection = (error == "timeout") & pl.col("connect_ms").is_null() & pl.col("http_status").is_null()
    down = ((error == "connection_error") | gateway | (no_connection & connects)).fill_null(False)
    # Any other timeout says neither that the bot is up nor that it is down.
    telling = down | ~error.fill_null("").is_in(["cancelled", "timeout"])
    turns = run.scan("turns").filter(pl.col("target") == target, telling)
    if not turns.select(down.any()).collect().item():
        return pl.DataFrame()
    end = sent + (pl.col("latency_ms").fill_null(0) * 1000).cast(pl.Int64)
    requests = (
        turns.select("conversation", "turn", "error", sent=sent, end=end, down=down).sort("sent").collect()
    )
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
