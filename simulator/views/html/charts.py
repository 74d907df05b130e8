"""The data that assets/charts.js draws. Lists of targets are in the order of the run."""

from msgspec.structs import asdict

from simulator.analysis import series
from simulator.analysis.figures import Figures
from simulator.analysis.model import CapacityResult, Summary, TargetFigures
from simulator.core.endings import BOT_OUTCOMES
from simulator.store.run import Run
from simulator.views.html.wording import clip

MOST_PERSONAS = 16
MOST_NODES = 10


def chart_data(run: Run, summary: Summary) -> Figures:
    """A chart with nothing to draw is None."""
    names, targets = list(summary.targets), list(summary.targets.values())
    conversations, turns = run.scan("conversations"), run.scan("turns")
    return {
        "targets": names,
        "timeline": series.timeline(conversations, turns, names),
        "ttft_ms": series.histogram(turns, "ttft_ms", names),
        "latency_ms": series.histogram(turns, "latency_ms", names),
        "by_turn": _by_turn(targets),
        "turn_counts": series.turn_counts(conversations, names),
        "endings": _endings(targets),
        "nodes": _nodes(targets),
        "capacity": _capacity(summary.capacity),
    }


def _by_turn(targets: list[TargetFigures]) -> list[list[Figures]] | None:
    lines = [
        [{"turn": row.turn, **asdict(row.latency_ms)} for row in target.by_turn if row.latency_ms.n]
        for target in targets
    ]
    return lines if any(lines) else None


def _endings(targets: list[TargetFigures]) -> Figures | None:
    shares = [{row.persona: row.termination for row in target.by_persona} for target in targets]
    causes = [cause for cause in BOT_OUTCOMES if any(target.termination[cause] for target in targets)]
    if not causes:
        return None
    personas = list(dict.fromkeys(persona for found in shares for persona in found))[:MOST_PERSONAS]
    rows = [
        [target.termination, *(found.get(persona, {}) for persona in personas)]
        for target, found in zip(targets, shares, strict=True)
    ]
    return {
        "personas": [clip(persona) for persona in personas],
        "all_personas": max(target.personas for target in targets),
        "causes": causes,
        # By target and cause: the share of everyone, and then of each persona.
        "shares": [[[row.get(cause) for row in of_target] for cause in causes] for of_target in rows],
    }


def _nodes(targets: list[TargetFigures]) -> Figures | None:
    found = [{(node.node_id, node.title, node.type): node for node in target.nodes} for target in targets]
    timed = [(key, node) for nodes in found for key, node in nodes.items() if node.elapsed_ms.n]
    keys = list(dict.fromkeys(key for key, _ in sorted(timed, key=lambda item: -item[1].total_ms)))
    if not keys:
        return None
    shown = keys[:MOST_NODES]
    return {
        "titles": [clip(title or node_id or kind or "unnamed") for node_id, title, kind in shown],
        "more": len(keys) > MOST_NODES,
        "times": [[nodes[key].elapsed_ms if key in nodes else {} for key in shown] for nodes in found],
    }


def _capacity(capacity: CapacityResult | None) -> Figures | None:
    if not capacity or not capacity.steps:
        return None
    steps = sorted(capacity.steps, key=lambda step: step.concurrency)
    drawn = ("concurrency", "passed", "requests_per_second", "error_rate", "ttft_ms", "latency_ms")
    return {"capacity": capacity.capacity, "steps": [{key: getattr(s, key) for key in drawn} for s in steps]}
