"""What the page shows of a Dify app: its canvas, its commonest paths, and the path of each turn."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

import polars as pl

from simulator.analysis.coverage.model import TargetCoverage
from simulator.analysis.coverage.paths import REQUEST, NodeTraffic, nodes_reached, steps_of
from simulator.analysis.coverage.traffic import traffic_of
from simulator.analysis.model import Summary
from simulator.analysis.transcripts import sample
from simulator.core.masking.redaction import DETAIL_CHARS
from simulator.scenario.graph import ELSE, Graph, GraphNode
from simulator.scenario.values import Data
from simulator.store.graphs import read_graphs
from simulator.store.run import Run
from simulator.views.coverage import route_text

# Dify's own sizes, for an export that has none. `_HEADER` and `_ROW` are also in canvas.js.
_WIDTH, _HEADER, _ROW, _MARKER, _PADDING = 244.0, 54.0, 22.0, 44.0, 24.0
_SHOWN_PATHS = 10
# Past these the page leaves out the times in a turn's path, and then the paths of further turns.
_MOST_TIMED_STEPS, _MOST_DISTINCT_STEPS = 100_000, 60_000
_MOST_ERRORS = 500


class FlowView:
    def __init__(self, run: Run, summary: Summary) -> None:
        self._run, self._summary = run, summary
        self.nodes = traffic_of(run).nodes
        # The page refers to a node by its place in this list.
        self._index = {(node.target, node.node_id): index for index, node in enumerate(self.nodes)}

    def examples(self) -> list[int]:
        """Conversations for the sample: first one for every node, then one in which it failed, then more."""
        lists = [numbers for node in self.nodes for numbers in (node.examples, node.failed_examples)]
        return [number for numbers in zip_longest(*lists) for number in numbers if number is not None]

    def failures(self, target: str) -> list[tuple[int, NodeTraffic]]:
        failed = [
            (index, node) for index, node in enumerate(self.nodes) if node.target == target and node.failed
        ]
        return sorted(failed, key=lambda item: -item[1].failed)

    def paths(self, target: str) -> Data | None:
        paths = traffic_of(self._run).paths[target]
        total = sum(path.requests for path in paths)
        shown = [
            {
                "requests": path.requests,
                "share": path.requests / total,
                "complete": path.complete,
                "steps": [
                    (
                        self._index[target, node.node_id],
                        node.title,
                        bool({"failed", "exception"} & {*node.statuses}),
                    )
                    for node in path.nodes
                ],
            }
            for path in paths[:_SHOWN_PATHS]
        ]
        return {"count": len(paths), "shown": shown} if paths else None

    def page_data(self, numbers: list[int]) -> Data:
        """`numbers` are the conversations whose transcripts the page holds."""
        coverage, graphs = self._summary.coverage, read_graphs(self._run.paths)
        covered = coverage.targets if coverage else {}
        measured = {name: found for name, found in covered.items() if not found.not_measured}
        reached: dict[str, list[int]] = {}
        for number, target, node_id, failed in nodes_reached(self._run, numbers) if self.nodes else ():
            reached.setdefault(f"{number} {target}", []).append(self._index[target, node_id] * 2 + failed)
        return {
            "nodes": [
                {"target": n.target, "title": n.title, "runs": n.runs, "failed": n.failed} for n in self.nodes
            ],
            # Twice a node's index, plus one if it failed in that conversation.
            "reached": reached,
            **self.turn_paths(numbers),
            "canvases": {name: self._canvas(name, graphs[name], found) for name, found in measured.items()},
        }

    def turn_paths(self, numbers: list[int]) -> Data:
        """Most turns share their path with others, so each distinct one is written once."""
        if not (self.nodes and numbers):
            return {"errors": [""], "paths": [], "turns": {}}
        steps = steps_of(self._run, sample.shown_turns(self._run, numbers))
        errors: dict[str, int] = {"": 0}
        distinct: dict[tuple[tuple[int, int, int | None], ...], int] = {}
        turns, room = {}, _MOST_DISTINCT_STEPS

        def error_index(text: str) -> int:
            return errors.setdefault(text, len(errors)) if len(errors) < _MOST_ERRORS else errors.get(text, 0)

        told = ("target", "node_id", "runs", "failed", "error")
        steps = steps.with_columns(form=pl.struct(told).hash())
        forms = steps.select("form", *told).unique("form", maintain_order=True)
        step_of = {
            form: (
                self._index[target, node],
                runs,
                error_index((error or "")[:DETAIL_CHARS]) if failed else None,
            )
            for form, target, node, runs, failed, error in forms.iter_rows()
        }
        is_timed, times = len(steps) <= _MOST_TIMED_STEPS, pl.col("elapsed_ms").round().cast(pl.Int64)
        requests = steps.group_by(REQUEST, maintain_order=True).agg("form", times)
        for number, target, turn, attempt, own, took in requests.iter_rows():
            path = tuple(map(step_of.__getitem__, own))
            if path not in distinct and (room := room - len(path)) < 0:
                continue
            took = took if is_timed else ()
            turns[f"{number} {turn} {attempt} {target}"] = [distinct.setdefault(path, len(distinct)), *took]
        return {"errors": list(errors), "paths": list(distinct), "turns": turns}

    def _canvas(self, target: str, graph: Graph, found: TargetCoverage) -> Data:
        times = {node.node_id: node.elapsed_ms for node in self._summary.targets[target].nodes}
        unreached = {node.node_id: node for node in found.unreached_nodes}
        taken = {(branch.node_id, branch.branch): branch.requests for branch in found.taken_branches}
        unknown = {(branch.node_id, branch.branch) for branch in found.unknown_branches}
        nodes = []
        # Containers come first, so that their children are drawn over them.
        for node in sorted(graph.nodes, key=lambda node: len(graph.parents(node.id))):
            parents, missed = graph.parents(node.id), unreached.get(node.id)
            width, height = _size(graph, node)
            nodes.append(
                {
                    "id": node.id,
                    "title": node.title or node.type,
                    "type": node.type,
                    "x": node.x + sum(parent.x for parent in parents),
                    "y": node.y + sum(parent.y for parent in parents),
                    "width": width,
                    "height": height,
                    "kind": "marker" if not node.is_step else "container" if node.first_child else "step",
                    "parent": node.parent,
                    "index": self._index.get((target, node.id)),
                    "p50": times[node.id].p50 if node.id in times else None,
                    "p95": times[node.id].p95 if node.id in times else None,
                    "unreached": missed and {"route": route_text(missed), "possible": missed.possible},
                    "branches": list(_branches(node, taken, unknown)),
                }
            )
        return {"nodes": nodes, "edges": graph.edges}


def _branches(
    node: GraphNode, taken: Mapping[tuple[str, str], int], unknown: set[tuple[str, str]]
) -> Iterator[Data]:
    for branch in node.branches:
        yield {
            "id": branch.id,
            "label": "ELSE" if node.type == "if-else" and branch.id == ELSE else branch.label,
            "requests": None if (node.id, branch.id) in unknown else taken.get((node.id, branch.id), 0),
            "never": bool(branch.never),
        }


def _size(graph: Graph, node: GraphNode) -> tuple[float, float]:
    if not node.is_step:
        return _MARKER, _MARKER
    width = max(node.width or _WIDTH, _WIDTH / 2)
    height = max(node.height or 0, _HEADER + _ROW * len(node.branches))
    for child in (other for other in graph.nodes if other.parent == node.id):
        own_width, own_height = _size(graph, child)
        padding = 0 if node.width else _PADDING
        width, height = max(width, child.x + own_width + padding), max(height, child.y + own_height + padding)
    return width, height
