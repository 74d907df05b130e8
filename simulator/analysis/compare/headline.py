"""The result in plain words."""

from collections.abc import Iterator, Sequence

from simulator.analysis.compare.metrics import ERROR_RATES, counts_failures
from simulator.analysis.comparison import ComparedMetric, ComparedNode
from simulator.core.metrics import NODE_TIME, metric_named
from simulator.core.records import CHANGE_VERDICTS

_MOST_NAMED, _LONGEST_TITLE = 3, 40
_VERBS = {"worse": "worse in", "better": "better in", "changed": "different in"}


def headline(baseline: str, candidate: str, rows: Sequence[ComparedMetric], *, more_canned: bool) -> str:
    """`rows` are those of this pair: its metrics, then its nodes."""
    clauses = "; ".join(_clauses(rows))
    changes = f"Against {baseline}, {candidate} is {clauses}." if clauses else ""
    if more_canned:
        return f"{changes} {candidate} gives more stuck or canned replies than {baseline}.".strip()
    return changes or _no_change(baseline, candidate, rows)


def _no_change(baseline: str, candidate: str, rows: Sequence[ComparedMetric]) -> str:
    if all(row.difference is None for row in rows):
        return f"{candidate} cannot be compared with {baseline}: nothing was measured for both."
    inconclusive = [row for row in rows if row.verdict == "inconclusive"]
    if not inconclusive:
        return f"{candidate} is the same as {baseline} in everything compared."
    needs = sorted(row.needed_conversations for row in inconclusive if row.needed_conversations)
    advice = f" Try about {needs[(len(needs) - 1) // 2]:,} conversations each." if needs else ""
    if len(inconclusive) == len(rows):
        return f"There is too little data to tell {candidate} from {baseline}.{advice}"
    return (
        f"No difference was found between {baseline} and {candidate}, but {len(inconclusive)} of {len(rows)} "
        f"metrics {'is' if len(inconclusive) == 1 else 'are'} inconclusive.{advice}"
    )


def _clauses(rows: Sequence[ComparedMetric]) -> Iterator[str]:
    for verdict in CHANGE_VERDICTS:
        topics: dict[str, ComparedMetric] = {}
        # Shares come first: that a bot fails matters more than how fast it does so.
        for row in sorted(rows, key=lambda row: row.kind != "share"):
            if row.verdict == verdict:
                topics.setdefault(_topic(row, rows), row)
        named = [f"{topic} ({_change(row)})" for topic, row in topics.items()]
        if len(named) > _MOST_NAMED + 1:
            named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED} more"]
        if named:
            listed = f"{', '.join(named[:-1])} and {named[-1]}" if len(named) > 1 else named[0]
            yield f"{_VERBS[verdict]} {listed}"


def _topic(row: ComparedMetric, rows: Sequence[ComparedMetric]) -> str:
    if isinstance(row, ComparedNode):
        title = " ".join((row.title or row.node_id or "").split())[:_LONGEST_TITLE]
        return (
            f'the time of node "{title}"' if row.metric == NODE_TIME.name else f'failures of node "{title}"'
        )
    metric = metric_named(row.metric)
    if metric.figure == "judge":
        return f'"{metric.part}"'
    # An error rate that moved already covers each kind of failure.
    if counts_failures(metric) and any(r.metric in ERROR_RATES and r.verdict == row.verdict for r in rows):
        metric = metric_named(ERROR_RATES[0])
    return metric.topic or metric.name.removesuffix(f".{metric.part}")


def _change(row: ComparedMetric) -> str:
    difference = row.difference or 0.0
    if row.kind == "share":
        return f"{difference * 100:+.1f}".removesuffix(".0") + " points"
    statistic = row.metric.partition(".")[2]
    prefix = f"{statistic} " if statistic not in ("", "mean") else ""
    if not row.baseline_value:
        return f"{prefix}up from 0"
    relative = difference / row.baseline_value
    return prefix + (
        f"{relative:+,.0%}" if 0.02 <= abs(relative) < 0.99 or relative > 1 else f"{relative:+.1%}"
    )
