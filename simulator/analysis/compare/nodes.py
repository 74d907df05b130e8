"""A verdict on the time and the failures of each Dify node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import polars as pl

from simulator.analysis.chance import fisher_p
from simulator.analysis.compare.drift import Drift
from simulator.analysis.compare.measures import Measure, Measurer, failures_moved
from simulator.analysis.compare.metrics import SHARE_MARGIN
from simulator.analysis.compare.model import ComparedNode, MovedNode
from simulator.analysis.compare.notes import why_misleading, why_not_comparable
from simulator.analysis.compare.rows import holm, row_of, verdict_of
from simulator.analysis.compare.sides import Side
from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.core.language import english
from simulator.core.metrics import NODE_FAILURES, NODE_TIME

_FEWEST_CONVERSATIONS = 5
# With fewer conversations a node's own drift is mostly chance, so only the whole reply's counts.
_FEWEST_FOR_DRIFT = 50
# A node that takes 2 ms in place of 1 is no regression.
_SMALLEST_MARGIN_MS = 20.0
_MOST_NODES, _MOST_MOVED = 200, 5
_STANDARD_ERRORS, _SMALLEST_MOVE_MS = 3.5, 1.0
_NAMES = ("node_id", "title", "type")


@dataclass(frozen=True)
class NodeMeasures:
    measurer: Measurer
    names: dict[str, Any]
    runs: int
    time: Measure
    failures: Measure | None  # None where it never failed


def measure_nodes(measurer: Measurer) -> list[NodeMeasures]:
    """The nodes that took the most time first. A node that only one side has counts too."""
    before, after = (_node_runs(side) for side in measurer.pair.sides)
    if before.is_empty() or after.is_empty():
        return []
    # An app that was edited keeps its node ids; one that was rebuilt keeps only the titles.
    kept_ids = before["node_id"].unique().to_frame().join(after.select("node_id").unique(), on="node_id")
    is_kept = pl.col("node_id").is_in(kept_ids["node_id"].implode())
    key = pl.when(is_kept).then("node_id").otherwise(pl.coalesce("title", "node_id", "type"))
    old, new = (runs.with_columns(key=key).partition_by("key", as_dict=True) for runs in (before, after))
    nodes = [
        (old.get(name, before.clear()), new.get(name, after.clear())) for name in sorted(old | new, key=str)
    ]
    nodes.sort(key=lambda sides: -round(max(float(runs["value"].sum()) for runs in sides), 3))
    return [_measure(measurer, *sides) for sides in nodes[:_MOST_NODES]]


def _node_runs(side: Side) -> pl.DataFrame:
    # One number for a request: a join on that takes far less memory than one on three columns.
    request = ((pl.col("conversation") * 2**20 + pl.col("turn")) * 2**12 + pl.col("attempt")).alias("request")
    requests = side.turns.lazy().select(request, "conversation", "person", "turn", "sent_at")
    runs = side.nodes.select(
        request,
        pl.col(_NAMES).cast(pl.Categorical),
        value="elapsed_ms",
        failed=NODE_FAILED.fill_null(False),
    )
    return runs.join(requests, on="request", maintain_order="left").drop("request").collect()


def _measure(measurer: Measurer, before: pl.DataFrame, after: pl.DataFrame) -> NodeMeasures:
    estimator, sides = measurer.estimator, (before, after)
    is_frequent = min(runs["conversation"].n_unique() for runs in sides) >= _FEWEST_FOR_DRIFT
    whole, own = estimator.drift("latency_ms"), estimator.drift_in(sides) if is_frequent else Drift()
    drift = Drift(max(whole.slower, own.slower), max(whole.faster, own.faster))
    time = estimator.estimate_of(NODE_TIME, [runs.drop_nulls("value") for runs in sides], drift, rare=True)
    margin = max(measurer.relative_margin * (time.baseline or 0), _SMALLEST_MARGIN_MS)
    return NodeMeasures(
        measurer,
        (after if len(after) else before).select(_NAMES).row(0, named=True),
        max(len(before), len(after)),
        Measure(NODE_TIME, time, margin),
        _failures(measurer, before, after) if before["failed"].any() or after["failed"].any() else None,
    )


def _failures(measurer: Measurer, before: pl.DataFrame, after: pl.DataFrame) -> Measure:
    if before.is_empty():
        # A new node that fails is a regression: the baseline had no such failure in any conversation.
        before = measurer.pair.baseline.conversations.select("person", failed=False)
    values = [runs.select("person", value=pl.col("failed").cast(pl.Float64)) for runs in (before, after)]
    estimate = measurer.estimator.estimate_of(NODE_FAILURES, values, Drift())
    # The bootstrap is cautious with a few failures or a few runs, where the exact test is not.
    people = [runs.group_by("person").agg(pl.col("failed").any())["failed"] for runs in (before, after)]
    exact = fisher_p(*((int(failed.sum()), len(failed)) for failed in people))
    return Measure(NODE_FAILURES, replace(estimate, p=min(estimate.p, exact)), SHARE_MARGIN)


def can_differ(measure: Measure | None) -> bool:
    """Only such rows share the risk, so that many quick or unchanged nodes do not hide one that changed."""
    if measure is None or measure.is_within_margin:
        return False
    return measure.estimate.conversations >= _FEWEST_CONVERSATIONS


def node_rows(nodes: Sequence[NodeMeasures], risk: float) -> list[ComparedNode]:
    measures = [(node, measure) for node in nodes for measure in (node.time, node.failures) if measure]
    tested = [measure for _, measure in measures if can_differ(measure)]
    significant = iter(holm([measure.estimate.p for measure in tested], risk))
    rows = []
    for node, measure in measures:
        pair = node.measurer.pair
        verdict = verdict_of(measure, can_differ(measure) and next(significant), _FEWEST_CONVERSATIONS)
        note = why_not_comparable(pair, measure) or _why_misleading(node, measure, verdict)
        row = row_of(pair, measure, verdict, note, max(1, len(tested)))
        rows.append(ComparedNode(**msgspec.structs.asdict(row), **node.names))
    return rows


def _why_misleading(node: NodeMeasures, measure: Measure, verdict: str) -> str | None:
    if measure is node.time and node.failures:
        moved = failures_moved([node.failures.estimate])
        if moved > 0 and verdict in ("better", "same"):
            return english("The node fails more often, and a run that fails ends early.")
        if moved < 0 and verdict == "worse":
            return english("The node fails less often, so more of its runs did their full work.")
    # That a node took the same time is true whatever went wrong in another.
    return None if verdict == "same" else why_misleading(node.measurer, measure, verdict)


def moved_nodes(nodes: Sequence[NodeMeasures]) -> list[MovedNode]:
    """The nodes of one pair whose mean time moved most, weighted by how often they ran."""

    def move(node: NodeMeasures) -> float:
        return abs((node.time.estimate.candidate or 0) - (node.time.estimate.baseline or 0))

    def is_clear(node: NodeMeasures) -> bool:
        time = node.time.estimate
        margin = node.measurer.relative_margin * (time.baseline or 0)
        return move(node) > max(margin, _STANDARD_ERRORS * time.drawn_error, _SMALLEST_MOVE_MS)

    top = sorted(filter(is_clear, nodes), key=lambda node: -move(node) * node.runs)[:_MOST_MOVED]
    return [
        MovedNode(
            *node.measurer.pair.names,
            NODE_TIME.name,
            NODE_TIME.kind,
            node.time.estimate.baseline,
            node.time.estimate.candidate,
            node.time.estimate.difference,
            **node.names,
        )
        for node in top
    ]
