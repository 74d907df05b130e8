"""Which rows the page's tables have."""

from collections import Counter
from collections.abc import Iterator

from simulator.analysis.figures import Figures
from simulator.analysis.model import TargetFigures
from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.core.metrics import FIGURES, TIMINGS
from simulator.views.html.wording import counted, money, number, percent

_ALWAYS_COMPARED = ("ttft_ms.p50", "ttft_ms.p95", "latency_ms.p50", "latency_ms.p95", "error_rate")
_ALWAYS_TIMED = ("ttft_ms", "latency_ms")


def timings(targets: dict[str, TargetFigures]) -> dict[str, str]:
    """The label of each timing that has a row."""
    return {
        name: FIGURES[name].label
        for name in TIMINGS
        if name in _ALWAYS_TIMED or any(target.distribution(name).n for target in targets.values())
    }


def totals(targets: dict[str, TargetFigures]) -> Iterator[tuple[str, list[str]]]:
    """Each row's label, and a cell for each target."""
    every = targets.values()
    yield FIGURES["requests"].label, [number(target.requests) for target in every]
    yield "Failed requests", [number(target.failed_requests) for target in every]
    for cause in CAUSES:
        if any(target.termination_counts[cause] for target in every):
            yield f"Ended in {cause}", [_ending(target, cause) for target in every]
    yield FIGURES["bot_tokens"].label, [number(target.bot_tokens) for target in every]
    yield FIGURES["bot_cost"].label, [money(target.bot_cost, target.bot_currency) for target in every]
    if any(target.persona_tokens for target in every):
        yield FIGURES["persona_tokens"].label, [number(target.persona_tokens) for target in every]
        yield FIGURES["persona_cost_usd"].label, [money(target.persona_cost_usd) for target in every]


def _ending(target: TargetFigures, cause: str) -> str:
    count, share = number(target.termination_counts[cause]), target.termination[cause]
    return f"{count} ({percent(share)})" if cause in BOT_OUTCOMES and share is not None else count


def verdicts(comparisons: list[Figures], candidate: str) -> tuple[list[Figures], list[Figures]]:
    """The rows in view, which are those that moved and those that everyone asks about; and the others."""
    leading: list[Figures] = []
    others: list[Figures] = []
    for row in comparisons:
        if row["candidate"] == candidate:
            moved = row["verdict"] not in ("same", "inconclusive")
            (leading if moved or row["metric"] in _ALWAYS_COMPARED else others).append(row)
    return leading, others


def verdict_tally(rows: list[Figures]) -> str:
    counts = Counter(row["verdict"] for row in rows)
    return f"{counted(len(rows), 'more metric')}: " + ", ".join(f"{n} {name}" for name, n in counts.items())
