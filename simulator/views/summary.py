"""The closing summary. It fits a screen; summary.json and report.html hold the rest."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.text import Text

from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.model import ErrorGroup, Summary, TargetFigures, ThresholdResult
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import tr, tr_plural, translate
from simulator.core.metrics import metric_named
from simulator.views import summary_tables as tables
from simulator.views.answers import answer_lines
from simulator.views.compare import print_comparison
from simulator.views.coverage import coverage_lines
from simulator.views.findings import IN_SUMMARY, finding_lines
from simulator.views.labelled import label_sentences
from simulator.views.names import ending_with_code, listed, sentences, warning_text
from simulator.views.realism import realism_lines
from simulator.views.retest import print_retest
from simulator.views.text import not_measured, number, one_line, percent, print_line, safe, timespan
from simulator.views.verdict import verdict_lines

_PERSONAS, _ERRORS, _LINES = 7, 3, 22


def print_summary(summary: Summary, screen: Console) -> None:
    several = len(summary.targets) > 1
    # Findings take their room from the details, which the report has too.
    for personas in (_PERSONAS, 3, 0):
        top = Group(*_top(summary, screen.width, personas))
        if not summary.findings or len(screen.render_lines(top)) <= max(screen.height - 3, _LINES):
            break
    screen.print(top)
    for name, figures in summary.targets.items():
        if figures.realism:
            screen.print()
            screen.print(
                Group(*realism_lines(figures.realism, f"{name}: " * several, with_table=not several))
            )
    if summary.retried:
        causes = listed(f"{count:,} × {cause}" for cause, count in summary.retried.items())
        replaced = tr("{causes} (replaced, so not in these figures)", causes=causes)
        screen.print(tables.labelled([(tr("Retried"), replaced)]))
    if summary.labels:
        screen.print(safe(sentences(*label_sentences(summary.labels))))
    screen.print()
    if summary.comparison:
        print_comparison(summary.comparison, screen, brief=True)
    if summary.retest:
        print_retest(summary.retest, screen, several=several)
    for item in summary.thresholds:
        screen.print(_threshold(item, several))
    if status := _status(summary.status):
        print_line(screen, sentences(status, translate(summary.detail)), "bold red")


def print_warnings(summary: Summary, screen: Console) -> None:
    """A capacity search shows the warnings of its figures with each step, so only the others are left."""
    for item in (summary.capacity or summary).warnings:
        print_line(screen, warning_text(item), "yellow")


def _top(summary: Summary, width: int, personas: int) -> Iterator[RenderableType]:
    several = len(summary.targets) > 1
    prefixes = {name: f"{name}: " if several else "" for name in summary.targets}
    yield from verdict_lines(summary.verdict)
    yield from answer_lines(summary)
    yield from finding_lines(summary, width)
    if several:
        yield from tables.side_by_side(summary.targets)
    for name, figures in summary.targets.items():
        if not several:
            yield from _target(summary.name or summary.run, figures, width, personas)
        # The bot's own errors are among the findings.
        errors = [e for e in figures.errors if not (summary.findings and e.cause in BOT_OUTCOMES)]
        for error in errors[: 1 if several else _ERRORS]:
            yield from _error(error, prefixes[name])
    if summary.coverage:
        shown = {
            finding.node_id for finding in summary.findings[:IN_SUMMARY] if kind_of(finding).needs == "dsl"
        }
        yield from coverage_lines(summary.coverage, width, shown)


def _target(title: str, figures: TargetFigures, width: int, personas: int) -> Iterator[RenderableType]:
    yield Text.assemble(one_line(title, 60, "bold"), ": ", _counts(figures))
    if lost := figures.termination_counts["persona_error"]:
        yield Text(tr("The persona model failed in {lost:,} of these conversations.", lost=lost), "red")
    yield tables.timings(figures)
    yield tables.facts(figures, width, brief=personas < _PERSONAS)
    if figures.by_stage:
        yield tables.stages(figures.by_stage)
    if figures.by_persona and personas:
        yield tables.personas(figures, personas)


def _counts(figures: TargetFigures) -> Text:
    requests = tr_plural("{n:,} request", "{n:,} requests", figures.requests)
    if figures.seconds:
        requests = tr("{requests} in {time}", requests=requests, time=timespan(figures.seconds))
    conversations = tr_plural("{n:,} conversation", "{n:,} conversations", figures.conversations)
    parts = [Text(conversations), Text(requests)]
    if figures.error_rate is not None:
        failed = tr("{share} of requests failed", share=percent(figures.error_rate))
        parts.append(Text(failed, "red" if figures.error_rate else ""))
    if figures.no_answer_rate:
        parts.append(Text(tr("{share} of replies had no answer", share=percent(figures.no_answer_rate))))
    if cancelled := figures.cancelled_requests:
        parts.append(Text(tr("{count:,} cancelled", count=cancelled), "yellow"))
    return Text(tr(", ")).join(parts)


def _error(error: ErrorGroup, prefix: str) -> Iterator[Text]:
    """The detail is whole, since what a server says last often names the cause."""
    count = (
        tr_plural("{n:,} request", "{n:,} requests", error.count)
        if error.cause in BOT_FAILURES
        else tr_plural("{n:,} conversation", "{n:,} conversations", error.count)
    )
    ending = tr("{ending} in {count}", ending=ending_with_code(error.cause), count=count)
    detail = " ".join(translate(error.detail).split())
    yield safe(f"{prefix}{ending}: {detail}" if detail else prefix + ending, "red")
    if error.advice:
        yield safe(f"  {translate(error.advice)}")


def _status(status: str) -> str | None:
    return {
        "interrupted": tr("Interrupted."),
        "aborted": tr("Aborted."),
        "budget": tr("Stopped at the budget."),
        "failed": tr("Could not finish."),
    }.get(status)


def _threshold(item: ThresholdResult, several: bool) -> Text:
    words = {True: (tr("PASS"), "green"), False: (tr("FAIL"), "bold red"), None: (tr("UNSURE"), "yellow")}
    kind = metric_named(item.metric).kind
    value = (percent if kind == "share" else number)(item.value, not_measured())
    unit = " ms" if kind == "ms" and item.value is not None else ""
    is_told = item.reason and (item.value is not None or item.passed is False)
    why = tr("; ") + translate(item.reason) if is_told else ""
    return Text.assemble(
        words[item.passed], safe(f" {item.target + ': ' if several else ''}{item.rule} ({value}{unit}{why})")
    )
