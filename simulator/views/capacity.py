"""The result of a capacity search: its curve, each step's endings and warnings, and what limited it."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.analysis.model import CapacityResult, CapacityStep
from simulator.views.text import number, percent, plain_table, safe

_BAR_CELLS = 12
_OUTCOMES = {True: ("holds", "green"), False: ("fails", "red"), None: ("unsure", "yellow")}
_LIMITS = {
    "max": "Limited by --max: the bot may take more.",
    "simulator": "Limited by the simulator, not the bot.",
    "canned_replies": "Limited by stuck or canned replies.",
}


def step_line(step: CapacityStep) -> str:
    why = f" ({step.limited_by})" if step.limited_by else ""
    return f"Step {step.stage}, {step.concurrency:,} live: {_OUTCOMES[step.passed][0]}{why}"


def step_endings(step: CapacityStep) -> str:
    counts = sorted(step.termination_counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{cause} {count:,}" for cause, count in counts if count)


def limit_sentences(result: CapacityResult) -> str:
    """What limited the search, and the detail. A search with no step makes no claim."""
    if not result.steps:
        return ""
    limit = result.limited_by and _LIMITS.get(result.limited_by, f"Limited by {result.limited_by}.")
    return " ".join(filter(None, (limit, result.detail)))


def queue_sentences(result: CapacityResult) -> str:
    if (queue := result.queue) is None:
        return ""
    return (
        f"Throughput flattens at about {number(queue.requests_per_second)} requests/s, and waiting begins "
        f"above {queue.in_flight:,} requests in flight. {queue.advice}"
    )


def why_no_capacity(result: CapacityResult) -> str:
    if not result.steps:
        return "The search stopped before its first step ended, so nothing is known."
    if result.steps[0].passed is None:
        return "No capacity found: the lowest step could not be judged."
    return "No capacity found: the lowest step did not hold."


def print_capacity(result: CapacityResult, screen: Console) -> None:
    if steps := sorted(result.steps, key=lambda step: step.concurrency):
        screen.print(_curve(steps))
        screen.print()
        screen.print(_details(steps))
        screen.print()
    screen.print(safe(_headline(result), "bold"))
    if limit := limit_sentences(result):
        screen.print(safe(limit), soft_wrap=not screen.is_terminal)
    if queue := queue_sentences(result):
        screen.print(safe(queue), soft_wrap=not screen.is_terminal)


def _curve(steps: Sequence[CapacityStep]) -> Table:
    slowest = max(step.latency_ms.p95 or 0 for step in steps) or 1
    cancelled = ["cancelled"] if any(step.cancelled_requests for step in steps) else []
    table = plain_table("live", "req/s", "in flight", "failed", *cancelled, "TTFT p95", "latency p95", left=0)
    table.add_column("ms")
    table.add_column()
    for step in steps:
        word, style = _OUTCOMES[step.passed]
        table.add_row(
            *map(number, (step.concurrency, step.requests_per_second, step.in_flight)),
            percent(step.error_rate),
            *(number(step.cancelled_requests) for _ in cancelled),
            number(step.ttft_ms.p95),
            number(step.latency_ms.p95),
            Text("█" * round(_BAR_CELLS * (step.latency_ms.p95 or 0) / slowest), style),
            Text(word, style),
        )
    return table


def _details(steps: Sequence[CapacityStep]) -> Table:
    table = plain_table("live", left=0)
    table.add_column("endings and warnings", overflow="fold")
    for step in steps:
        table.add_row(number(step.concurrency), Text("\n").join(_detail_lines(step)))
    return table


def _detail_lines(step: CapacityStep) -> Iterator[Text]:
    yield safe(step_endings(step) or "-")
    for item in step.warnings:
        yield safe(f"Warning ({item.code}): {item.message}", "yellow")


def _headline(result: CapacityResult) -> str:
    if (best := result.best_step) is None:
        return why_no_capacity(result)
    state = "at least " if result.is_floor else ""
    return (
        f"Capacity: {state}{best.concurrency:,} live conversations "
        f"with {number(result.think_time)} s of think time "
        f"({number(best.requests_per_second)} requests/s, {number(best.in_flight)} in flight)."
    )
