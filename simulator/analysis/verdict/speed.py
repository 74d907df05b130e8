"""Was it fast? In seconds as people waited: with connecting, resending and timeouts."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from simulator.analysis.figures.target import FAILED, SUCCEEDED, distribution
from simulator.analysis.figures.waits import WAIT_COLUMNS, counted_waits
from simulator.analysis.verdict.case import Case, Check
from simulator.analysis.verdict.model import LEVEL_OF, Reason
from simulator.analysis.verdict.thresholds import timing_outcome
from simulator.core.language import english
from simulator.core.metrics import DEFAULT_WAIT_MS
from simulator.scenario.rules import parse_rule

# A reply that is not streamed begins when it ends.
_FIRST_TEXT = pl.coalesce("ttft_ms", pl.when(SUCCEEDED).then("latency_ms"))


def first_waits(turns: pl.DataFrame) -> pl.DataFrame:
    """The requests that say how long a reply takes to begin, each with its `wait` and `error`."""
    counted = SUCCEEDED | (pl.col("error") == "timeout") | (FAILED & (pl.col("wait") > DEFAULT_WAIT_MS))
    timed = counted_waits(turns.with_columns(ttft_ms=_FIRST_TEXT), "ttft_ms")
    return timed.filter(counted).select("wait", "error").collect()


def waits(case: Case) -> Iterator[Reason]:
    if not case.figures.latency_ms.n:
        yield Reason("unclear", english("No reply came, so there is no time to tell."))
    rule, waited = parse_rule(f"ttft_ms.p95 <= {DEFAULT_WAIT_MS}"), first_waits(case.rows.turns)
    rows = replace(case.rows, turns=case.rows.turns.with_columns(ttft_ms=_FIRST_TEXT))
    if (p95 := distribution(waited["wait"]).p95) is None:
        return
    seconds = f"{p95 / 1000:,.{2 if p95 < 1000 else 1}f}" if p95 >= 10 else "0.01"
    if timeouts := len(waited.filter(pl.col("error") == "timeout")):
        text = english(
            "1 request in 20 waited {seconds} s or more for its reply to begin, counting timeouts ({n:,}).",
            seconds=seconds,
            n=timeouts,
        )
    else:
        text = english("95% of the replies began within {seconds} s.", seconds=seconds)
    if _has_own_limit(case):
        yield Reason("good", text)
        return
    value = distribution(rows.turns.select(pl.col("ttft_ms").filter(SUCCEEDED)).to_series()).p95
    passed, why, _ = timing_outcome(rule, rows, value, case.warning_codes)
    yield Reason(LEVEL_OF[passed], text)
    if passed is False and p95 > rule.limit:
        yield Reason("problems", english("With no threshold on speed, 95% should begin within 10 s."))
    elif passed is False:
        yield Reason("problems", english("The limit of 10 s was missed: {reason}.", reason=why))
    elif passed is None and value is not None:
        yield Reason("unclear", english("The limit of 10 s cannot be judged: {reason}.", reason=why))


def held_back(case: Case) -> Iterator[Reason]:
    """A limit that held says little if the bot got a small part of the load. A rate limit is planned."""
    if "load_not_reached" not in case.warning_codes or not _has_own_limit(case):
        return
    late, busy, pauses = case.rows.turns.select(
        late=(pl.col("late_ms") - pl.col("throttled_ms")).sum(),
        busy=pl.sum("latency_ms") + pl.sum("throttled_ms"),
        pauses=(pl.col("turn") > 1).sum(),
    ).row(0)
    planned = busy + pauses * case.run.scenario.load.typical_think_time * 1000
    if late > planned:
        text = english(
            "The bot got only about {share:.0%} of the planned load.", share=planned / (planned + late)
        )
        yield Reason("unclear", text)


def _has_own_limit(case: Case) -> bool:
    own = (parse_rule(item.rule) for item in case.thresholds if item.metric.partition(".")[0] in WAIT_COLUMNS)
    return any(rule.is_upper_limit for rule in own)


CHECKS: tuple[Check, ...] = (waits, held_back)
