"""The first node at which two versions went different ways with one message.

A run keeps each node's status, branch, search and tool calls, but not what a model or a template wrote.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import polars as pl

from simulator.analysis.compare.model import Parting, PartingKind
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.sides import Side
from simulator.analysis.findings.rule import REQUEST
from simulator.core.text.json_bodies import fields_of

_TAGS = ("branch", "class_name", "search", "passage", "tool_call", "finish_reason")
# Who wrote a reply: the last node of the first of these kinds that ran.
_WRITERS = (("llm", "agent"), ("answer", "end"))
_LONGEST = 200


@dataclass
class _Node:
    """With all its runs in one request."""

    id: str | None
    title: str | None
    type: str | None
    status: str | None
    tags: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def read(self, tag: str, *keys: str) -> list[tuple[Any, ...]]:
        values = filter(None, map(fields_of, self.tags[tag]))
        return [tuple(str(value.get(key) or "") for key in keys) for value in values]

    def parting(self, how: PartingKind, before: str | None = None, after: str | None = None) -> Parting:
        return Parting(self.id, self.title, self.type, how, *(t and t[:_LONGEST] for t in (before, after)))


def partings(pair: Pair, before: pl.DataFrame, after: pl.DataFrame) -> Iterator[Parting | None]:
    """One for each pair of requests. None where a version reported no nodes."""
    for old, new in zip(_paths(pair.baseline, before), _paths(pair.candidate, after), strict=True):
        yield _parting(old, new) if old and new else None


def _paths(side: Side, requests: pl.DataFrame) -> Iterator[list[_Node]]:
    ours = pl.col("conversation").is_in(requests["conversation"].implode())
    ran = side.nodes.filter(ours).select(*REQUEST, "node_id", "title", "type", "status").collect()
    tags = side.tags.filter(ours, pl.col("name").is_in(_TAGS)).select(*REQUEST, "node_id", "name", "value")
    nodes_of, tags_of = ran.rows_by_key(REQUEST), tags.collect().rows_by_key(REQUEST)
    for request in requests.iter_rows():
        nodes = {row[0]: _Node(*row) for row in nodes_of.get(request, ())}
        for node_id, name, value in tags_of.get(request, ()):
            if node_id in nodes and value:
                nodes[node_id].tags[name].append(value)
        yield list(nodes.values())


def _parting(old: list[_Node], new: list[_Node]) -> Parting | None:
    """Nodes are matched by id or title and not by place, as parallel ones end in any order."""

    def twin(node: _Node, others: list[_Node], own: list[_Node]) -> _Node | None:
        ids = {one.id for one in own}
        renamed = (one for one in others if one.id not in ids and one.title == node.title)
        return next((one for one in others if one.id == node.id), None) or next(renamed, None)

    only_old = [node for node in old if not twin(node, new, old)]
    only_new = [node for node in new if not twin(node, old, new)]
    ways = [nodes[0].title or nodes[0].id if nodes else None for nodes in (only_old, only_new)]
    for then, now in zip_longest(old, new):
        if now in only_new:
            return now.parting("node", ways[0] if then in only_old else None, ways[1])
        if then in only_old:
            return then.parting("node", ways[0])
        if now and (before := twin(now, old, new)) and (found := _difference(before, now, ways)):
            return found
    writers = (node for kinds in _WRITERS for node in reversed(new) if node.type in kinds)
    return next((node.parting("words") for node in writers), None)


def _difference(old: _Node, new: _Node, ways: list[str | None]) -> Parting | None:
    before, after = (next(iter(node.tags["finish_reason"]), node.status) for node in (old, new))
    if before != after:
        return new.parting("status", before, after)
    classes = [next(iter(node.tags["class_name"]), None) for node in (old, new)]
    # A rebuilt app has other ids for the same branches.
    if any(ways) and old.tags["branch"] != new.tags["branch"] and (not classes[0] or len(set(classes)) > 1):
        return new.parting("branch", *(classes if all(classes) else ways))
    # The first key is the one that is shown.
    evidence: dict[PartingKind, tuple[str, ...]] = {
        "query": ("search", "query"),
        "passages": ("passage", "document", "content"),
        "tools": ("tool_call", "tool", "input", "output"),
    }
    for how, keys in evidence.items():
        then, now = old.read(*keys), new.read(*keys)
        if sorted(then) != sorted(now):
            shown = (", ".join(dict.fromkeys(row[0] for row in rows)) or None for rows in (then, now))
            return new.parting(how, *shown)
    return None
