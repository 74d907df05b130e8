"""A comparison for the terminal and as Markdown. The HTML report shares the helpers for a row's values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding

from simulator.core.records import CHANGE_VERDICTS
from simulator.views.text import inert, money, number, one_line, percent, plain_table, safe

Row = dict[str, Any]

VERDICT_STYLES = {
    "better": "green",
    "worse": "bold red",
    "changed": "yellow",
    "same": "",
    "inconclusive": "dim",
}
_MOST_ENDINGS = 5
_NAME_CELLS = 10
_SHORT_NAMES = {
    "bot_tokens_per_conversation": "tokens/conversation",
    "bot_cost_per_conversation": "cost/conversation",
    "conversation_error_rate": "failed conversations",
}
# Punctuation that Markdown, HTML or GitHub would act on. An underscore inside a word is plain.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these even when they are escaped, and a link to a person notifies them.
_LINK = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|(?<=www)(?=\.))", re.IGNORECASE)


def value_text(row: Row, key: str) -> str:
    """`baseline_value` or `candidate_value`, with its unit."""
    value = row[key]
    if value is None:
        return "-"
    if row["kind"] == "share":
        return percent(value)
    if row["kind"] == "money":
        return money(value, row.get("currency"))
    return number(value) + _unit(row)


def difference_text(row: Row) -> str:
    """In points for a share, in percent of the baseline for a cost, and otherwise in the metric's unit."""
    if row["difference"] is None:
        return "-"
    return _signed(row, row["difference"]) + _unit(row)


def interval_text(row: Row) -> str:
    """In the unit of the difference."""
    return "-" if row["low"] is None else f"{_signed(row, row['low'])} to {_signed(row, row['high'])}"


def remark_text(row: Row) -> str:
    """Why a row is inconclusive or what would settle it; "" for any other row."""
    needed = row["needed_conversations"]
    return row["note"] or (f"About {needed:,} conversations each would settle it." if needed else "")


def metric_label(metric: str) -> str:
    """The metric's name, shortened to fit a narrow table."""
    return _SHORT_NAMES.get(
        metric, metric.replace("termination.", "end: ", metric.startswith("termination."))
    )


def print_comparison(result: Row, console: Console, brief: bool = False) -> None:
    """`brief` gives the headline and the rows that moved. Warnings are the caller's to print."""
    console.print(safe(result["headline"], "bold"))
    shown = [row for row in result["comparisons"] if not brief or row["verdict"] in CHANGE_VERDICTS]
    for (baseline, candidate), rows in _by_pair(shown).items():
        console.print()
        _print_table(baseline, candidate, rows, console)
        for remark in _remarks(rows):
            console.print(safe(remark, "dim"))
    for title, lines in () if brief else _pointers(result):
        console.print(safe(f"\n{title}", "bold"))
        for line in lines:
            console.print(Padding(safe(line), (0, 0, 0, 2), expand=False))


def markdown(result: Row) -> str:
    lines = [f"**{_escaped(result['headline'])}**"]
    for (baseline, candidate), rows in _by_pair(result["comparisons"]).items():
        headers = "Metric", _escaped(baseline), _escaped(candidate), "Difference", "95% interval", "Verdict"
        lines += ["", _table_line(headers), "|---|--:|--:|--:|--:|---|"]
        for row in rows:
            verdict = f"**{row['verdict']}**" if row["verdict"] in CHANGE_VERDICTS else row["verdict"]
            lines.append(_table_line([*map(_escaped, (row["metric"], *_numbers(row))), verdict]))
        lines += _bullets(_remarks(rows))
    warnings = [f"{item['code']}: {item['message']}" for item in result["warnings"]]
    for title, items in [*_pointers(result), *([("Warnings", warnings)] if warnings else [])]:
        lines += ["", f"**{title}**", *_bullets(items)]
    return "\n".join(lines) + "\n"


def _print_table(baseline: str, candidate: str, rows: Sequence[Row], console: Console) -> None:
    if max(safe(name).cell_len for name in (baseline, candidate)) > _NAME_CELLS:
        console.print(safe(f"before: {baseline}, after: {candidate}", "dim"))
        baseline, candidate = "before", "after"
    table = plain_table("", baseline, candidate, "change", "95% interval")
    table.add_column("verdict", no_wrap=True)
    table.padding = (0, 1, 0, 0)
    # Only a name may fold, and then an interval: half a number reads as another number.
    for column in table.columns[1:4]:
        column.no_wrap = True
    for row in rows:
        verdict = safe(row["verdict"], VERDICT_STYLES[row["verdict"]])
        table.add_row(safe(metric_label(row["metric"])), *map(safe, _numbers(row)), verdict)
    console.print(table)


def _numbers(row: Row) -> list[str]:
    values = [value_text(row, key) for key in ("baseline_value", "candidate_value")]
    return [*values, difference_text(row), interval_text(row)]


def _remarks(rows: Sequence[Row]) -> list[str]:
    noted: dict[str, list[str]] = {}
    for row in rows:
        if row["note"]:
            noted.setdefault(row["note"], []).append(row["metric"])
    remarks = [f"No verdict on {', '.join(metrics)}. {note}" for note, metrics in noted.items()]
    if needs := [
        f"{row['metric']} {row['needed_conversations']:,}" for row in rows if row["needed_conversations"]
    ]:
        remarks.append(f"Conversations for each target that would settle it, roughly: {', '.join(needs)}.")
    return remarks


def _pointers(result: Row) -> Iterator[tuple[str, list[str]]]:
    several = len(_by_pair(result["comparisons"])) > 1

    def line(row: Row, subject: str, change: str) -> str:
        return f"{row['candidate'] + ', ' if several else ''}{one_line(subject, 40).plain}: {change}"

    def move(row: Row, absent: str = "-") -> str:
        keys = "baseline_value", "candidate_value"
        return " → ".join(absent if row[key] is None else value_text(row, key) for key in keys)

    if personas := result["moved_personas"]:
        lines = [
            line(r, r["persona"], f"{r['metric']} {move(r)} (n={r['conversations']:,})") for r in personas
        ]
        yield "Personas that moved most", lines
    if nodes := result["moved_nodes"]:
        lines = [line(row, row["title"] or row["node_id"], move(row, "absent")) for row in nodes]
        yield "Nodes that moved most (mean time)", lines
    if total := result["differing_endings"]["total"]:
        lines = [
            line(
                r,
                f"conversation {r['conversation']}, {r['persona']}",
                f"{r['baseline_ending']} → {r['candidate_ending']}",
            )
            for sample in _by_pair(result["differing_endings"]["pairs"]).values()
            for r in sample[:_MOST_ENDINGS]
        ]
        yield f"Same person, different ending ({len(lines)} of {total:,})", lines


def _by_pair(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["baseline"], row["candidate"]), []).append(row)
    return groups


def _unit(row: Row) -> str:
    return {"ms": " ms", "share": " pt", "money": "%"}.get(row["kind"], "")


def _signed(row: Row, value: float) -> str:
    # A cost is a small fraction of a cent, which reads better as a part of the baseline's.
    size = abs(value) * {"share": 100, "money": 100 / (row["baseline_value"] or 1)}.get(row["kind"], 1)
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
