"""Which rows the page's tables have."""

from collections.abc import Iterator

from simulator.analysis.model import TargetFigures
from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.core.metrics import FIGURES, TIMINGS
from simulator.views.html.wording import money, number, percent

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
    if any(target.upload_ms.n for target in every):
        yield "Upload of a file, median ms", [number(target.upload_ms.p50) for target in every]
        yield "Upload of a file, p95 ms", [number(target.upload_ms.p95) for target in every]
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
