"""The result of a capacity search: its curve, each step's endings and warnings, and what limited it."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.analysis.capacity.deciding import best_step, deciding_steps, limiting_step
from simulator.analysis.model import CapacityResult, CapacityStep
from simulator.core.language import tr, tr_plural, translate
from simulator.core.metrics import FAULTS
from simulator.views.limits import limit_sentence
from simulator.views.names import ending_with_code, listed, sentences, warning_text
from simulator.views.text import number, percent, plain_table, print_line, safe

_BAR_CELLS, _MANY_CACHED = 12, 0.25
_STYLES = {True: "green", False: "red", None: "yellow"}


def step_result(step: CapacityStep) -> str:
    result = {True: tr("holds"), False: tr("fails"), None: tr("unsure")}[step.passed]
    return tr("{result} (brief)", result=result) if step.brief else result


def step_line(step: CapacityStep) -> str:
    line = tr(
        "Step {stage}, {people:,} at once: {result}.",
        stage=step.stage,
        people=step.concurrency,
        result=step_result(step),
    )
    return sentences(
        line, None if step.passed or (step.passed is None and step.brief) else limit_sentence(step)
    )


def step_endings(step: CapacityStep) -> str:
    counts = sorted(step.termination_counts.items(), key=lambda item: -item[1])
    return listed(tr("{ending} {n:,}", ending=ending_with_code(cause), n=n) for cause, n in counts if n)


def step_faults(step: CapacityStep) -> str:
    shares = (f"{translate(FAULTS[name])} {percent(share)}" for name, share in step.faults.items())
    return sentences(
        tr("{rate} good replies a second.", rate=number(step.goodput)) if step.goodput is not None else None,
        tr("Of the replies: {faults}.", faults=listed(shares)) if step.faults else None,
        tr("{share} seem to come from a cache.", share=percent(step.cached_rate))
        if (step.cached_rate or 0) >= _MANY_CACHED
        else None,
    )


def fast_but_wrong(result: CapacityResult) -> str:
    if result.fast_up_to is None:
        return ""
    values = {"people": tr_plural("{n:,} person", "{n:,} people", result.fast_up_to), "n": result.capacity}
    if result.fast_is_floor:
        return tr("The bot is fast up to at least {people} at once, but right only up to {n:,}.", **values)
    return tr("The bot is fast up to {people} at once, but right only up to {n:,}.", **values)


def answers_sentence(result: CapacityResult) -> str:
    """Of the step that held. A run from before answers were compared has no `compared`."""
    if (best := best_step(result)) is None or best.compared is None:
        return ""
    if best.right:
        return tr(
            "Up to {n:,}, its answers were not measurably worse than with fewer people.", n=best.concurrency
        )
    return tr(
        "Whether its answers get worse under load is not known: too few replies could be compared with "
        "those at a lower load. Use a longer --step-duration. Or lower --min."
    )


def limit_sentences(result: CapacityResult) -> str:
    """What limited the search, and the detail. A search with no step makes no claim."""
    if not result.steps:
        return ""
    if step := limiting_step(result.steps):
        return sentences(limit_sentence(step), translate(result.detail))
    at_max = tr("The search ended at --max: the bot may take more.") if result.limited_by == "max" else None
    return sentences(at_max, translate(result.detail))


def queue_sentences(result: CapacityResult) -> str:
    if (queue := result.queue) is None:
        return ""
    flattens = tr(
        "Throughput flattens at about {rate} requests/s, and waiting begins above {in_flight:,} requests "
        "in flight.",
        rate=number(queue.requests_per_second),
        in_flight=queue.in_flight,
    )
    return sentences(flattens, translate(queue.advice))


def why_no_capacity(result: CapacityResult) -> str:
    if not result.steps:
        return tr("The search stopped before its first step ended, so nothing is known.")
    if (limiting_step(result.steps) or result.steps[0]).passed is not False:
        return tr("No capacity found: the lowest step could not be judged.")
    return tr("No capacity found: the lowest step did not hold.")


def print_capacity(result: CapacityResult, screen: Console) -> None:
    if steps := deciding_steps(result.steps):
        screen.print(_curve(steps, screen.width))
        screen.print()
        screen.print(_details(steps))
        screen.print()
    screen.print(safe(_headline(result), "bold"))
    if both := fast_but_wrong(result):
        print_line(screen, both, "bold")
    for text in filter(None, (limit_sentences(result), answers_sentence(result), queue_sentences(result))):
        print_line(screen, text)


def _curve(steps: Sequence[CapacityStep], width: int) -> Table:
    slowest = max(step.latency_ms.p95 or 0 for step in steps) or 1
    cancelled = [tr("cancelled\nrequests")] if any(step.cancelled_requests for step in steps) else []
    counts = (tr("people\nat once"), tr("requests\na second"), tr("in\nflight"), tr("failed\nrequests"))
    table = plain_table(*counts, *cancelled, tr("first token\np95 ms"), tr("reply\np95 ms"), left=0)
    # At 80 columns the bar gives up its room, so that no number has to.
    bar_cells = _BAR_CELLS if width >= 100 else 0
    table.add_column(no_wrap=True)
    for step in steps:
        bar = "█" * round(bar_cells * (step.latency_ms.p95 or 0) / slowest)
        table.add_row(
            *map(number, (step.concurrency, step.requests_per_second, step.in_flight)),
            percent(step.error_rate),
            *(number(step.cancelled_requests) for _ in cancelled),
            number(step.ttft_ms.p95),
            number(step.latency_ms.p95),
            Text(f"{bar.ljust(bar_cells)} {step_result(step)}", _STYLES[step.passed]),
        )
    return table


def _details(steps: Sequence[CapacityStep]) -> Table:
    table = plain_table(tr("people"), left=0)
    table.add_column(tr("how conversations ended, and warnings"), overflow="fold")
    for step in steps:
        table.add_row(number(step.concurrency), Text("\n").join(_detail_lines(step)))
    return table


def _detail_lines(step: CapacityStep) -> Iterator[Text]:
    yield safe(step_endings(step) or "-")
    if faults := step_faults(step):
        yield safe(faults)
    for item in step.warnings:
        yield safe(warning_text(item), "yellow")


def _headline(result: CapacityResult) -> str:
    if (best := best_step(result)) is None:
        return why_no_capacity(result)
    values = {
        "people": best.concurrency,
        "seconds": number(result.think_time),
        "rate": number(best.requests_per_second),
        "in_flight": number(best.in_flight),
    }
    if result.is_floor:
        return tr(
            "Capacity: at least {people:,} live conversations with {seconds} s of think time "
            "({rate} requests/s, {in_flight} in flight).",
            **values,
        )
    return tr(
        "Capacity: {people:,} live conversations with {seconds} s of think time "
        "({rate} requests/s, {in_flight} in flight).",
        **values,
    )
