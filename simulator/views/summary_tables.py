"""The tables of the closing summary. Each fits 80 columns."""

from collections.abc import Iterable, Iterator, Mapping

from rich.cells import cell_len
from rich.table import Table

from simulator.analysis.model import Distribution, PersonaFigures, StageFigures, TargetFigures
from simulator.core.language import tr, translate
from simulator.core.metrics import FIGURES, QUANTILES
from simulator.views.diversity import diversity_line, over_represented, topics_line
from simulator.views.names import ending_name, ending_with_code, listed, node_names, short_names
from simulator.views.text import money, not_measured, number, percent, plain_table, safe

_STAGES, _TURNS, _NODES = 8, 6, 3
_NAME_CELLS, _LABEL_CELLS = 18, 14
# The timings shown, each with the name that engineers know it by.
_TIMINGS = {"ttft_ms": " (TTFT)", "latency_ms": " (latency)", "queue_ms": "", "first_reasoning_ms": ""}


def side_by_side(targets: Mapping[str, TargetFigures]) -> Iterator[Table]:
    has_cancelled = any(figures.cancelled_requests for figures in targets.values())
    cancelled = [tr("cancelled")] if has_cancelled else []
    counts = (tr("requests"), tr("failed"), *cancelled)
    table = plain_table("ms", *counts, tr("first token\np50"), "p95", tr("reply\np50"), "p95")
    for name, figures in targets.items():
        times = (figures.ttft_ms.p50, figures.ttft_ms.p95, figures.latency_ms.p50, figures.latency_ms.p95)
        table.add_row(
            safe(name, "bold"),
            number(figures.requests),
            percent(figures.error_rate),
            *(number(figures.cancelled_requests) for _ in cancelled),
            *map(number, times),
        )
    yield _with_whole_numbers(table)
    yield labelled((name, _endings(figures, 0)) for name, figures in targets.items())


def ending_shares(figures: TargetFigures | PersonaFigures) -> list[tuple[str, int, float]]:
    """Cause, count and share, commonest first.

    The shares are of all measured conversations. Those in `termination` leave out what the bot did not end,
    so they can read 100% in a run that was mostly lost.
    """
    counts = sorted(figures.termination_counts.items(), key=lambda item: -item[1])
    return [(cause, count, count / figures.conversations) for cause, count in counts if count]


def labelled(rows: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", overflow="fold")
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(safe(label), safe(text))
    return table


def timings(figures: TargetFigures) -> Table:
    def add(label: str, timing: Distribution) -> None:
        values = [number(getattr(timing, statistic)) for statistic in (*QUANTILES, "max")]
        table.add_row(label, *(values if timing.n else [not_measured()]))

    table = plain_table("ms", tr("median"), *list(QUANTILES)[1:], tr("max"))
    for name, short_name in _TIMINGS.items():
        if name in ("ttft_ms", "latency_ms") or figures.distribution(name).n:
            add(translate(FIGURES[name].label) + short_name, figures.distribution(name))
    if figures.upload_ms.n:
        add(tr("Upload of a file"), figures.upload_ms)
    return table


def facts(figures: TargetFigures, width: int, *, brief: bool) -> Table:
    return labelled([*_main_facts(figures, width), *(() if brief else _details(figures))])


def stages(rows: list[StageFigures]) -> Table:
    counts = (tr("requests"), tr("requests\na second"), tr("in\nflight"))
    times = (tr("first token\np95 ms"), tr("reply\np95 ms"))
    table = plain_table(tr("Stage"), *counts, *times, tr("failed\nrequests"))
    for stage in rows[:_STAGES]:
        values = (stage.stage, stage.requests, stage.requests_per_second, stage.peak_in_flight)
        table.add_row(
            *map(number, (*values, stage.ttft_ms.p95, stage.latency_ms.p95)), percent(stage.error_rate)
        )
    if len(rows) > _STAGES:
        table.add_row(tr("+{count:,} more", count=len(rows) - _STAGES), style="dim")
    return table


def personas(figures: TargetFigures, most: int) -> Table:
    names = short_names((persona.persona for persona in figures.by_persona), _NAME_CELLS)
    headers = (tr("Persona (conversations)"), tr("Commonest ending"), tr("turns"), "p95 ms")
    table = plain_table(*headers, tr("error rate"), left=2)
    table.padding = (0, 1, 0, 0)
    for persona in figures.by_persona[:most]:
        table.add_row(
            safe(f"{names[persona.persona]} ({persona.conversations:,})"),
            _commonest_ending(persona),
            number(persona.turns.mean),
            number(persona.latency_ms.p95 if persona.latency_ms else None),
            percent(persona.error_rate),
        )
    if figures.personas > most:
        table.add_row(tr("+{count:,} more", count=figures.personas - most), style="dim")
    return _with_whole_numbers(table)


def _with_whole_numbers(table: Table) -> Table:
    """Only text may fold: half a number reads as another number."""
    for column in table.columns:
        column.no_wrap = column.justify == "right"
    return table


def _commonest_ending(persona: PersonaFigures) -> str:
    """The summary of an earlier release has no counts."""
    return next((f"{ending_name(cause)} {percent(share)}" for cause, _, share in ending_shares(persona)), "-")


def _endings(figures: TargetFigures, cells: int) -> str:
    """On one line if they fit, and otherwise on a line each."""
    lines = [
        tr("{ending}: {count:,} ({share})", ending=ending_with_code(cause), count=count, share=percent(share))
        for cause, count, share in ending_shares(figures)
    ]
    return listed(lines) if cell_len(listed(lines)) <= cells else "\n".join(lines)


def _main_facts(figures: TargetFigures, width: int) -> Iterator[tuple[str, str]]:
    if figures.conversations:
        yield tr("Endings"), _endings(figures, width - _LABEL_CELLS)
    if left_out := figures.warm_up_conversations:
        yield tr("Warm-up"), tr("{count:,} more conversations, left out of these figures", count=left_out)
    if figures.judge:
        rates = (f"{name} {percent(rate, not_measured())}" for name, rate in figures.judge.items())
        yield tr("Judge"), tr("{rates} (model-judged)", rates=listed(rates))
    if figures.requests_per_second:
        parts = [tr("{rate} requests/s", rate=number(figures.requests_per_second))]
        if figures.goodput is not None:
            parts.append(tr("{rate} good replies/s", rate=number(figures.goodput)))
        if figures.tokens_per_second:
            parts.append(tr("{rate} tokens/s", rate=number(figures.tokens_per_second)))
        parts.append(tr("up to {peak:,} in flight", peak=figures.peak_in_flight))
        yield tr("Throughput"), listed(parts)
    if usage := listed(_usage(figures)):
        yield tr("Tokens"), usage


def _details(figures: TargetFigures) -> Iterator[tuple[str, str]]:
    if (turns := figures.turns).n:
        mean, median, most = map(number, (turns.mean, turns.p50, turns.max))
        yield (
            tr("Turns"),
            tr("mean {mean}, median {median}, most {most}", mean=mean, median=median, most=most),
        )
    if len(timed := [turn for turn in figures.by_turn if turn.latency_ms.n]) > 1:
        shown = sorted({round(place * (len(timed) - 1) / (_TURNS - 1)) for place in range(_TURNS)})
        medians = (f"#{timed[index].turn} {number(timed[index].latency_ms.p50)}" for index in shown)
        yield tr("By turn"), tr("median ms {times}", times=", ".join(medians))
    if nodes := [node for node in figures.nodes if node.elapsed_ms.n]:
        titles = node_names(figures.nodes)
        names = short_names(titles.values(), _NAME_CELLS)
        slowest = sorted(nodes, key=lambda node: -(node.elapsed_ms.p95 or 0))[:_NODES]
        times = (f"{names[titles[node.node_id]]} {number(node.elapsed_ms.p95)}" for node in slowest)
        yield tr("Slow nodes"), f"p95 ms {listed(times)}"
    if not figures.by_stage and (line := diversity_line(figures.diversity)):
        yield tr("Diversity"), line
    if not figures.by_stage and (line := topics_line(figures.diversity)):
        yield tr("Topics"), listed([line, *over_represented(figures.diversity, 2)])


def _usage(figures: TargetFigures) -> Iterator[str]:
    def spent(tokens: int, cost: float | None, currency: str | None) -> str:
        return f"{tokens:,}" + (f" ({money(cost, currency)})" if cost else "")

    if figures.bot_tokens is not None:
        yield tr("bot {tokens}", tokens=spent(figures.bot_tokens, figures.bot_cost, figures.bot_currency))
    if figures.persona_tokens is not None:
        yield tr("personas {tokens}", tokens=spent(figures.persona_tokens, figures.persona_cost_usd, "USD"))
