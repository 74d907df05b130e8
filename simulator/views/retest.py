"""The result of a retest in the terminal, with old and new replies side by side."""

from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.analysis.retest.model import Pair, Retest
from simulator.core.language import english, tr, translate
from simulator.views.names import ending_with_code
from simulator.views.text import one_line, print_line, safe

RESULTS = {
    "fixed": english("fixed"),
    "still_failing": english("still failing"),
    "not_reached": english("not reached"),
}
_STYLES = {"fixed": "bold green", "still_failing": "bold red", "not_reached": "bold yellow"}
_PAIRS, _LONGEST, _BEFORE_CHANGE = 2, 240, 30


def headline(retest: Retest) -> str:
    results: list[str] = [item.result for item in retest.findings]
    fixed, failing, unknown = map(results.count, RESULTS)
    return tr(
        "{fixed:,} fixed, {failing:,} still failing, {unknown:,} not reached, {new:,} new",
        fixed=fixed,
        failing=failing,
        unknown=unknown,
        new=len(retest.new),
    )


def reply_text(text: str | None, failed: bool) -> str:
    """A failed request is stored as its cause and its error."""
    if text is None:
        return tr("(this message was not sent)")
    if not failed:
        return text
    cause, gap, detail = text.partition(": ")
    return ending_with_code(cause) + gap + translate(detail)


def print_retest(retest: Retest, screen: Console, *, several: bool = False) -> None:
    screen.print(
        safe(tr("Retest of {run}: {counts}", run=retest.run, counts=headline(retest)), "bold"), soft_wrap=True
    )
    for item in retest.findings:
        name = safe(f" {item.id} ({item.target})" if several else f" {item.id}", "dim")
        screen.print()
        screen.print(Text.assemble((translate(RESULTS[item.result]).upper(), _STYLES[item.result]), name))
        print_line(screen, tr("Before: {finding}", finding=translate(item.title)))
        print_line(screen, tr("Now: {evidence}", evidence=translate(item.reason)))
        if item.replies:
            screen.print(_side_by_side(item.replies[:_PAIRS]))
    for found in retest.new:
        name = safe(f" {found.id} ({found.target})" if several else f" {found.id}", "dim")
        screen.print()
        screen.print(Text.assemble((tr("new").upper(), "bold red"), name))
        print_line(screen, translate(found.title))
    screen.print()


def _side_by_side(pairs: list[Pair]) -> Table:
    table = Table(box=None, expand=True, header_style="dim", padding=(0, 1))
    for heading, ratio in ((tr("Message"), 2), (tr("Old reply"), 3), (tr("New reply"), 3)):
        table.add_column(heading, ratio=ratio, overflow="fold")
    for pair in pairs:
        texts = (pair.message, reply_text(pair.old, pair.old_failed), reply_text(pair.new, pair.new_failed))
        # Long replies that begin alike are shown from just before they differ.
        start = next((at for at, (a, b) in enumerate(zip_longest(*texts[1:])) if a != b), 0) - _BEFORE_CHANGE
        if start > _BEFORE_CHANGE:
            texts = (pair.message, "…" + texts[1][start:], "…" + texts[2][start:])
        table.add_row(*(one_line(text, _LONGEST) for text in texts))
    return table
