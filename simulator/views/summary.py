"""The closing summary. It fits a screen; summary.json and report.html hold the rest."""

from collections.abc import Iterable, Iterator, Mapping

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from simulator.analysis.model import ErrorGroup, StageFigures, Summary, TargetFigures, ThresholdResult
from simulator.core.endings import BOT_OUTCOMES, FAULT_OF
from simulator.core.metrics import FIGURES, QUANTILES, metric_named
from simulator.views.compare import print_comparison
from simulator.views.coverage import coverage_lines
from simulator.views.diversity import diversity_line
from simulator.views.findings import IN_SUMMARY, finding_lines
from simulator.views.retest import print_retest
from simulator.views.text import NOT_MEASURED, money, number, one_line, percent, plain_table, safe, timespan

_PERSONAS, _STAGES, _TURNS, _NODES, _ERRORS = 7, 8, 6, 3, 3
_LINES = 22
_MAIN_FACTS = ("Endings", "Warm-up", "Judge", "Throughput", "Tokens")
_STATUS_WORDS = {
    "interrupted": "Interrupted",
    "aborted": "Aborted",
    "budget": "Stopped at the budget",
    "failed": "Could not finish",
}
# The timings shown, each with the short name that tables use for it.
_TIMINGS = {"ttft_ms": " (TTFT)", "latency_ms": " (latency)", "queue_ms": "", "first_reasoning_ms": ""}


def print_summary(summary: Summary, screen: Console) -> None:
    several = len(summary.targets) > 1
    # Findings take their room from the details, which the report has too.
    for personas in (_PERSONAS, 3, 0):
        top = Group(*_top(summary, screen.width, personas))
        if not summary.findings or len(screen.render_lines(top)) <= max(screen.height - 3, _LINES):
            break
    screen.print(top)
    if summary.retried:
        causes = ", ".join(f"{count:,} × {cause}" for cause, count in summary.retried.items())
        screen.print(_labelled([("Retried", f"{causes} (replaced, so not in these figures)")]))
    screen.print()
    if summary.comparison:
        print_comparison(summary.comparison, screen, brief=True)
    if summary.retest:
        print_retest(summary.retest, screen, several=several)
    for item in summary.thresholds:
        screen.print(_threshold(item, several))
    if summary.status in _STATUS_WORDS:
        said = f"{_STATUS_WORDS[summary.status]}. {summary.detail or ''}"
        screen.print(safe(said.strip(), "bold red"), soft_wrap=True)


def print_warnings(summary: Summary, screen: Console) -> None:
    """A capacity search shows the warnings of its figures with each step, so only the others are left."""
    for item in (summary.capacity or summary).warnings:
        screen.print(
            safe(f"Warning ({item.code}): {item.message}", "yellow"), soft_wrap=not screen.is_terminal
        )


def _top(summary: Summary, width: int, personas: int) -> Iterator[RenderableType]:
    yield from finding_lines(summary, width)
    several = len(summary.targets) > 1
    if several:
        yield from _side_by_side(summary.targets)
    for name, figures in summary.targets.items():
        if not several:
            yield from _target(summary.name or summary.run, figures, personas)
        # The bot's own errors are among the findings.
        errors = [e for e in figures.errors if not (summary.findings and e.cause in BOT_OUTCOMES)]
        yield from _errors(errors[:1], width, f"{name}: ") if several else _errors(errors[:_ERRORS], width)
    if summary.coverage:
        shown = {
            finding.node_id
            for finding in (summary.findings or ())[:IN_SUMMARY]
            if finding.kind == "dead_branch"
        }
        yield from coverage_lines(summary.coverage, width, shown)


def _side_by_side(targets: Mapping[str, TargetFigures]) -> Iterator[RenderableType]:
    cancelled = ["cancelled"] if any(figures.cancelled_requests for figures in targets.values()) else []
    table = plain_table(
        "(ms)", "conversations", "requests", "failed", *cancelled, "TTFT p50", "p95", "latency p50", "p95"
    )
    for name, figures in targets.items():
        timings = (figures.ttft_ms.p50, figures.ttft_ms.p95, figures.latency_ms.p50, figures.latency_ms.p95)
        counts = map(number, (figures.conversations, figures.requests))
        table.add_row(
            one_line(name, 12, "bold"),
            *counts,
            percent(figures.error_rate),
            *(number(figures.cancelled_requests) for _ in cancelled),
            *map(number, timings),
        )
    yield table
    yield _labelled((name, _endings(figures)) for name, figures in targets.items())


def _target(title: str, figures: TargetFigures, personas: int) -> Iterator[RenderableType]:
    took = f" in {timespan(figures.seconds)}" if figures.seconds else ""
    counts = f": {figures.conversations:,} conversations, {figures.requests:,} requests{took}"
    failed = "" if figures.error_rate is None else f", {percent(figures.error_rate)} failed"
    cancelled = f", {figures.cancelled_requests:,} cancelled" if figures.cancelled_requests else ""
    yield Text.assemble(
        one_line(title, 40, "bold"),
        counts,
        (failed, "red" if figures.error_rate else ""),
        (cancelled, "yellow"),
    )
    if lost := figures.termination_counts["persona_error"]:
        yield Text(f"The persona model failed in {lost:,} of these conversations.", "red")
    yield _timings(figures)
    yield _labelled(fact for fact in _facts(figures) if personas == _PERSONAS or fact[0] in _MAIN_FACTS)
    if figures.by_stage:
        yield _stages(figures.by_stage)
    if figures.by_persona and personas:
        yield _personas(figures, personas)


def _labelled(facts: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim")
    table.add_column(overflow="fold")
    for label, text in facts:
        table.add_row(one_line(label, 12), safe(text))
    return table


def _errors(errors: list[ErrorGroup], width: int, prefix: str = "") -> Iterator[Text]:
    for error in errors:
        yield one_line(f"{prefix}{error.count:,} × {error.cause}: {error.detail}", width, "red")
        if error.advice:
            yield safe(f"  {error.advice}")


def _timings(figures: TargetFigures) -> Table:
    table = plain_table("ms", *QUANTILES, "max")
    for name, short_name in _TIMINGS.items():
        timing = figures.distribution(name)
        if name in ("ttft_ms", "latency_ms") or timing.n:
            values = [number(getattr(timing, statistic)) for statistic in (*QUANTILES, "max")]
            table.add_row(FIGURES[name].label + short_name, *(values if timing.n else [NOT_MEASURED]))
    if (uploads := figures.upload_ms).n:
        table.add_row("Upload of a file", *(number(getattr(uploads, name)) for name in (*QUANTILES, "max")))
    return table


def _facts(figures: TargetFigures) -> Iterator[tuple[str, str]]:
    if figures.conversations:
        yield "Endings", _endings(figures)
    if left_out := figures.warm_up_conversations:
        yield "Warm-up", f"{left_out:,} more conversations, left out"
    if (turns := figures.turns).n:
        mean, median, most = map(number, (turns.mean, turns.p50, turns.max))
        yield "Turns", f"mean {mean}, median {median}, most {most}"
    if figures.judge:
        rates = (f"{name} {percent(rate, NOT_MEASURED)}" for name, rate in figures.judge.items())
        yield "Judge", f"{', '.join(rates)} (model-judged)"
    if figures.requests_per_second:
        tokens = f", {number(figures.tokens_per_second)} tokens/s" if figures.tokens_per_second else ""
        rate = number(figures.requests_per_second)
        yield "Throughput", f"{rate} requests/s{tokens}, up to {figures.peak_in_flight:,} in flight"
    if len(timed := [turn for turn in figures.by_turn if turn.latency_ms.n]) > 1:
        shown = sorted({round(place * (len(timed) - 1) / (_TURNS - 1)) for place in range(_TURNS)})
        medians = (f"#{timed[index].turn} {number(timed[index].latency_ms.p50)}" for index in shown)
        yield "By turn", f"median ms {', '.join(medians)}"
    if nodes := [node for node in figures.nodes if node.elapsed_ms.n][:_NODES]:
        times = (f"{one_line(n.title or n.node_id, 16)} {number(n.elapsed_ms.p95)}" for n in nodes)
        yield "Slow nodes", f"p95 ms {', '.join(times)}"
    if usage := ", ".join(_usage(figures)):
        yield "Tokens", usage
    if not figures.by_stage and (line := diversity_line(figures.diversity)):
        yield "Diversity", line


def _endings(figures: TargetFigures) -> str:
    """An ending that says nothing about the bot has no share, so whose fault it is stands there instead."""
    counts = sorted(figures.termination_counts.items(), key=lambda item: -item[1])
    notes = FAULT_OF | {cause: percent(figures.termination[cause]) for cause in BOT_OUTCOMES}
    return ", ".join(f"{cause} {count:,} ({notes[cause]})" for cause, count in counts if count)


def _usage(figures: TargetFigures) -> Iterator[str]:
    sides = (
        ("bot", figures.bot_tokens, figures.bot_cost, figures.bot_currency),
        ("personas", figures.persona_tokens, figures.persona_cost_usd, "USD"),
    )
    for side, tokens, cost, currency in sides:
        if tokens is not None:
            yield f"{side} {tokens:,}" + (f" ({money(cost, currency)})" if cost else "")


def _stages(stages: list[StageFigures]) -> Table:
    table = plain_table("Stage", "requests", "req/s", "in flight", "TTFT p95", "latency p95", "failed")
    for stage in stages[:_STAGES]:
        counts = (stage.stage, stage.requests, stage.requests_per_second, stage.peak_in_flight)
        timings = (stage.ttft_ms.p95, stage.latency_ms.p95)
        table.add_row(*map(number, (*counts, *timings)), percent(stage.error_rate))
    if len(stages) > _STAGES:
        table.add_row(f"+{len(stages) - _STAGES} more", style="dim")
    return table


def _personas(figures: TargetFigures, most: int) -> Table:
    table = plain_table("Persona", "Commonest ending", "count", "turns", "latency p95", "failed", left=2)
    for persona in figures.by_persona[:most]:
        cause, share = max(persona.termination.items(), key=lambda item: item[1] or 0)
        table.add_row(
            one_line(persona.persona, 20),
            f"{cause} {percent(share)}" if share else "-",
            number(persona.conversations),
            number(persona.turns.mean),
            number(persona.latency_ms.p95 if persona.latency_ms else None),
            percent(persona.error_rate),
        )
    if figures.personas > most:
        table.add_row(f"+{figures.personas - most:,} more", style="dim")
    return table


def _threshold(item: ThresholdResult, several: bool) -> Text:
    word, style = {True: ("PASS", "green"), False: ("FAIL", "bold red"), None: ("UNSURE", "yellow")}[
        item.passed
    ]
    kind = metric_named(item.metric).kind
    value = (percent if kind == "share" else number)(item.value, NOT_MEASURED)
    unit = " ms" if kind == "ms" and item.value is not None else ""
    why = f"; {item.reason}" if item.reason and (item.value is not None or item.passed is False) else ""
    return Text.assemble(
        (word, style), safe(f" {item.target + ': ' if several else ''}{item.rule} ({value}{unit}{why})")
    )
