"""Plain names for endings and figures, and long names shortened so that they stay distinct."""

from collections.abc import Iterable

from rich.cells import cell_len

from simulator.analysis.model import NodeFigures, RunWarning
from simulator.core.language import tr, translate
from simulator.core.metrics import ENDINGS, metric_named
from simulator.views.text import inert


def ending_name(cause: str) -> str:
    return translate(ENDINGS[cause].label) if cause in ENDINGS else cause


def ending_with_code(cause: str) -> str:
    """The code is what `--cause` and `--retry` take."""
    return tr("{name} ({code})", name=ending_name(cause), code=cause)


def metric_name(metric: str) -> str:
    """Of a dotted name, such as `ttft_ms.p95`."""
    return translate(metric_named(metric).label)


def warning_text(item: RunWarning) -> str:
    return tr("Warning ({code}): {message}", code=item.code, message=translate(item.message))


def listed(items: Iterable[object]) -> str:
    return tr(", ").join(map(str, items))


def sentences(*parts: str | None) -> str:
    """Japanese has no space between sentences."""
    found = [part for part in parts if part]
    return "".join(part if part.endswith("。") else part + " " for part in found).rstrip(" ")


def short_names(names: Iterable[str], cells: int) -> dict[str, str]:
    """By name: one line, cut in the middle to `cells`. Names that would then look alike are cut less."""
    lines = {name: inert(" ".join(name.split())) for name in names}
    short = {name: _cut(line, cells) for name, line in lines.items()}
    while alike := _alike(short, lines):
        cells += max(2, cells // 8)
        short |= {name: _cut(lines[name], cells) for name in alike}
    return short


def node_names(nodes: Iterable[NodeFigures]) -> dict[str | None, str]:
    """By node id. Dify lets nodes share a title, so those get their id too."""
    titles = {node.node_id: node.title or node.node_id or "-" for node in nodes}
    every = list(titles.values())
    return {key: f"{title} #{key}" if every.count(title) > 1 else title for key, title in titles.items()}


def _alike(short: dict[str, str], lines: dict[str, str]) -> list[str]:
    sources: dict[str, set[str]] = {}
    for name, text in short.items():
        sources.setdefault(text, set()).add(lines[name])
    return [name for name, text in short.items() if len(sources[text]) > 1]


def _cut(line: str, cells: int) -> str:
    if cell_len(line) <= cells:
        return line
    head, tail = line[:cells], line[-(cells // 3) :]
    while cell_len(tail) > cells // 3:
        tail = tail[1:]
    while cell_len(f"{head}…{tail}") > cells:
        head = head[:-1]
    return f"{head}…{tail}"
