"""What counts against a candidate besides its rows: new faults, and failing as much as a broken baseline."""

from collections.abc import Sequence

from simulator.analysis.compare.metrics import COST, NO_ANSWERS, RIGHT_ANSWERS, TOKENS
from simulator.analysis.compare.model import ChangedFinding, ComparedMetric
from simulator.analysis.compare.nodes import NodeMeasures
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.findings.kinds import kind_of
from simulator.core.language import english
from simulator.core.metrics import metric_named

_BROKEN = 0.9


def is_real(change: ChangedFinding, nodes: Sequence[NodeMeasures]) -> bool:
    """A node can come to look slow only because the others became quicker."""
    times = (node.time.estimate for node in nodes if node.names["node_id"] == change.finding.node_id)
    if change.change == "went" or not change.finding.node_id or (time := next(times, None)) is None:
        return True
    return kind_of(change.finding).is_new(time.baseline or 0, time.candidate or 0)


def withhold_gains(rows: Sequence[ComparedMetric], faults: Sequence[ChangedFinding]) -> None:
    """A reply that is cut off, or an apology, is quick and cheap."""
    answers_worse = any(row.verdict == "worse" and row.metric in (RIGHT_ANSWERS, NO_ANSWERS) for row in rows)
    if not answers_worse and all(kind_of(change.finding).part == "speed" for change in faults):
        return
    for row in rows:
        if row.verdict == "better" and (row.kind == "ms" or row.metric in (TOKENS, COST)):
            row.verdict = "inconclusive"
            row.note = english("It has a new problem, and a bad reply can be quicker and cheaper.")


def both_broken(pair: Pair) -> bool:
    failed = (side.values(metric_named("conversation_error_rate"))["value"] for side in pair.sides)
    return all(len(values) and values.sum() >= _BROKEN * len(values) for values in failed)
