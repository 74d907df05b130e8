"""The result of a capacity search: its curve, and what limited it."""

from rich.console import Console
from rich.text import Text

from simulator.analysis.model import CapacityResult, CapacityStep
from simulator.views.text import number, percent, plain_table, safe

_BAR_CELLS = 12
_OUTCOMES = {True: ("holds", "green"), False: ("fails", "red"), None: ("unsure", "yellow")}


def step_line(step: CapacityStep) -> str:
    why = f" ({step.limited_by})" if step.limited_by else ""
    return f"Step {step.stage}, {step.concurrency:,} live: {_OUTCOMES[step.passed][0]}{why}"


def print_capacity(result: CapacityResult, screen: Console) -> None:
    steps = sorted(result.steps, key=lambda step: step.concurrency)
    slowest = max((step.latency_ms.p95 or 0 for step in steps), default=0) or 1
    table = plain_table("live", "req/s", "in flight", "failed", "TTFT p95", "latency p95", left=0)
    table.add_column("ms")
    table.add_column()
    for step in steps:
        word, style = _OUTCOMES[step.passed]
        latency = step.latency_ms.p95
        table.add_row(
            *map(number, (step.concurrency, step.requests_per_second, step.in_flight)),
            percent(step.error_rate),
            number(step.ttft_ms.p95),
            number(latency),
            Text("█" * round(_BAR_CELLS * (latency or 0) / slowest), style),
            Text(word, style),
        )
    screen.print(table)
    screen.print()
    screen.print(safe(_headline(result), "bold"))
    limits = {"max": "--max: the bot may take more", "simulator": "the simulator, not the bot"}
    screen.print(
        safe(f"Limited by {limits.get(result.limited_by or '', result.limited_by)}. {result.detail or ''}")
    )


def _headline(result: CapacityResult) -> str:
    best = result.best_step
    if best is None:
        return "No capacity found: the lowest step did not hold the thresholds."
    state = "at least " if result.is_floor else ""
    return (
        f"Capacity: {state}{best.concurrency:,} live conversations "
        f"with {number(result.think_time)} s of think time "
        f"({number(best.requests_per_second)} requests/s, {number(best.in_flight)} in flight)."
    )
