"""Why a row gets no verdict: it cannot be compared, or its numbers would mislead."""

import polars as pl

from simulator.analysis.compare.measures import Measure, Measurer
from simulator.analysis.compare.metrics import SHARE_MARGIN, counts_failures, is_spending
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.figures.target import SUCCEEDED
from simulator.analysis.figures.waits import WAIT_COLUMNS
from simulator.core.language import english
from simulator.core.metrics import Metric

# These only say that nothing else ended the conversation first, so any other rule moves them.
_DEFAULT_ENDINGS = ("persona_done", "script_end", "max_turns")
_SAME_LOAD = 0.8


def is_one_sided(pair: Pair, metric: Metric) -> bool:
    """The scripts or the stop rules decide this metric, and they differ between the versions."""
    if not pair.unequal_endings:
        return False
    is_ending = metric.figure == "termination"
    return metric.figure == "turns" or (
        is_ending and metric.part in (*pair.unequal_endings, *_DEFAULT_ENDINGS)
    )


def why_not_comparable(pair: Pair, measure: Measure) -> str | None:
    metric, values = measure.metric, (measure.estimate.baseline, measure.estimate.candidate)
    if metric.kind == "money" and len(pair.currencies) > 1:
        return english(
            "The costs are in different currencies ({names}).", names=", ".join(sorted(pair.currencies))
        )
    if missing := [side.name for side, value in zip(pair.sides, values, strict=True) if value is None]:
        return english("Not measured for {missing}.", missing=" or ".join(missing))
    if is_one_sided(pair, metric):
        return english(
            "The versions had different scripts or stop rules, so they could not end in the same ways."
        )
    statements = {side.conditions.criteria.get(metric.part) for side in pair.sides} - {None}
    if metric.figure == "judge" and len(statements) > 1:
        return english(
            "The versions were judged against different statements. Judge both with the same criteria."
        )
    return None


def why_misleading(measurer: Measurer, measure: Measure, verdict: str) -> str | None:
    pair, metric = measurer.pair, measure.metric
    is_timing = metric.kind == "ms"
    # A bot that does not answer is quick and cheap, so for these even `same` is too kind.
    is_kind = verdict == "better" or (verdict == "same" and (is_timing or is_spending(metric)))
    if is_kind and measurer.errors_moved > 0 and not counts_failures(metric):
        if is_timing:
            return english("Errors rose, and timings do not show how long an answer would have taken.")
        return english("Errors rose, and a conversation that fails ends early.")
    if is_kind and metric.figure in WAIT_COLUMNS and pair.candidate.timeout_rate > pair.baseline.timeout_rate:
        return english("More requests timed out, and their replies would have taken even longer.")
    if is_kind and metric.figure in WAIT_COLUMNS and pair.connects_slowly:
        return english("Connecting became slow, which a person waits for too.")
    if is_kind and measure.waited and pair.candidate.timeout_rate > 1 - (metric.quantile or 1):
        return english("This value rests on requests that timed out, so the real one is higher.")
    if is_kind and measurer.canned_rise:
        return english("Stuck or canned replies rose, and such a reply is no answer.")
    if verdict == "better" and counts_failures(metric) and (setting := _more_lenient(pair)):
        return english(
            "The versions differ in `{setting}`, so fewer requests of {name} count as failed.",
            setting=setting,
            name=pair.candidate.name,
        )
    grows_with_length = is_spending(metric) or metric.name in ("termination.max_turns", "termination.loop")
    if measurer.errors_moved < 0 and grows_with_length and verdict == "worse" and not measure.common_turns:
        return english("Errors fell, so more conversations ran their full length.")
    if is_timing and abs(pair.cut_off_excess) > SHARE_MARGIN:
        side, favoured = (pair.candidate, "better") if pair.cut_off_excess > 0 else (pair.baseline, "worse")
        if verdict in (favoured, "same"):
            return english(
                "The end of the run cut off more conversations of {name}, which hides slow replies.",
                name=side.name,
            )
    if is_timing and verdict == _by_a_lighter_retest(pair):
        return english("The retest had fewer people at once, which alone makes a bot quicker.")
    if verdict == "inconclusive" and measure.estimate.within_drift:
        return english(
            "Timings drifted within the runs by enough to explain this. Run both versions together."
        )
    return None


def _by_a_lighter_retest(pair: Pair) -> str | None:
    """The verdict on a timing that a retest's smaller load could give."""
    for verdict, (side, other) in (("worse", pair.sides), ("better", pair.sides[::-1])):
        if side.is_retest and side.conditions.people_at_once < _SAME_LOAD * other.conditions.people_at_once:
            return verdict
    return None


def _more_lenient(pair: Pair) -> str | None:
    """The setting under which the candidate passes where the baseline would have failed."""
    old, new = (side.conditions for side in pair.sides)
    too_slow = SUCCEEDED & (pl.col("latency_wait_ms") > old.timeout_ms)
    if new.timeout_ms > old.timeout_ms and pair.candidate.turns.select(too_slow.any()).item():
        return "timeout"
    if new.retries > old.retries and pair.candidate.turns.select((pl.col("attempt") > 1).any()).item():
        return "retries"
    return "error_phrases" if old.error_phrases - new.error_phrases else None
