"""From how many requests in flight the bot makes people wait. `capacity` shows the same."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from simulator.analysis.figures.target import SENT_US, SUCCEEDED
from simulator.analysis.findings.kind import Kind, Replay, is_gone, nothing, of_time
from simulator.analysis.findings.model import Queue
from simulator.analysis.findings.rule import TURN, Fault, TargetRows
from simulator.analysis.retest.model import Result, Subject
from simulator.core.language import english, english_template

# A wait counts from this long, and from this part of the time that a reply takes without one.
_FINDING_WAIT, _CAPACITY_WAIT = (250.0, 0.5), (30.0, 0.15)
# Requests count as over the limit from this many times the limit, which leaves room for its error.
_OVER = 1.25
_FEWEST, _FEWEST_UNDER, _SMALLEST_SHARE, _MOST_TESTED = 10, 4, 0.05, 2000
_STANDARD_ERRORS = 3.0

_TITLE = english_template(
    "People waited in a queue in {count} of {total} conversations, for about {seconds} s: the "
    "bot serves about {limit} requests at a time."
)
_ADVICE = {
    "SERVER_WORKER_CONNECTIONS": english(
        "That fits stock Dify's `SERVER_WORKER_CONNECTIONS` of 10. If you have not changed it, raise it or "
        "`SERVER_WORKER_AMOUNT` in Dify's `.env`."
    ),
    "CELERY_WORKER_AMOUNT": english(
        "That fits stock Dify's `CELERY_WORKER_AMOUNT` of 4, which limits chatflows and workflows. If you "
        "have not changed it, raise it in Dify's `.env`."
    ),
    "dify": english(
        "Check `SERVER_WORKER_CONNECTIONS` and `CELERY_WORKER_AMOUNT` in Dify's `.env`, and how many "
        "requests the bot's model takes at once."
    ),
    None: english("Give the bot more workers, or check how many requests its model takes at once."),
}
_UNSEEN = english(
    "doppelsim cannot see the server. Watch its CPU under load first: if that is full, more workers will "
    "not help."
)
_SHARED = english_template(
    "Replies also took {times:.1f} times as long once they had begun, so they compete for something, such as "
    "the server's CPU, its database or the model. doppelsim cannot see which, and more workers may not help."
)
# From this many times the idle time, the work itself has slowed, and not only the wait for it.
_SLOWED = 1.5


class _Found(NamedTuple):
    queue: Queue
    waited: pl.DataFrame


def _find(rows: TargetRows) -> Iterator[Fault]:
    found = _queue(rows, *_FINDING_WAIT)
    if found and len(found.waited) >= _SMALLEST_SHARE * len(rows.replies):
        queue = found.queue
        values = {"seconds": f"{queue.wait_ms / 1000:,.1f}", "limit": f"{queue.in_flight:,}"}
        yield Fault("queueing", (), _TITLE, queue.advice, found.waited, values, harm=0)


def queue_of(rows: TargetRows) -> Queue | None:
    """For a capacity search, in which even a short wait shows where the limit is."""
    found = _queue(rows, *_CAPACITY_WAIT)
    return found.queue if found else None


def _queue(rows: TargetRows, shortest_ms: float, shortest_part: float) -> _Found | None:
    """The warm-up is read too: it often has the only requests that met an idle bot."""
    columns = (*TURN, "measured", "in_flight", "queue_ms", "latency_ms", "lag_ms")
    replies = rows.scan("turns").filter(SUCCEEDED).select(columns).drop_nulls("latency_ms").collect()
    if len(replies) < _FEWEST + _FEWEST_UNDER:
        return None
    is_reported = replies["queue_ms"].count() > len(replies) / 2
    for column in ("queue_ms", "latency_ms") if is_reported else ("latency_ms",):
        # The simulator's own delay is not the bot's queue.
        timed = replies.with_columns(time=pl.col(column) - pl.col("lag_ms").fill_null(0)).drop_nulls("time")
        limit = _served_at_once(rows, shortest_ms) if column == "queue_ms" else _limit_by_latency(timed)
        # A bot that takes a place long before its workflow starts serves far more than that count allows.
        if column == "queue_ms" and limit * 2 < _limit_by_latency(timed.with_columns(time="latency_ms")):
            continue
        is_under, is_over = timed["in_flight"] <= limit, timed["in_flight"] > _OVER * limit
        if not is_under.any() or is_over.sum() < _FEWEST:
            continue
        brief = timed.select("turn", "time", "latency_ms")
        under, over = brief.filter(is_under), brief.filter(is_over)
        idle, service = under.select(pl.median("time"), pl.mean("latency_ms")).row(0)
        least = max(shortest_ms, shortest_part * service)
        waited = timed.filter("measured", pl.col("in_flight") > limit, pl.col("time") - idle >= least)
        if len(waited) < _FEWEST or not _is_slower(under, over, least, is_exact=column == "queue_ms"):
            continue
        setting, advice = _diagnosis(rows, timed, limit, column, is_reported=is_reported)
        wait = waited.select(pl.median("time")).item() - idle
        return _Found(
            Queue(limit, limit * 1000 / max(service, 1), wait, setting, advice), waited.select(TURN)
        )
    return None


def _diagnosis(
    rows: TargetRows, timed: pl.DataFrame, limit: int, column: str, *, is_reported: bool
) -> tuple[str | None, str]:
    """A number that equals a stock setting is only a hint: a full CPU gives some number too."""
    load, served = pl.col("in_flight"), pl.col("latency_ms") - pl.col("queue_ms")
    is_idle = load <= load.sort().head(_FEWEST_UNDER).max()
    times = timed.select(served.filter(load > limit).median() / served.filter(is_idle).median()).item()
    if is_reported and column == "queue_ms" and (times or 0) >= _SLOWED:
        return None, _SHARED.format(times=times)
    setting = None
    # Where Dify reports no queue before the workflow, the limit is somewhere after Dify's workers.
    if rows.platform == "dify" and (column == "queue_ms" or not is_reported):
        celery = "CELERY_WORKER_AMOUNT" if limit == 4 and is_reported else None
        setting = "SERVER_WORKER_CONNECTIONS" if 9 <= limit <= 11 else celery
    return setting, _ADVICE[setting or rows.platform] + " " + _UNSEEN


def _served_at_once(rows: TargetRows, shortest_ms: float) -> int:
    """While a request waits, every place is taken, so the requests being served then are the limit."""
    start, queue = SENT_US / 1000, pl.col("queue_ms")
    requests = rows.scan("turns").select("sent_at", queue, "latency_ms").collect()
    moments = requests.filter(queue > queue.min() + shortest_ms).select(start + queue / 2).to_series()
    if len(moments) < _FEWEST:
        return 0
    moments = moments.gather_every(len(moments) // _MOST_TESTED + 1)
    served = requests.drop_nulls(["queue_ms", "latency_ms"])
    began, ended = served.select(began=(start + queue).sort(), ended=(start + pl.col("latency_ms")).sort())
    # A place is also taken for a moment before the workflow starts, so the count is often too low.
    return int((began.search_sorted(moments) - ended.search_sorted(moments)).quantile(0.8, "nearest") or 0)


def _limit_by_latency(replies: pl.DataFrame) -> int:
    """By Little's law: the highest throughput, times the time that a reply takes with no wait."""
    time = pl.col("time")
    loads = replies.group_by("in_flight").agg(time.sum(), pl.len()).sort("in_flight")
    before = pl.col("len").cum_sum() - pl.col("len")
    busiest = loads.filter(pl.col("len").cum_sum() > 0.8 * len(replies))
    throughput = busiest.select((pl.col("in_flight") * pl.col("len")).sum() / time.sum().clip(1)).item()
    limit = 0
    for _ in range(3):
        idle = loads.filter((before < _FEWEST_UNDER) | (pl.col("in_flight") <= 0.8 * limit))
        limit = max(round(throughput * idle.select(time.sum() / pl.sum("len")).item()), 1)
    return limit


def _is_slower(under: pl.DataFrame, over: pl.DataFrame, least: float, *, is_exact: bool) -> bool:
    """Turn by turn, because later turns have longer prompts and are slower without any queue."""
    both = pl.concat(
        part.gather_every(len(part) // _MOST_TESTED + 1).select("turn", "time", under=pl.lit(is_under))
        for part, is_under in ((under, True), (over, False))
    )
    is_under, time = pl.col("under"), pl.col("time")
    turns = both.group_by(pl.lit(0) if is_exact else "turn").agg(
        n=is_under.sum().cast(pl.Float64),
        m=(~is_under).sum().cast(pl.Float64),
        ranks=time.rank().filter(is_under).sum(),
        longer=time.filter(~is_under).median() - time.filter(is_under).median(),
    )
    n, m = pl.col("n"), pl.col("m")
    turns = turns.filter(n > 0, m > 0)
    if turns.is_empty():
        return False
    # The rank-sum test, added up over the turns.
    score, longer = turns.select(
        score=(n / 2 - pl.col("ranks") / (n + m + 1)).sum() / (n * m / (n + m + 1) / 12).sum().sqrt(),
        longer=(pl.col("longer") * n).sum() / n.sum(),
    ).row(0)
    return bool(longer >= least and (is_exact or score >= _STANDARD_ERRORS))


def _half_the_wait(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    waited = rows.scan("turns").join(turns.lazy(), on=TURN, how="semi")
    queue, latency, load = waited.select(pl.median("queue_ms", "latency_ms", "in_flight")).collect().row(0)
    replies = rows.scan("turns").filter(pl.col("error").is_null())
    idle_queue, idle = replies.select(pl.col("queue_ms", "latency_ms").quantile(0.02)).collect().row(0)
    # In the column that holds most of it.
    if queue is not None and queue - idle_queue > (latency - idle) / 2:
        subject.limit_ms = (queue + idle_queue) / 2
    else:
        subject.timing, subject.limit_ms = "latency_ms", (latency + idle) / 2
    subject.in_flight = int(load)
    return turns


def _waits(rows: TargetRows) -> dict[str, dict[int, float | None]]:
    """By timing and conversation. One long reply is no sign of a queue."""
    replies = rows.scan("turns").filter(pl.col("error").is_null())
    waits = replies.group_by("conversation").agg(pl.max("queue_ms"), pl.median("latency_ms")).collect()
    return {name: dict(waits.select("conversation", name).iter_rows()) for name in waits.columns[1:]}


def _outcome(replay: Replay) -> Result:
    return of_time(replay, replay.rows.once(_waits)[replay.subject.timing].get(replay.number))


def _thresholds(subject: Subject, node: str | None) -> list[str]:
    return [*is_gone(subject, node), f"{subject.timing}.p90 < {math.ceil(subject.limit_ms or 0)}ms"]


KIND = Kind(_find, "speed", prepare=_half_the_wait, outcome=_outcome, expect=nothing, thresholds=_thresholds)
