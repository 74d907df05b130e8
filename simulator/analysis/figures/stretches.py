"""A sustained stretch of a run in which too many requests went badly.

People who wait send nothing, so a slow period has few requests and hardly moves a figure of the whole run.
"""

import math
from itertools import groupby
from typing import NamedTuple

import polars as pl

from simulator.analysis.chance import log_binomial_tail

# Sustained is this share of the run, within these bounds in seconds.
_SHARE, _SHORTEST, _LONGEST = 0.1, 2.0, 60.0
_RISK = 0.01
TIMED = ("conversation", "segment", "sent_at", "latency_ms")


class Stretch(NamedTuple):
    start: float  # seconds after the first request, without the pauses before a resume
    seconds: float
    requests: pl.DataFrame


def timed(requests: pl.DataFrame) -> pl.DataFrame:
    """Adds `start` and `end`, in the seconds of a Stretch. It needs the columns of TIMED."""
    sent = pl.col("sent_at").dt.epoch("us") / 1e6
    end = pl.col("start") + pl.col("latency_ms").fill_null(0) / 1000
    # Most runs have one segment, and the join below copies every column.
    if requests["segment"].min() == requests["segment"].max():
        return requests.with_columns(start=sent - sent.min()).with_columns(end=end)
    rows = requests.with_columns(start=sent - sent.min().over("segment")).with_columns(end=end)
    lengths = rows.group_by("segment").agg(pl.max("end")).sort("segment")
    before = lengths.select("segment", before=pl.col("end").cum_sum() - pl.col("end"))
    shifted = pl.col("start", "end") + pl.col("before")
    return rows.join(before, on="segment").with_columns(shifted).drop("before")


def _before_the_drain(requests: pl.DataFrame) -> pl.DataFrame:
    """Until half of the last conversations have ended. Those that stay longest are the slow ones anyway."""
    spans = requests.group_by("conversation").agg(pl.min("start"), pl.max("end"))
    last = spans.filter(pl.col("end") >= pl.max("start"))
    return requests.filter(pl.col("start") <= last["end"].median())


def bad_stretch(requests: pl.DataFrame, allowed: float, *, most: float = 0.0) -> Stretch | None:
    """The longest stretch in which more than the share `allowed` were `bad`, by more than chance.

    `requests` are as for `timed`. Every part of the stretch has more than `allowed`, and than `most`.
    """
    if not 0 < allowed < 1 or not requests["bad"].any():
        return None
    requests = _before_the_drain(timed(requests))
    bad, start, end = pl.col("bad"), pl.col("start"), pl.col("end")
    sustained = min(max(_SHARE * requests.select(end.max()).item(), _SHORTEST), _LONGEST)
    requests = requests.with_columns(slice=start // (sustained / 2))
    slices = requests.group_by("slice").agg(
        n=pl.len(), bad=bad.sum(), start=start.filter(bad).min(), end=end.filter(bad).max()
    )
    found, rows = [], slices.sort("slice").iter_rows(named=True)
    for is_bad, group in groupby(rows, lambda row: row["bad"] > max(allowed, most) * row["n"]):
        if not is_bad:
            continue
        own = list(group)
        began, seconds = own[0]["start"], max(row["end"] for row in own) - own[0]["start"]
        count, total = (sum(row[name] for row in own) for name in ("bad", "n"))
        if seconds >= sustained and log_binomial_tail(count, total, allowed) < math.log(_RISK / len(slices)):
            found.append((seconds, began, own[-1]["slice"]))
    if not found:
        return None
    seconds, first, last = max(found)
    # The slice in which it began still has many good requests.
    last_good = start.filter(~bad, start < first).max().fill_null(-1.0)
    began = requests.select(start.filter(bad, start >= last_good).min()).item()
    seconds += first - began
    return Stretch(began, seconds, requests.filter(start >= began, pl.col("slice") <= last))
