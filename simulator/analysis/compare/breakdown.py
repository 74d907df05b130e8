"""Where to look: the personas that moved most, and people whose conversations ended differently.

These are pointers, picked from many, and carry no verdict.
"""

from collections.abc import Collection

import polars as pl

from simulator.analysis.compare.metrics import SHARE_MARGIN
from simulator.analysis.compare.model import DifferingEnding, DifferingEndings, MovedPersona
from simulator.analysis.compare.notes import is_one_sided
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.figures.target import HAS_BOT_OUTCOME
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.metrics import Metric, metric_named

_MOST_PERSONAS, _MOST_ENDINGS = 5, 20
# In standard errors. A move must stand out less where the whole run is known to have moved.
_STANDS_OUT, _STANDS_OUT_ALONE = 1.0, 3.5
_BEFORE, _AFTER = pl.col("value"), pl.col("value_right")


def moved_personas(pair: Pair, moved_metrics: Collection[str], margin: float) -> list[MovedPersona]:
    """Each persona once, with the metric in which it stands out most."""
    seen = pair.baseline.endings | pair.candidate.endings
    names = [*(f"termination.{c}" for c in BOT_OUTCOMES if c in seen), "turns.mean", "latency_ms.p50"]
    moves = pl.concat(
        _persona_moves(pair, metric_named(name), margin).filter(
            pl.col("score") >= (_STANDS_OUT if name in moved_metrics else _STANDS_OUT_ALONE)
        )
        for name in names
        if not is_one_sided(pair, metric_named(name))
    )
    # A clear change of ending comes first: it explains the change in turns that goes with it.
    clear_ending = (pl.col("kind") == "share") & (pl.col("score") >= _STANDS_OUT_ALONE)
    top = (
        moves.sort(~clear_ending, -pl.col("score").round(6), "persona", maintain_order=True)
        .unique("persona", keep="first", maintain_order=True)
        .head(_MOST_PERSONAS)
    )
    return [MovedPersona(*pair.names, **row) for row in top.drop("score").to_dicts()]


def _persona_moves(pair: Pair, metric: Metric, margin: float) -> pl.DataFrame:
    value = pl.col("value")
    tables, variance = [], 0.0
    for side in pair.sides:
        values = side.values(metric).join(
            side.conversations.select("conversation", "persona"), on="conversation"
        )
        # A handful of conversations says little about a share's spread, so it gets the largest there is.
        variance += 0.125 if metric.kind == "share" else (values.select(value.var()).item() or 0) / 2
        tables.append(
            values.group_by("persona").agg(
                value.median() if metric.quantile else value.mean(), n=pl.col("conversation").n_unique()
            )
        )
    allowed = pl.lit(SHARE_MARGIN) if metric.kind == "share" else margin * _BEFORE
    error = (pl.max_horizontal(variance, allowed**2) * (1 / pl.col("n") + 1 / pl.col("n_right"))).sqrt()
    return (
        tables[0]
        .join(tables[1], on="persona")
        .filter((_AFTER - _BEFORE).abs() > allowed)
        .select(
            pl.col("persona").cast(pl.String),
            conversations=pl.min_horizontal("n", "n_right"),
            metric=pl.lit(metric.name),
            kind=pl.lit(metric.kind),
            baseline_value=_BEFORE,
            candidate_value=_AFTER,
            difference=_AFTER - _BEFORE,
            score=(_AFTER - _BEFORE).abs() / error,
        )
    )


def differing_endings(pair: Pair) -> DifferingEndings:
    """How many people's two conversations ended differently, and a sample with every kind of change."""
    if not pair.paired:
        return DifferingEndings(0, [])
    before, after = (side.conversations.filter(HAS_BOT_OUTCOME) for side in pair.sides)
    change = "baseline_ending", "candidate_ending"
    # Where the rules differ, so do most endings, unless the bot failed on one side.
    left_out = [cause for cause in BOT_OUTCOMES if is_one_sided(pair, metric_named(f"termination.{cause}"))]
    by_the_rules = pl.any_horizontal(pl.col(change).is_in(left_out))
    failed = pl.any_horizontal(pl.col(change).is_in(BOT_FAILURES))
    differing = (
        before.select("person", "conversation", "persona", baseline_ending="termination")
        .join(
            after.select("person", candidate_conversation="conversation", candidate_ending="termination"),
            on="person",
        )
        .filter(pl.col("baseline_ending") != pl.col("candidate_ending"), failed | ~by_the_rules)
        .drop("person")
        .sort("conversation", "candidate_conversation")
    )
    sample = differing.sort(
        pl.int_range(pl.len()).over(change),
        pl.len().over(change),
        "conversation",
        descending=[False, True, False],
    )
    pairs = [DifferingEnding(*pair.names, **row) for row in sample.head(_MOST_ENDINGS).to_dicts()]
    return DifferingEndings(len(differing), pairs)
