"""The small charts of a bot's page: one figure over the runs, above a mark for each run's verdict."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from simulator.core.language import tr
from simulator.views.html.wording import milliseconds, percent
from simulator.views.verdict import Line
from simulator.web.read.history import Visit
from simulator.web.read.listing import Entry

# In the units of the picture, which is 300 by 84.
_LEFT, _RIGHT, _TOP, _BOTTOM = 10, 290, 8, 54
_FEWEST_PLACES = 6


class Point(NamedTuple):
    x: float
    y: float | None
    value: str
    line: Line
    entry: Entry


class Spark(NamedTuple):
    figure: str
    points: list[Point]
    step: float

    @property
    def path(self) -> str:
        """It breaks at a run that did not measure the figure."""
        moves = (
            f"{'L' if before and before.y is not None else 'M'}{point.x} {point.y}"
            for before, point in zip((None, *self.points), self.points, strict=False)
            if point.y is not None
        )
        return " ".join(moves)


def sparks_of(visits: Sequence[tuple[Entry, Visit]]) -> list[Spark]:
    """For errors, speed and answers. Each axis starts at 0, and is never so short that noise looks large."""
    figures: list[tuple[str, Callable[[float], str], float]] = [
        (tr("of the conversations failed"), percent, 0.1),
        (tr("until 95% of the replies began"), milliseconds, 1000),
        (tr("of the answers were right"), percent, 1),
    ]
    step, sparks = (_RIGHT - _LEFT) / (max(len(visits), _FEWEST_PLACES) - 1), []
    for part, (name, shown, least) in enumerate(figures):
        top = max(least, *(visit.figures[part] or 0 for _, visit in visits))
        points = []
        for place, (entry, visit) in enumerate(visits):
            value, x = visit.figures[part], round(_LEFT + place * step, 1)
            y = None if value is None else round(_BOTTOM - (_BOTTOM - _TOP) * value / top, 1)
            points.append(Point(x, y, "" if value is None else shown(value), visit.lines[part], entry))
        sparks.append(Spark(name, points, step))
    return sparks
