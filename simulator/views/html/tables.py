"""Which rows the page's tables have."""

from collections.abc import Iterator

from simulator.analysis.model import BriefDistribution, TargetFigures
from simulator.core.language import tr
from simulator.core.metrics import TIMINGS
from simulator.views.html.wording import milliseconds, money, number
from simulator.views.names import metric_name, node_names

MOST_NODES = 10
_ALWAYS_TIMED = ("ttft_ms", "latency_ms")


def timings(targets: dict[str, TargetFigures]) -> list[str]:
    """The timings that have a row."""
    return [
        name
        for name in TIMINGS
        if name in _ALWAYS_TIMED or any(target.distribution(name).n for target in targets.values())
    ]


def statistics() -> dict[str, str]:
    """The columns of a timing, with their labels."""
    percentiles = {name: name for name in ("p90", "p95", "p99")}
    return {"p50": tr("Median"), **percentiles, "max": tr("Longest"), "mean": tr("Mean"), "n": tr("Requests")}


def slow_nodes(targets: dict[str, TargetFigures]) -> list[tuple[str, list[BriefDistribution | None]]]:
    """Each node's name and its times in every target. They are ranked by p95, which is the bar."""
    found = []
    for target in targets.values():
        names = node_names(target.nodes)
        found.append({names[node.node_id]: node.elapsed_ms for node in target.nodes if node.elapsed_ms.n})
    ranked = sorted((item for nodes in found for item in nodes.items()), key=lambda item: -(item[1].p95 or 0))
    return [(name, [nodes.get(name) for nodes in found]) for name in list(dict(ranked))[:MOST_NODES]]


def totals(targets: dict[str, TargetFigures]) -> Iterator[tuple[str, list[str]]]:
    """Each row's label, and a cell for each target."""
    every = targets.values()
    yield tr("Turns in a conversation, mean"), [number(target.turns.mean) for target in every]
    yield tr("Requests, with resent ones"), [number(target.requests) for target in every]
    yield tr("Failed requests"), [number(target.failed_requests) for target in every]
    if any(target.cancelled_requests for target in every):
        yield tr("Requests cut off by the end of the run"), [number(t.cancelled_requests) for t in every]
    if any(target.upload_ms.n for target in every):
        yield tr("Upload of a file, median"), [milliseconds(target.upload_ms.p50) for target in every]
        yield tr("Upload of a file, p95"), [milliseconds(target.upload_ms.p95) for target in every]
    yield metric_name("bot_tokens"), [number(target.bot_tokens) for target in every]
    yield metric_name("bot_cost"), [money(target.bot_cost, target.bot_currency) for target in every]
    if any(target.persona_tokens for target in every):
        yield metric_name("persona_tokens"), [number(target.persona_tokens) for target in every]
        yield metric_name("persona_cost_usd"), [money(target.persona_cost_usd) for target in every]
