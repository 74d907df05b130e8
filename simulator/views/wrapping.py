"""Wraps Japanese between characters. rich breaks only at spaces, which leaves such lines half empty."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from simulator.core.text.lazy import lazy_regex

_WIDE = "\u3000-\u30ff\u3400-\u9fff\uff01-\uff60"
_HAS_WIDE = lazy_regex(f"[{_WIDE}]")
# What stays on one line: a word or a character, with the marks that may not end or begin a line.
_UNIT = lazy_regex(rf"[（「『]*(?:[^\s{_WIDE}]+|[{_WIDE}])[、。）」』？！ーっゃゅょッャュョ:]*|\n")


class WrappingConsole(Console):
    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        options = options or self.options
        if (
            isinstance(renderable, Text)
            and not (renderable.no_wrap or options.no_wrap)
            and _HAS_WIDE.search(renderable.plain)
            and (breaks := list(_breaks(renderable.plain, options.max_width)))
        ):
            lines = renderable.divide(breaks)
            for line in list(lines)[:-1]:
                line.rstrip()
            renderable = renderable.blank_copy("\n").join(lines)
        return super().render(renderable, options)


def _breaks(text: str, width: int) -> Iterator[int]:
    start = 0
    for unit in _UNIT.finditer(text):
        if unit[0] == "\n":
            start = unit.end()
        elif unit.start() > start and cell_len(text[start : unit.end()]) > width:
            start = unit.start()
            yield start
