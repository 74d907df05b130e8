"""The verdict in words, for the terminal, the report and the web app."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from simulator.analysis.verdict.model import LEVELS, Level, Part, Parts, Verdict
from simulator.core.language import tr, translate
from simulator.views.names import sentences
from simulator.views.text import safe

# The class of a page. What nothing looked at has no colour.
TONES: dict[Level, str] = {"problems": "bad", "unclear": "warn", "unchecked": "", "good": "good"}
STYLES: dict[Level, str] = {"problems": "red", "unclear": "yellow", "unchecked": "", "good": "green"}
# A line takes more reasons while it is shorter than this, and is cut at twice this.
_LINE = 110


class Line(NamedTuple):
    name: str
    level: Level
    result: str
    text: str

    @property
    def tone(self) -> str:
        return TONES[self.level]


def headline(level: Level) -> str:
    return {
        "problems": tr("There were problems."),
        "unclear": tr("The result is unclear."),
        "unchecked": tr("It did not fail and it was fast enough, but the answers were not checked."),
        "good": tr("It went well."),
    }[level]


def lines(parts: Parts, *, in_web_app: bool = False) -> list[Line]:
    names = {"errors": tr("Errors"), "speed": tr("Speed"), "answers": tr("Answers")}
    results = {
        "problems": tr("problems"),
        "unclear": tr("unclear"),
        "unchecked": tr("not checked"),
        "good": tr("OK"),
    }
    return [
        Line(names[name], part.level, results[part.level], _text(part, in_web_app))
        for name, part in parts.named().items()
    ]


def worst_lines(verdict: Verdict) -> list[Line]:
    """The web app's three lines for the whole run: each is that of the target that did worst in it."""
    several = len(verdict.targets) > 1
    named = (
        [line._replace(text=f"{target}: " * several + line.text) for line in lines(parts, in_web_app=True)]
        for target, parts in verdict.targets.items()
    )
    return [min(own, key=lambda line: LEVELS.index(line.level)) for own in zip(*named, strict=True)]


def worst_first(verdict: Verdict) -> list[tuple[str, Parts]]:
    return sorted(verdict.targets.items(), key=lambda item: LEVELS.index(item[1].level))


def verdict_lines(verdict: Verdict) -> Iterator[RenderableType]:
    """The headline and three lines for each target."""
    for target, parts in verdict.targets.items():
        prefix = f"{target}: " if len(verdict.targets) > 1 else ""
        yield safe(prefix + headline(parts.level), f"bold {STYLES[parts.level]}".strip())
        yield parts_table(parts)


def print_verdict(verdict: Verdict, screen: Console) -> None:
    screen.print(Group(*verdict_lines(verdict)))


def parts_table(parts: Parts) -> Table:
    table = Table.grid(padding=(0, 1))
    for no_wrap in (True, True, False):
        table.add_column(no_wrap=no_wrap, overflow="fold")
    for line in lines(parts):
        table.add_row(line.name, Text(line.result, STYLES[line.level]), safe(line.text))
    return table


def _text(part: Part, in_web_app: bool) -> str:
    """The first reasons. The findings and thresholds below say the rest in full."""
    if in_web_app and part.level == "unchecked":
        return tr("Nothing read them. In the results, press “Judge with a model”.")
    text, *others = (" ".join(translate(reason).split()) for reason in part.reasons)
    while others and len(longer := sentences(text, others[0])) <= _LINE:
        text, others = longer, others[1:]
    text = text if len(text) <= 2 * _LINE else text[: 2 * _LINE] + "…"
    return sentences(text, tr("(+{n:,} more)", n=len(others)) if others else None)
