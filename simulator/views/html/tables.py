"""Which rows the page's tables have."""

from collections import Counter
from collections.abc import Iterator

from simulator.analysis.figures import Figures
from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.views.html.wording import counted, money, number, percent

_ALWAYS_COMPARED = ("ttft_ms.p50", "ttft_ms.p95", "latency_ms.p50", "latency_ms.p95", "error_rate")
_ALWAYS = {"ttft_ms": "Time to first token", "latency_ms": "Whole reply"}
_WHERE_MEASURED = {
    "queue_ms": "Wait in the bot's queue",
    "first_reasoning_ms": "Time to first reasoning",
    "max_gap_ms": "Longest pause in a reply",
    "connect_ms": "Connecting",
    "persona_ms": "Persona writing (not the bot)",
    "late_ms": "Sent late by (not the bot)",
}


def timings(targets: dict[str, Figures]) -> dict[str, str]:
    measured = [name for name in _WHERE_MEASURED if any(target[name]["n"] for target in targets.values())]
    return _ALWAYS | {name: _WHERE_MEASURED[name] for name in measured}


def totals(targets: dict[str, Figures]) -> Iterator[tuple[str, list[str]]]:
    """Each row's label, and a cell for each target."""
    every = targets.values()
    yield "Requests", [number(target["requests"]) for target in every]
    yield "Failed requests", [number(target["failed_requests"]) for target in every]
    for cause in CAUSES:
        if any(target["termination_counts"][cause] for target in every):
            yield f"Ended in {cause}", [_ending(target, cause) for target in every]
    yield "Bot tokens", [number(target["bot_tokens"]) for target in every]
    yield "Bot cost", [money(target["bot_cost"], target["bot_currency"]) for target in every]
    if any(target["persona_tokens"] for target in every):
        yield "Persona tokens", [number(target["persona_tokens"]) for target in every]
        yield "Persona cost", [money(target["persona_cost_usd"]) for target in every]


def _ending(target: Figures, cause: str) -> str:
    count, share = number(target["termination_counts"][cause]), target["termination"][cause]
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
