"""A comparison for the terminal and as Markdown. The HTML report shares the helpers for a row's values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

from rich.console import Console
from rich.padding import Padding

from simulator.analysis.comparison import Change, ChangedReply, ComparedMetric, ComparedNode, OfPair
from simulator.analysis.model import Comparison
from simulator.core.metrics import NODE_METRICS, metric_named
from simulator.core.records import CHANGE_VERDICTS
from simulator.views.text import inert, money, number, one_line, percent, plain_table, safe

Row = TypeVar("Row", bound=OfPair)

VERDICT_STYLES = {
    "better": "green",
    "worse": "bold red",
    "changed": "yellow",
    "same": "",
    "inconclusive": "dim",
}
_MOST_ENDINGS, _MOST_REPLIES, _MOST_UNDECIDED_NODES = 5, 5, 5
_NAME_CELLS, _METRIC_CELLS, _TITLE_CELLS, _REPLY_CELLS = 10, 20, 40, 160
# Characters kept before the first difference of two long replies.
_CONTEXT = 30
# Punctuation that Markdown, HTML or GitHub would act on. An underscore inside a word is plain.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these even when they are escaped, and a link to a person notifies them.
_LINK = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|(?<=www)(?=\.))", re.IGNORECASE)
_FINDING_TITLES = {"appeared": "Findings that appeared", "went": "Findings that went"}


def value_text(row: Change, value: float | None, missing: str = "-") -> str:
    """The row's baseline or candidate value, with its unit."""
    if value is None:
        return missing
    if row.kind == "share":
        return percent(value)
    if row.kind == "money":
        return money(value, row.currency if isinstance(row, ComparedMetric) else None)
    return number(value) + _unit(row)


def move_text(row: Change, missing: str = "-") -> str:
    return " → ".join(value_text(row, value, missing) for value in (row.baseline_value, row.candidate_value))


def difference_text(row: Change) -> str:
    """In points for a share, in percent of the baseline for a cost, and otherwise in the metric's unit."""
    return "-" if row.difference is None else _signed(row, row.difference) + _unit(row)


def interval_text(row: ComparedMetric) -> str:
    """In the unit of the difference."""
    if row.low is None or row.high is None:
        return "-"
    return f"{_signed(row, row.low)} to {_signed(row, row.high)}"


def basis_texts(row: ComparedMetric) -> Iterator[str]:
    """How the values differ from the summary's, if they do."""
    if row.waited:
        yield "The values are what people waited, with connecting, resending and timeouts."
    if row.common_turns:
        yield "The values cover only the turns that both versions reached."


def row_name(row: ComparedMetric) -> str:
    """What `--metric` takes, or a node's title with what was measured."""
    if isinstance(row, ComparedNode):
        title = one_line(row.title or row.node_id or "unnamed", _TITLE_CELLS).plain
        return f"{title}: {NODE_METRICS[row.metric].label.lower()}"
    return row.metric


def by_pair(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.baseline, row.candidate), []).append(row)
    return groups


def print_comparison(result: Comparison, console: Console, brief: bool = False) -> None:
    """`brief` gives the headline and the rows that changed. Warnings are the caller's to print."""
    console.print(safe(result.headline, "bold"))
    for title, names, rows, remarks in _tables(result, brief):
        console.print()
        _print_table(title if title == "Node" else "", *names, rows, console)
        for remark in remarks:
            console.print(safe(remark, "dim"))
    if brief:
        return
    for title, lines in _pointers(result):
        console.print(safe(f"\n{title}", "bold"))
        for line in lines:
            console.print(Padding(safe(line), (0, 0, 0, 2), expand=False))
    if result.changed_replies.pairs:
        console.print(safe(f"\n{_replies_title(result)}", "bold"))
    for asked, *replies in map(_reply_lines, _shown_replies(result)):
        console.print(Padding(safe(asked), (0, 0, 0, 2), expand=False))
        for line, style in zip(replies, ("dim", ""), strict=True):
            console.print(Padding(safe(line, style), (0, 0, 0, 4), expand=False))


def markdown(result: Comparison) -> str:
    lines = [f"**{_escaped(result.headline)}**"]
    for title, names, rows, remarks in _tables(result, brief=False):
        headers = title, *map(_escaped, names), "Difference", "95% interval", "Verdict"
        lines += ["", _table_line(headers), "|---|--:|--:|--:|--:|---|"]
        for row in rows:
            verdict = f"**{row.verdict}**" if row.verdict in CHANGE_VERDICTS else row.verdict
            lines.append(_table_line([*map(_escaped, (row_name(row), *_numbers(row))), verdict]))
        lines += _bullets(remarks)
    for title, items in _pointers(result):
        lines += ["", f"**{title}**", *_bullets(items)]
    if result.changed_replies.pairs:
        lines += ["", f"**{_replies_title(result)}**", ""]
    for reply in _shown_replies(result):
        _, asked, *replies = _bullets(_reply_lines(reply))
        lines += [asked, *(f"  {line}" for line in replies)]
    if result.warnings:
        lines += ["", "**Warnings**", *_bullets(f"{item.code}: {item.message}" for item in result.warnings)]
    return "\n".join(lines) + "\n"


def _tables(
    result: Comparison, brief: bool
) -> Iterator[tuple[str, tuple[str, str], Sequence[ComparedMetric], list[str]]]:
    """The title, the versions' names, the rows and the remarks of each table."""
    nodes_by_pair = by_pair(result.nodes)
    for names, rows in by_pair(result.comparisons).items():
        if shown := [row for row in rows if not brief or row.verdict in CHANGE_VERDICTS]:
            yield "Metric", names, shown, [*_remarks(shown), *_needs(shown)]
        nodes = nodes_by_pair.get(names, [])
        listed = [row for row in nodes if row.verdict in CHANGE_VERDICTS]
        if not brief:
            listed += [row for row in nodes if row.verdict == "inconclusive"][:_MOST_UNDECIDED_NODES]
            listed = listed or nodes[:_MOST_UNDECIDED_NODES]
        if listed:
            same = sum(row.verdict == "same" and row not in listed for row in nodes)
            unsure = len(nodes) - len(listed) - same
            others = [f"Other rows of nodes: {same} same, {unsure} inconclusive."] if same or unsure else []
            yield "Node", names, listed, [*_remarks(listed), *([] if brief else others)]


def _print_table(
    title: str, baseline: str, candidate: str, rows: Sequence[ComparedMetric], console: Console
) -> None:
    if max(safe(name).cell_len for name in (baseline, candidate)) > _NAME_CELLS:
        console.print(safe(f"before: {baseline}, after: {candidate}", "dim"))
        baseline, candidate = "before", "after"
    table = plain_table(title, baseline, candidate, "change", "95% interval")
    table.add_column("verdict", no_wrap=True)
    table.padding = (0, 1, 0, 0)
    # Only a name may fold, and then an interval: half a number reads as another number.
    for column in table.columns[1:4]:
        column.no_wrap = True
    for row in rows:
        verdict = safe(row.verdict, VERDICT_STYLES[row.verdict])
        table.add_row(safe(_short_name(row)), *map(safe, _numbers(row)), verdict)
    console.print(table)


def _short_name(row: ComparedMetric) -> str:
    if isinstance(row, ComparedNode):
        return row_name(row)
    metric = metric_named(row.metric)
    if metric.figure == "termination":
        return f"end: {metric.part}"
    is_long = len(metric.name) > _METRIC_CELLS and not metric.part
    return metric.label.lower().replace(" per ", "/") if is_long else metric.name


def _numbers(row: ComparedMetric) -> list[str]:
    values = [value_text(row, value) for value in (row.baseline_value, row.candidate_value)]
    return [*values, difference_text(row), interval_text(row)]


def _remarks(rows: Sequence[ComparedMetric]) -> list[str]:
    bases: dict[str, list[str]] = {}
    notes: dict[str, list[str]] = {}
    for row in rows:
        for basis in basis_texts(row):
            bases.setdefault(basis, []).append(row_name(row))
        if row.note:
            notes.setdefault(row.note, []).append(row_name(row))
    return [
        *(f"{', '.join(names)}: {basis}" for basis, names in bases.items()),
        *(f"No verdict on {', '.join(names)}. {note}" for note, names in notes.items()),
    ]


def _needs(rows: Sequence[ComparedMetric]) -> Iterator[str]:
    if needs := [f"{row.metric} {row.needed_conversations:,}" for row in rows if row.needed_conversations]:
        yield f"Conversations that each target needs for a verdict, roughly: {', '.join(needs)}."


def _pointers(result: Comparison) -> Iterator[tuple[str, list[str]]]:
    several = len(by_pair(result.comparisons)) > 1

    def line(row: OfPair, subject: str | None, change: str) -> str:
        return f"{row.candidate + ', ' if several else ''}{one_line(subject, _TITLE_CELLS).plain}: {change}"

    for change, title in _FINDING_TITLES.items():
        if rows := [row for row in result.findings if row.change == change]:
            yield (
                title,
                [f"{row.candidate}: {row.finding.title}" if several else row.finding.title for row in rows],
            )
    if personas := result.moved_personas:
        lines = [line(r, r.persona, f"{r.metric} {move_text(r)} (n={r.conversations:,})") for r in personas]
        yield "Personas that moved most", lines
    # The table of nodes has these with their verdicts, except after `--metric`.
    if result.moved_nodes and not result.nodes:
        lines = [line(row, row.title or row.node_id, move_text(row, "absent")) for row in result.moved_nodes]
        yield "Nodes that moved most (mean time)", lines
    if total := result.differing_endings.total:
        lines = [
            line(
                r,
                f"conversation {r.conversation}, {r.persona}",
                f"{r.baseline_ending} → {r.candidate_ending}",
            )
            for sample in by_pair(result.differing_endings.pairs).values()
            for r in sample[:_MOST_ENDINGS]
        ]
        yield f"Same person, different ending ({len(lines)} of {total:,})", lines


def _replies_title(result: Comparison) -> str:
    changed = result.changed_replies
    return f"Same message, different reply ({changed.total:,} of {changed.compared:,} replies changed)"


def _shown_replies(result: Comparison) -> list[ChangedReply]:
    return [row for rows in by_pair(result.changed_replies.pairs).values() for row in rows[:_MOST_REPLIES]]


def _reply_lines(row: ChangedReply) -> list[str]:
    """The message, and each reply from shortly before they first differ."""
    equal = takewhile(bool, map(str.__eq__, row.baseline_reply, row.candidate_reply))
    start = max(0, sum(equal) - _CONTEXT)
    replies = ((row.baseline, row.baseline_reply), (row.candidate, row.candidate_reply))
    return [
        f"conversation {row.conversation}, turn {row.turn}: {one_line(row.message, _REPLY_CELLS).plain}",
        *(
            f"{name}: {'…' if start else ''}{one_line(text[start:], _REPLY_CELLS).plain}"
            for name, text in replies
        ),
    ]


def _unit(row: Change) -> str:
    return {"ms": " ms", "share": " pt", "money": "%"}.get(row.kind, "")


def _signed(row: Change, value: float) -> str:
    # A cost is a small fraction of a cent, which reads better as a part of the baseline's.
    size = abs(value) * {"share": 100, "money": 100 / (row.baseline_value or 1)}.get(row.kind, 1)
    digits = number(round(size, 1) if size >= 1 else round(float(f"{size:.2g}"), 4))
    return digits if digits == "0" else ("-" if value < 0 else "+") + digits


def _escaped(text: str) -> str:
    unlinked = _LINK.sub("\\1\u200b", inert(" ".join(text.split())))
    return _MARKUP.sub(r"\\\g<0>", unlinked)


def _bullets(items: Iterable[str]) -> list[str]:
    # A leading "1." or "-" would open a list inside the list.
    lines = [re.sub(r"^(\d+(?=[.)] )|(?=[-+]))", r"\1\\", _escaped(item)) for item in items]
    return ["", *(f"- {line}" for line in lines)] if lines else []


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
