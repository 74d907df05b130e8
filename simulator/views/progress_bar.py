"""Progress of a job that counts towards a total: a bar on a terminal, and a line now and then elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from simulator.core.language import tr
from simulator.core.timing import clock
from simulator.views.text import console

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with what is done and the total."""
    screen = console(stderr=True)
    if screen.is_terminal:
        columns = (TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        bar = Progress(*columns, console=screen, transient=True)
        task = bar.add_task(label, total=None)

        def draw(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            # No sooner, since it would draw over a question that the job asks first.
            bar.start()

        try:
            yield draw
        finally:
            bar.stop()
        return
    last_line = clock.now()

    def show(done: int, total: int) -> None:
        nonlocal last_line
        if clock.now() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = clock.now()
            screen.print(tr("{label}: {done:,} of {total:,}", label=label, done=done, total=total))

    yield show
