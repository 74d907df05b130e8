"""A node that is slow whenever it runs."""

import math
from collections.abc import Iterator
from statistics import median

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED, NODE_TITLE
from simulator.analysis.findings.kind import Kind, is_gone, node_ran, of_time
from simulator.analysis.findings.kinds.node_failed import node_times
from simulator.analysis.findings.rule import REQUEST, TURN, Fault, TargetRows, shortened
from simulator.analysis.retest.model import Subject
from simulator.core.language import english_template

_WRITERS = ("llm", "agent")
_MODELS = (*_WRITERS, "question-classifier", "parameter-extractor")
# Their time is that of other nodes, or of a person.
_NOT_THEIR_OWN = ("iteration", "loop", "answer", "end", "human-input")
# A node is slow from this many times the time of the app's models, and never below the floor.
_FACTOR, _FLOOR_MS = 4, 300.0
# With no model to compare with, or however slow the models are.
_SLOW_MS, _ALWAYS_SLOW_MS, _SLOW_MODEL_MS = 2000.0, 5000.0, 60_000.0
# Among other nodes, the same time can look slow. In a retest, one is new from this many times its old time.
_SLOWER = 1.5

_SLOW = english_template(
    "The node “{node}” is slow whenever it runs: it took about {seconds} s in {count} of {total} "
    "conversations."
)
_SLOW_MODEL_ADVICE = english_template(
    "Open “{node}” in Dify. Try a faster model, a shorter prompt, or less reasoning."
)
_SLOW_ADVICE = english_template(
    "Open “{node}” in Dify, and time what it calls. If it cannot be faster, tell the person to wait first."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    elapsed = pl.col("elapsed_ms")
    timed = rows.measured(rows.scan("nodes").filter(~NODE_FAILED, elapsed.is_not_null()))
    nodes = rows.node_totals.select("node_id", "type", "elapsed_ms").drop_nulls("elapsed_ms").rows()
    for node_id, kind, mean in nodes:
        others = {other: (of, ms) for other, of, ms in nodes if other != node_id and of in _MODELS}
        limit, peers = _limit(kind, others)
        if kind in _NOT_THEIR_OWN or mean < limit:
            continue
        runs = timed.filter(node_id=node_id).select(*REQUEST, elapsed).collect()
        quickest, typical = runs.select(low=elapsed.quantile(0.1, "lower"), typical=elapsed.median()).row(0)
        # One or two runs can be slow by chance.
        if quickest < limit * (2 if len(runs) < 3 and peers else 1):
            continue
        if kind in _WRITERS and typical < _SLOW_MODEL_MS and _only_writes_more(rows, runs, timed, peers):
            continue
        title = rows.scan("nodes").filter(node_id=node_id).select(NODE_TITLE).head(1)
        values = {
            "node": shortened(title.collect(engine="streaming").item()),
            "seconds": f"{typical / 1000:,.1f}",
        }
        advice = _SLOW_MODEL_ADVICE if kind in _MODELS else _SLOW_ADVICE
        yield Fault("slow_node", (node_id,), _SLOW, advice, runs, values, node_id, harm=1)


def _limit(kind: str | None, models: dict[str, tuple[str, float]]) -> tuple[float, list[str]]:
    """The time from which a node of this type is slow, and the nodes that it is compared with."""
    peers = [node_id for node_id, (of, _) in models.items() if of in _WRITERS]
    if not peers:
        return _SLOW_MODEL_MS if kind in _MODELS else _SLOW_MS, peers
    usual = median(models[node_id][1] for node_id in peers)
    return min(max(_FACTOR * usual, _FLOOR_MS), _SLOW_MODEL_MS if kind in _MODELS else _ALWAYS_SLOW_MS), peers


def _only_writes_more(rows: TargetRows, runs: pl.DataFrame, timed: pl.LazyFrame, peers: list[str]) -> bool:
    """A model that writes a long answer takes longer than one that says goodbye."""

    def ms_per_character(some: pl.DataFrame) -> float:
        lengths = rows.turns_of(some).select(*REQUEST, length=pl.col("bot_message").str.len_chars()).collect()
        pace = some.join(lengths, on=REQUEST).select(
            (pl.col("elapsed_ms") / pl.col("length").clip(1)).median()
        )
        return float(pace.item() or 0)

    others = timed.filter(pl.col("node_id").is_in(peers)).select(*REQUEST, "elapsed_ms").head(500).collect()
    # A peer in the same request has the same reply, which says nothing about how much each wrote.
    apart = others.join(runs, on=TURN, how="anti")
    return apart.is_empty() or ms_per_character(runs.head(500)) < _FACTOR / 2 * ms_per_character(apart)


def _half_its_time(subject: Subject, _rows: TargetRows, runs: pl.DataFrame) -> pl.DataFrame:
    subject.typical_ms = typical = runs.select(pl.median("elapsed_ms")).item()
    subject.limit_ms = typical and typical / 2
    return runs


def _thresholds(subject: Subject, node: str | None) -> list[str]:
    return [*is_gone(subject, node), f"nodes.{node}.elapsed_ms.p50 < {math.ceil(subject.limit_ms or 0)}ms"]


KIND = Kind(
    _find,
    "speed",
    prepare=_half_its_time,
    outcome=lambda replay: of_time(replay, max(node_times(replay), default=None)),
    is_new=lambda then, now: now >= _SLOWER * then,
    expect=node_ran,
    thresholds=_thresholds,
)
