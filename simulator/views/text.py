"""Numbers as people read them, and outside text made safe for a terminal."""

import math
import re

from rich.console import Console
from rich.table import Table
from rich.text import Text

from simulator.core.language import tr
from simulator.views.wrapping import WrappingConsole

# Escape sequences could retitle the terminal or rewrite earlier lines; so could a change of direction.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def not_measured() -> str:
    return tr("not measured")


def console(*, stderr: bool = False) -> Console:
    """Never reads markup or emoji codes, so whatever a bot or a user wrote stays text."""
    made = WrappingConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, 120)
    return made


def inert(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def safe(text: object, style: str = "") -> Text:
    return Text(inert(str(text)), style=style)


def print_line(screen: Console, text: str, style: str = "") -> None:
    """Wrapped only on a terminal, so that grep finds a sentence whole."""
    screen.print(safe(text, style), soft_wrap=not screen.is_terminal)


def one_line(text: object, cells: int, style: str = "") -> Text:
    line = safe(" ".join(str(text).split()), style)
    line.truncate(cells, overflow="ellipsis")
    return line


def plain_table(*headers: str, left: int = 1) -> Table:
    """No borders; the first `left` columns are text, and the others numbers."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, header in enumerate(headers):
        table.add_column(safe(header), justify="left" if index < left else "right", overflow="fold")
    return table


def number(value: float | None, missing: str = "-") -> str:
    if value is None:
        return missing
    if value == int(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2g}"


def percent(share: float | None, missing: str = "-") -> str:
    """A share that is not 0 or 100% is never rounded to either."""
    if share is None:
        return missing
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def money(amount: float | None, currency: str | None = "USD", missing: str = "-") -> str:
    if amount is None:
        return missing
    # Three significant digits for the fractions of a cent that single conversations cost.
    places = 2 if amount >= 1 or amount <= 0 else 2 - math.floor(math.log10(amount))
    digits = re.sub(r"(\.\d\d\d*?)0+$", r"\1", f"{amount:,.{places}f}")
    return f"${digits}" if currency == "USD" else f"{digits} {currency or ''}".strip()


def timespan(seconds: float) -> str:
    if seconds < 60:
        return tr("{seconds:.1f} s", seconds=seconds)
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return tr("{minutes} min {seconds} s", minutes=minutes, seconds=rest)
    return tr("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
