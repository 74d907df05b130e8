"""The paths that requests took through an app. None of this needs the DSL."""

from itertools import starmap
from typing import NamedTuple

import polars as pl

from simulator.store.run import Run, shared

REQUEST = ["conversation", "target", "turn", "attempt"]
NODE_FAILED = pl.col("status").is_in(["failed", "exception"])
NODE_TITLE = pl.coalesce(pl.when(pl.col("title") != "").then("title"), "type", "node_id")
_TITLE = NODE_TITLE.str.head(200)
# Conversations for each node, from its first runs.
_EXAMPLES, _EXAMPLES_FROM = 3, 1000


class RanNode(NamedTuple):
    node_id: str
    title: str
    type: str | None
    statuses: list[str | None]


class Path(NamedTuple):
    """Requests in which the same nodes ran, with the same results."""

    requests: int
    nodes: list[RanNode]  # in the order in which they first finished
    branches: set[tuple[str, str]]  # node id and branch, from the tags
    complete: bool  # the requests were answered, so no node is missing


class PathStep(NamedTuple):
    """A node in one request. Inside an iteration or a loop it runs several times."""

    node_id: str
    title: str
    runs: int
    elapsed_ms: float
    failed: bool
    error: str | None


class NodeTraffic(NamedTuple):
    target: str
    node_id: str
    title: str
    runs: int
    failed: int
    examples: list[int]  # conversations that reached it
    failed_examples: list[int]
    error: str | None  # the commonest


@shared
def distinct_paths(run: Run, target: str) -> list[Path]:
    """The commonest first. The warm-up counts too."""
    ours = pl.col("target") == target
    key = ["conversation", "turn", "attempt"]
    nodes, tags = _nodes(run).filter(ours), _tags(run, "branch").filter(ours)

    def fingerprints(rows: pl.LazyFrame, column: str) -> pl.LazyFrame:
        hashed = rows.with_columns(
            pl.col("node_id").hash(1) ^ pl.col(column).hash(2) * pl.col("node_id").hash(3)
        )
        return hashed.group_by(key).agg(pl.col("node_id").unique().sum().alias(column))

    answered = run.scan("turns").filter(ours).select(*key, complete=pl.col("error").is_null())
    examples = (
        fingerprints(nodes, "status")
        .join(fingerprints(tags, "value"), on=key, how="left")
        .join(answered, on=key)
        .sort(key)
        .group_by("status", "value", "complete")
        .agg(pl.col(key).first(), requests=pl.len())
        .sort("requests", *key, descending=[True, False, False, False])
        .select(*key, "requests", "complete")
        .collect()
    )

    def of_examples(rows: pl.LazyFrame) -> pl.LazyFrame:
        few = rows.filter(pl.col("conversation").is_in(examples["conversation"].to_list()))
        return few.join(examples.lazy(), on=key, how="semi", maintain_order="left")

    ran = of_examples(nodes).group_by(*key, "node_id", maintain_order=True)
    steps = (
        ran.agg(_TITLE.first(), pl.col("type").first(), pl.col("status").unique()).collect().rows_by_key(key)
    )
    taken = of_examples(tags).select(*key, "node_id", "value").collect().rows_by_key(key)
    return [
        Path(row[3], [RanNode(*step) for step in steps[row[:3]]], set(taken.get(row[:3], ())), row[4])
        for row in examples.iter_rows()
    ]


def paths_of(run: Run, turns: pl.LazyFrame) -> dict[tuple[int, str, int, int], list[PathStep]]:
    """The path of each of these requests, by conversation, target, turn and attempt."""
    by_request = steps_of(run, turns).rows_by_key(REQUEST)
    return {request: list(starmap(PathStep, steps)) for request, steps in by_request.items()}


def steps_of(run: Run, turns: pl.LazyFrame) -> pl.DataFrame:
    """REQUEST and the fields of PathStep, in order."""
    wanted = turns.select(REQUEST).collect()
    few = pl.col("conversation").is_in(wanted["conversation"].unique().to_list())
    errors = _tags(run, "node_error").filter(few).group_by(*REQUEST, "node_id").agg(error=pl.first("value"))
    return (
        _nodes(run)
        .filter(few)
        .join(wanted.lazy(), on=REQUEST, how="semi", maintain_order="left")
        .group_by(*REQUEST, "node_id", maintain_order=True)
        .agg(title=_TITLE.first(), runs=pl.len(), elapsed_ms=pl.sum("elapsed_ms"), failed=NODE_FAILED.any())
        .join(errors, on=[*REQUEST, "node_id"], how="left", maintain_order="left")
        .collect()
    )


def node_traffic(run: Run) -> list[NodeTraffic]:
    """Every node that ran, the warm-up included."""
    key, number = ["target", "node_id"], pl.col("conversation")
    errors = _tags(run, "node_error").group_by(key).agg(pl.col("value").mode().min())
    counted = _nodes(run).group_by(key, maintain_order=True)
    rows = counted.agg(
        pl.col("title", "type").first(),
        runs=pl.len(),
        failed=NODE_FAILED.sum(),
        examples=number.head(_EXAMPLES_FROM).unique(maintain_order=True).head(_EXAMPLES),
        failed_examples=number.filter(NODE_FAILED)
        .head(_EXAMPLES_FROM)
        .unique(maintain_order=True)
        .head(_EXAMPLES),
    ).join(errors, on=key, how="left", maintain_order="left")
    return [NodeTraffic(*row) for row in rows.with_columns(_TITLE).drop("type").collect().iter_rows()]


def nodes_reached(run: Run, numbers: list[int]) -> list[tuple[int, str, str, bool]]:
    """Each conversation, target and node id of these conversations, and whether the node ever failed."""
    ours = _nodes(run).filter(pl.col("conversation").is_in(numbers))
    return (
        ours.group_by("conversation", "target", "node_id", maintain_order=True)
        .agg(NODE_FAILED.any())
        .collect()
        .rows()
    )


def _nodes(run: Run) -> pl.LazyFrame:
    return run.scan("nodes").filter(pl.col("node_id").is_not_null())


def _tags(run: Run, name: str) -> pl.LazyFrame:
    return run.scan("tags").filter(pl.col("name") == name, pl.col("node_id").is_not_null())
