"""What the report's comparison needs beyond the texts that it shares with the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from simulator.analysis.compare.model import Change, ComparedMetric, ComparedNode
from simulator.analysis.model import Comparison
from simulator.core.language import tr, tr_plural, translate
from simulator.core.metrics import NODE_METRICS, metric_named
from simulator.core.records import CHANGE_VERDICTS
from simulator.views import changes as changes
from simulator.views.compare import basis_texts, row_name, verdict_name
from simulator.views.names import listed, metric_name, sentences

_ALWAYS_SHOWN = ("ttft_ms.p50", "ttft_ms.p95", "latency_ms.p50", "latency_ms.p95", "error_rate")


def cards(
    comparison: Comparison, candidate: str
) -> Iterator[tuple[str, list[ComparedMetric], list[ComparedMetric]]]:
    """Each card's title; the rows in view, which changed or which everyone asks about; and the others."""
    groups: dict[str, Sequence[ComparedMetric]] = {
        tr("Metric"): comparison.comparisons,
        tr("Node"): comparison.nodes,
    }
    for title, rows in groups.items():
        own = [row for row in rows if row.candidate == candidate and not row.by_question]
        leading = [row for row in own if row.verdict in CHANGE_VERDICTS or row.metric in _ALWAYS_SHOWN]
        if own:
            yield title, leading, [row for row in own if row not in leading]


def tally(rows: Sequence[ComparedMetric]) -> str:
    counts = Counter(row.verdict for row in rows)
    verdicts = listed(f"{verdict_name(name)} {n:,}" for name, n in counts.items())
    return tr_plural(
        "{n:,} more row ({verdicts})", "{n:,} more rows ({verdicts})", len(rows), verdicts=verdicts
    )


def label(row: Change) -> str:
    return row_name(row) if isinstance(row, ComparedNode) else metric_name(row.metric)


def explanation(row: ComparedMetric) -> str:
    metric = NODE_METRICS[row.metric] if isinstance(row, ComparedNode) else metric_named(row.metric)
    return translate(metric.explanation)


def remark(row: ComparedMetric) -> str:
    """What the values cover, and why there is no verdict or what would give one."""
    needed = row.needed_conversations
    advice = tr("A verdict needs about {n:,} conversations each.", n=needed) if needed else ""
    return sentences(*basis_texts(row), translate(row.note) or advice)


def interval_marks(row: ComparedMetric) -> dict[str, float] | None:
    """Where a row's figures fall on a strip that has 0 in its middle, in percent of its width."""
    if row.low is None or row.high is None or row.difference is None:
        return None
    margin = row.margin or 0.0
    marks = {"low": row.low, "high": row.high, "difference": row.difference}
    reach = max(*map(abs, marks.values()), 3 * margin) or 1.0
    marks |= {"margin_low": -margin, "margin_high": margin}
    return {name: round(50 + 46 * value / reach, 2) for name, value in marks.items()}


def cited_conversations(comparison: Comparison) -> list[int]:
    """Those that the comparison links to, which the page should hold."""
    endings, replies = comparison.differing_endings.pairs, comparison.changed_replies.pairs
    questions = (row.candidate_conversation for own in comparison.questions for row in own.changes[:20])
    others = [*(row.conversation for row in endings), *(row.conversation for row in replies)]
    return list(dict.fromkeys([*questions, *others]))
