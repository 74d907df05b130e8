"""A comparison for the terminal and as Markdown. The HTML report shares the helpers for a row's values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.padding import Padding

from simulator.analysis.compare.model import (
    Change,
    ChangedReply,
    ComparedMetric,
    ComparedNode,
    ComparedQuestions,
    OfPair,
)
from simulator.analysis.model import Comparison
from simulator.analysis.verdict.model import Verdict
from simulator.core.language import current_language, tr, tr_plural, translate
from simulator.core.metrics import NODE_METRICS
from simulator.core.records import CHANGE_VERDICTS
from simulator.views.changes import print_questions, question_lines, reply_lines
from simulator.views.markdown import bullets, escaped, table_line
from simulator.views.names import ending_with_code, metric_name, sentences, short_names
from simulator.views.text import money, number, one_line, percent, plain_table, safe
from simulator.views.verdict import parts_table

Row = TypeVar("Row", bound=OfPair)

VERDICT_STYLES = {
    "better": "green",
    "worse": "bold red",
    "changed": "yellow",
    "same": "",
    "inconclusive": "dim",
}
_MOST_ENDINGS, _MOST_REPLIES, _MOST_UNDECIDED_NODES = 5, 5, 5
_NAME_CELLS, _TITLE_CELLS, _WIDTH_FOR_CODES = 10, 80, 120


def comparison_headline(result: Comparison) -> str:
    """In the reader's language. Its lists of changes cannot be read back from the stored English."""
    if current_language() == "en":
        return result.headline
    # Imported here, as its package brings numpy.
    from simulator.analysis.compare.headline import canned_sentence, headline

    pairs = by_pair([*result.comparisons, *result.nodes]).items()
    return sentences(
        *(
            headline(
                *names,
                rows,
                by_pair(result.new_faults).get(names, []),
                result.questions,
                is_broken=OfPair(*names) in result.broken,
                more_canned=canned_sentence(*names) in result.headline,
            )
            for names, rows in pairs
        )
    ).replace("。 ", "。")


def verdict_name(verdict: str) -> str:
    return {
        "better": tr("better"),
        "worse": tr("worse"),
        "changed": tr("changed"),
        "same": tr("same"),
        "inconclusive": tr("inconclusive"),
    }[verdict]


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
    return tr("{low} to {high}", low=_signed(row, row.low), high=_signed(row, row.high))


def basis_texts(row: ComparedMetric) -> Iterator[str]:
    """How the values differ from the summary's, if they do."""
    if row.waited:
        yield tr("The values are what people waited, with connecting, resending and timeouts.")
    if row.by_question:
        yield tr_plural(
            "The values cover {n:,} question, and its repeats count as one.",
            "The values cover {n:,} questions, and the repeats of each count as one.",
            row.conversations,
        )
    if row.common_turns:
        yield tr("The values cover only the turns that both versions reached.")


def row_name(row: ComparedMetric, *, with_code: bool = False) -> str:
    """The code is what `--metric` takes. A node has its title, with what was measured."""
    if isinstance(row, ComparedNode):
        title = one_line(row.title or row.node_id or tr("unnamed"), _TITLE_CELLS).plain
        return f"{title}: {translate(NODE_METRICS[row.metric].label).lower()}"
    name = metric_name(row.metric)
    return tr("{name} ({code})", name=name, code=row.metric) if with_code else name


def by_pair(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.baseline, row.candidate), []).append(row)
    return groups


def print_comparison(
    result: Comparison, console: Console, brief: bool = False, verdict: Verdict | None = None
) -> None:
    """`brief` gives the headline and the rows that changed. Warnings are the caller's to print."""
    colour = " red" if result.regressed else " yellow" if result.doubt else ""
    console.print(safe(comparison_headline(result), f"bold{colour}"))
    for name, parts in verdict.targets.items() if verdict else ():
        # A problem that both versions have is no regression, so these get no headline of their own.
        console.print(safe("\n" + tr("{name}, by itself:", name=name), "bold"))
        console.print(parts_table(parts))
    for part in _parts(result, brief):
        if isinstance(part, ComparedQuestions):
            print_questions(part, console, brief=brief)
            continue
        title, names, rows, remarks = part
        console.print()
        _print_table(title if isinstance(rows[0], ComparedNode) else "", *names, rows, console)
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
    for asked, *replies in map(reply_lines, _shown_replies(result)):
        console.print(Padding(safe(asked), (0, 0, 0, 2), expand=False))
        for line, style in zip(replies, ("dim", "", "yellow"), strict=False):
            console.print(Padding(safe(line, style), (0, 0, 0, 4), expand=False))


def markdown(result: Comparison) -> str:
    lines = [f"**{escaped(comparison_headline(result))}**"]
    for part in _parts(result, brief=False):
        if isinstance(part, ComparedQuestions):
            lines += question_lines(part)
            continue
        title, names, rows, remarks = part
        headers = title, *map(escaped, names), tr("Difference"), tr("95% interval"), tr("Verdict")
        lines += ["", table_line(headers), "|---|--:|--:|--:|--:|---|"]
        for row in rows:
            word = verdict_name(row.verdict)
            verdict = f"**{word}**" if row.verdict in CHANGE_VERDICTS else word
            cells = (row_name(row, with_code=True), *_numbers(row))
            lines.append(table_line([*map(escaped, cells), verdict]))
        lines += bullets(remarks)
    for title, items in _pointers(result):
        lines += ["", f"**{title}**", *bullets(items)]
    if result.changed_replies.pairs:
        lines += ["", f"**{_replies_title(result)}**", ""]
    for reply in _shown_replies(result):
        _, asked, *replies = bullets(reply_lines(reply))
        lines += [asked, *(f"  {line}" for line in replies)]
    if result.warnings:
        warnings = (f"{item.code}: {translate(item.message)}" for item in result.warnings)
        lines += ["", "**" + tr("Warnings") + "**", *bullets(warnings)]
    return "\n".join(lines) + "\n"


def _parts(
    result: Comparison, brief: bool
) -> Iterator[tuple[str, tuple[str, str], Sequence[ComparedMetric], list[str]] | ComparedQuestions]:
    """The title, the versions' names, the rows and the remarks of each table. The questions follow theirs."""
    nodes_by_pair = by_pair(result.nodes)
    for names, rows in by_pair(result.comparisons).items():
        rows = [row for row in rows if not brief or row.verdict in CHANGE_VERDICTS]
        if answers := [row for row in rows if row.by_question]:
            yield tr("Answers"), names, answers, _remarks(answers)
        yield from by_pair(result.questions).get(names, [])
        if shown := [row for row in rows if not row.by_question]:
            yield tr("Metric"), names, shown, [*_remarks(shown), *_needs(shown)]
        nodes = nodes_by_pair.get(names, [])
        chosen = [row for row in nodes if row.verdict in CHANGE_VERDICTS]
        if not brief:
            chosen += [row for row in nodes if row.verdict == "inconclusive"][:_MOST_UNDECIDED_NODES]
            chosen = chosen or nodes[:_MOST_UNDECIDED_NODES]
        if chosen:
            same = sum(row.verdict == "same" and row not in chosen for row in nodes)
            unsure = len(nodes) - len(chosen) - same
            others = tr("Other rows of nodes: {same} same, {unsure} inconclusive.", same=same, unsure=unsure)
            yield (
                tr("Node"),
                names,
                chosen,
                [*_remarks(chosen), *([others] if (same or unsure) and not brief else [])],
            )


def _print_table(
    title: str, baseline: str, candidate: str, rows: Sequence[ComparedMetric], console: Console
) -> None:
    if max(safe(name).cell_len for name in (baseline, candidate)) > _NAME_CELLS:
        console.print(
            safe(tr("before: {baseline}, after: {candidate}", baseline=baseline, candidate=candidate), "dim")
        )
        baseline, candidate = tr("before"), tr("after")
    table = plain_table(title, baseline, candidate, tr("change"), tr("95% interval"))
    table.add_column(tr("verdict"), no_wrap=True)
    table.padding = (0, 1, 0, 0)
    # Only a name may fold, and then an interval: half a number reads as another number.
    for column in table.columns[1:4]:
        column.no_wrap = True
    for row in rows:
        verdict = safe(verdict_name(row.verdict), VERDICT_STYLES[row.verdict])
        name = row_name(row, with_code=console.width >= _WIDTH_FOR_CODES)
        table.add_row(safe(name), *map(safe, _numbers(row)), verdict)
    console.print(table)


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
        *(f"{_joined(names)}: {basis}" for basis, names in bases.items()),
        *(
            tr("No verdict on {names}. {note}", names=_joined(names), note=translate(note))
            for note, names in notes.items()
        ),
    ]


def _joined(names: Iterable[str]) -> str:
    """Not with commas, which a name such as "First token, p95" has."""
    return " / ".join(names)


def _needs(rows: Sequence[ComparedMetric]) -> Iterator[str]:
    if needs := [
        f"{row_name(row)}: {row.needed_conversations:,}" for row in rows if row.needed_conversations
    ]:
        yield tr(
            "Conversations that each target needs for a verdict, roughly: {needs}.", needs=_joined(needs)
        )


def _pointers(result: Comparison) -> Iterator[tuple[str, list[str]]]:
    several = len(by_pair(result.comparisons)) > 1

    def line(row: OfPair, subject: str, change: str) -> str:
        return f"{row.candidate + ', ' if several else ''}{subject}: {change}"

    titles = {
        "appeared": tr("Findings that appeared"),
        "grew": tr("Findings that grew"),
        "went": tr("Findings that went"),
    }
    for change, title in titles.items():
        if found := [row for row in result.findings if row.change == change]:
            yield title, [f"{row.candidate}: " * several + translate(row.finding.title) for row in found]
    endings = [
        row for rows in by_pair(result.differing_endings.pairs).values() for row in rows[:_MOST_ENDINGS]
    ]
    names = short_names(
        [r.persona for r in result.moved_personas] + [r.persona for r in endings], _TITLE_CELLS // 2
    )
    if personas := result.moved_personas:
        lines = [
            line(r, names[r.persona], f"{metric_name(r.metric)} {move_text(r)} (n={r.conversations:,})")
            for r in personas
        ]
        yield tr("Personas that moved most"), lines
    # The table of nodes has these with their verdicts, except after `--metric`.
    if result.moved_nodes and not result.nodes:
        lines = [
            line(r, one_line(r.title or r.node_id, _TITLE_CELLS).plain, move_text(r, tr("absent")))
            for r in result.moved_nodes
        ]
        yield tr("Nodes that moved most (mean time)"), lines
    if total := result.differing_endings.total:
        lines = [
            line(
                r,
                tr("conversation {number}, {persona}", number=r.conversation, persona=names[r.persona]),
                " → ".join(map(ending_with_code, (r.baseline_ending, r.candidate_ending))),
            )
            for r in endings
        ]
        yield tr("Same person, different ending ({shown} of {total:,})", shown=len(lines), total=total), lines


def _replies_title(result: Comparison) -> str:
    changed = result.changed_replies
    return tr(
        "Same message, different reply ({changed:,} of {compared:,} replies changed)",
        changed=changed.total,
        compared=changed.compared,
    )


def _shown_replies(result: Comparison) -> list[ChangedReply]:
    return [row for rows in by_pair(result.changed_replies.pairs).values() for row in rows[:_MOST_REPLIES]]


def _unit(row: Change) -> str:
    return {"ms": " ms", "share": " pt", "money": "%"}.get(row.kind, "")


def _signed(row: Change, value: float) -> str:
    # A cost is a small fraction of a cent, which reads better as a part of the baseline's.
    size = abs(value) * {"share": 100, "money": 100 / (row.baseline_value or 1)}.get(row.kind, 1)
    digits = number(round(size, 1) if size >= 1 else round(float(f"{size:.2g}"), 4))
    return digits if digits == "0" else ("-" if value < 0 else "+") + digits
