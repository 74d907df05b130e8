"""The data that assets/charts.js draws. Lists of targets are in the order of the run."""

from collections.abc import Iterator

from msgspec.structs import asdict

from simulator.analysis.capacity.deciding import deciding_steps, limiting_step
from simulator.analysis.figures import series
from simulator.analysis.figures.faults import with_faults
from simulator.analysis.figures.target import Figures, requests_of
from simulator.analysis.model import CapacityResult, CapacityStep, Summary, TargetFigures
from simulator.core.language import translate
from simulator.core.metrics import FAULTS, metric_named
from simulator.scenario.rules import parse_rule
from simulator.store.run import Run
from simulator.views.limits import amount_beside, limiting_rule
from simulator.views.names import metric_name

# The curve always has these. Any other figure gets a panel only if it limited the search.
_ON_THE_CURVE = (
    *("requests_per_second", "goodput", "error_rate"),
    *("ttft_ms.p50", "ttft_ms.p95", "latency_ms.p50", "latency_ms.p95"),
)


def chart_data(run: Run, summary: Summary) -> Figures:
    """A chart with nothing to draw is None."""
    names, targets = list(summary.targets), list(summary.targets.values())
    conversations, turns = run.scan("conversations"), run.scan("turns")
    return {
        "timeline": series.timeline(conversations, with_faults(run, requests_of(run)), names),
        "fault_names": {name: translate(label) for name, label in FAULTS.items()},
        "ttft_ms": series.histogram(turns, "ttft_ms", names),
        "latency_ms": series.histogram(turns, "latency_ms", names),
        "by_turn": _by_turn(targets),
        "turn_counts": series.turn_counts(conversations, names),
        "capacity": _capacity(summary.capacity),
    }


def _by_turn(targets: list[TargetFigures]) -> list[list[Figures]] | None:
    lines = [
        [{"turn": row.turn, **asdict(row.latency_ms)} for row in target.by_turn if row.latency_ms.n]
        for target in targets
    ]
    return lines if any(lines) else None


def _capacity(capacity: CapacityResult | None) -> Figures | None:
    if not capacity or not capacity.steps:
        return None
    steps = deciding_steps(capacity.steps)
    figures = dict.fromkeys(metric.partition(".")[0] for metric in _ON_THE_CURVE)
    return {
        "capacity": capacity.capacity,
        "steps": [
            {key: getattr(step, key) for key in ("concurrency", "passed", "faults", *figures)}
            for step in steps
        ],
        "limits": list(_limits(capacity, steps)),
    }


def _limits(capacity: CapacityResult, steps: list[CapacityStep]) -> Iterator[Figures]:
    last = limiting_step(capacity.steps)
    limiting = last and limiting_rule(last)
    texts = (row.rule for step in steps for row in step.thresholds if row.metric in _ON_THE_CURVE)
    rules = {text: parse_rule(text) for text in texts} | ({limiting.text: limiting} if limiting else {})
    for rule in rules.values():
        kind, name = metric_named(rule.metric).kind, metric_name(rule.metric)
        limit = {"metric": rule.metric, "limit": rule.limit, "text": amount_beside(rule.limit, None, kind)}
        if rule.metric in _ON_THE_CURVE:
            yield limit
        else:
            values = [next((row.value for row in s.thresholds if row.rule == rule.text), None) for s in steps]
            title = f"{rule.subject}: {name}" if rule.subject else name
            yield limit | {"title": title, "kind": kind, "values": values}
