"""Where to look: the personas and nodes that moved most, and people whose conversations ended differently.

These are pointers, picked from many, and carry no verdict.
"""

from collections.abc import Collection

import polars as pl

from simulator.analysis.compare.metrics import SHARE_MARGIN, Metric, known_metrics
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.sides import Side
from simulator.analysis.figures import HAS_BOT_OUTCOME, Figures
from simulator.core.endings import BOT_OUTCOMES

_MOST_MOVERS, _MOST_ENDINGS = 5, 20
# In standard errors. A move must stand out less where the whole run is known to have moved.
_STANDS_OUT, _STANDS_OUT_ALONE = 1.0, 3.5
_SMALLEST_NODE_MOVE_MS = 1.0
_BEFORE, _AFTER = pl.col("value"), pl.col("value_right")


def moved_personas(pair: Pair, moved_metrics: Collection[str], margin: float) -> list[Figures]:
    """Each persona once, with the metric in which it stands out most."""
    seen = {cause for side in pair.sides for cause in side.conversations["termination"].unique()}
    names = [*(f"termination.{c}" for c in BOT_OUTCOMES if c in seen), "turns.mean", "latency_ms.p50"]
    moves = pl.concat(
        _persona_moves(pair, known_metrics()[name], margin).filter(
            pl.col("score") >= (_STANDS_OUT if name in moved_metrics else _STANDS_OUT_ALONE)
        )
        for name in names
    )
    # A clear change of ending comes first: it explains the change in turns that goes with it.
    clear_ending = (pl.col("kind") == "share") & (pl.col("score") >= _STANDS_OUT_ALONE)
    top = (
        moves.sort(~clear_ending, -pl.col("score").round(6), "persona", maintain_order=True)
        .unique("persona", keep="first", maintain_order=True)
        .head(_MOST_MOVERS)
    )
    return [pair.names | row for row in top.drop("score").to_dicts()]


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


def moved_nodes(pair: Pair, margin: float) -> list[Figures]:
    """By mean time. A node that only one side has counts too, with no value on the other."""
    before, after = (_node_times(side) for side in pair.sides)
    if before.is_empty() or after.is_empty():
        return []
    # An app that was edited keeps its node ids; one that was rebuilt keeps only the titles.
    kept_ids = before["node_id"].filter(before["node_id"].is_in(after["node_id"].implode())).implode()
    key = (
        pl.when(pl.col("node_id").is_in(kept_ids)).then("node_id").otherwise(pl.coalesce("title", "node_id"))
    )
    before, after = (_merged(times, key) for times in (before, after))
    move = (_AFTER.fill_null(0) - _BEFORE.fill_null(0)).abs()
    error = pl.sum_horizontal("squared_error", "squared_error_right").sqrt()
    top = (
        before.join(after, on="key", how="full", coalesce=True)
        .filter(move > pl.max_horizontal(margin * _BEFORE, _STANDS_OUT_ALONE * error, _SMALLEST_NODE_MOVE_MS))
        .sort(move * pl.max_horizontal("runs", "runs_right"), "key", descending=[True, False])
        .head(_MOST_MOVERS)
        .select(
            *(pl.coalesce(f"{name}_right", name).alias(name) for name in ("node_id", "title", "type")),
            metric=pl.lit("elapsed_ms.mean"),
            kind=pl.lit("ms"),
            baseline_value=_BEFORE,
            candidate_value=_AFTER,
            difference=_AFTER - _BEFORE,
        )
    )
    return [pair.names | row for row in top.to_dicts()]


def _node_times(side: Side) -> pl.DataFrame:
    elapsed = pl.col("elapsed_ms")
    # One number for a request: looking that up takes far less memory than a join on three columns.
    request = (pl.col("conversation") * 2**20 + pl.col("turn")) * 2**12 + pl.col("attempt")
    return (
        side.nodes.drop_nulls("elapsed_ms")
        .filter(request.is_in(side.turns.select(request).to_series().implode()))
        .group_by("node_id", "title", "type")
        .agg(runs=pl.len(), total=elapsed.sum(), variance=elapsed.var())
        .sort("node_id", "title", "type")
        .collect()
    )


def _merged(times: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    runs = pl.col("runs").sum()
    return times.group_by(key=key).agg(
        pl.col("node_id", "title", "type").first(),
        runs=runs,
        # Rounded, since the last digits of a parallel sum differ from one call to the next.
        value=(pl.col("total").sum() / runs).round(6),
        squared_error=pl.col("variance").max() / runs,
    )


def differing_endings(pair: Pair) -> tuple[int, list[Figures]]:
    """How many people's two conversations ended differently, and a sample with every kind of change."""
    if not pair.paired:
        return 0, []
    before, after = (side.conversations.filter(HAS_BOT_OUTCOME) for side in pair.sides)
    change = "baseline_ending", "candidate_ending"
    differing = (
        before.select("conversation", "persona", baseline_ending="termination")
        .join(after.select("conversation", candidate_ending="termination"), on="conversation")
        .filter(pl.col("baseline_ending") != pl.col("candidate_ending"))
    )
    sample = differing.sort(
        pl.col("conversation").rank().over(change),
        pl.len().over(change),
        "conversation",
        descending=[False, True, False],
    )
    return len(differing), [pair.names | row for row in sample.head(_MOST_ENDINGS).to_dicts()]
