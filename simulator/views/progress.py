"""Live progress on stderr: a line that redraws on a terminal, and a plain line now and then elsewhere."""

from typing import Self

from rich.live import Live
from rich.text import Text

from simulator.core.language import tr
from simulator.core.records import Progress
from simulator.core.timing import clock
from simulator.views.text import console, number, print_line

_BAR_CELLS = 14
_FIRST_LINE_AFTER, _SECONDS_BETWEEN_LINES = 1.0, 5.0


class ProgressView:
    def __init__(self) -> None:
        self._screen = console(stderr=True)
        # Redrawn only by `show`, since each redraw takes the interpreter from the event loop.
        self._live = Live(console=self._screen, auto_refresh=False, transient=True, redirect_stdout=False)
        self._redraws = self._screen.is_terminal and not self._screen.is_dumb_terminal
        self._next_line = clock.now() + _FIRST_LINE_AFTER
        self._unprinted: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        if self._unprinted:
            self._screen.print(progress_line(self._unprinted))

    def say(self, text: str, style: str = "") -> None:
        print_line(self._screen, text, style)

    def show(self, progress: Progress) -> None:
        if self._redraws:
            self._live.start()
            figures = progress_line(progress)
            # The bar gives way first, so that the count of errors at the end is not cut.
            bar = [_bar(progress), Text(" ")] if figures.cell_len + _BAR_CELLS < self._screen.width else []
            line = Text.assemble(*bar, figures, no_wrap=True, overflow="ellipsis")
            self._live.update(line, refresh=True)
        elif clock.now() >= self._next_line:
            self._next_line, self._unprinted = clock.now() + _SECONDS_BETWEEN_LINES, None
            self._screen.print(progress_line(progress))
        else:
            self._unprinted = progress

    def show_scoring(self, done: int, total: int) -> None:
        line = Text(tr("A model reads the replies: {done:,}/{total:,}", done=done, total=total))
        if self._redraws:
            self._live.start()
            self._live.update(line, refresh=True)
        elif done == total or clock.now() >= self._next_line:
            if self._unprinted:
                self._screen.print(progress_line(self._unprinted))
            self._next_line, self._unprinted = clock.now() + _SECONDS_BETWEEN_LINES, None
            self._screen.print(line)


def progress_line(progress: Progress) -> Text:
    minutes, seconds = divmod(int(progress.elapsed), 60)
    done = f"{progress.done:,}" + (f"/{progress.planned:,}" if progress.planned else "")
    p95 = "-" if progress.recent_p95_ms is None else f"{number(progress.recent_p95_ms)} ms"
    return Text.assemble(
        f"{minutes}:{seconds:02}  ",
        tr(
            "{done} done  {live:,} live  {rate} req/s  p95 {p95}",
            done=done,
            live=progress.live,
            rate=number(round(progress.requests_per_second, 1)),
            p95=p95,
        ),
        "  ",
        (tr("{errors:,} errors", errors=progress.errors), "red" if progress.errors else ""),
    )


def _bar(progress: Progress) -> Text:
    by_count = progress.done / progress.planned if progress.planned else 0.0
    by_time = progress.elapsed / progress.duration if progress.duration else 0.0
    filled = int(_BAR_CELLS * min(max(by_count, by_time), 1))
    return Text.assemble(("━" * filled, "cyan"), ("─" * (_BAR_CELLS - filled), "dim"))
