"""`coverage`: which nodes and branches a run reached, by its own graph or by a DSL export."""

from pathlib import Path

import msgspec

from simulator.analysis.coverage.measure import measure_coverage
from simulator.analysis.coverage.model import Coverage
from simulator.core.language import english
from simulator.core.timing.eventloop import in_thread
from simulator.errors import bad_input
from simulator.jobs.report import recover_run, write_report
from simulator.jobs.snapshot import open_run_or_snapshot
from simulator.scenario.files.dsl import read_dsl
from simulator.scenario.graph import Graph
from simulator.store.folder import RunFolder
from simulator.store.graphs import read_graphs, write_graphs
from simulator.store.run import Run

_OTHER_FORM = english("The app that ran had another mode or other inputs than this DSL.")


async def coverage_of(path: Path, dsl: Path | None = None) -> Coverage:
    """`dsl` takes the place of the stored graph, for every target. It is not stored."""

    def measure() -> Coverage:
        run = open_run_or_snapshot(path)
        graphs = _graphs_from(dsl, run.paths) if dsl else read_graphs(run.paths)
        if coverage := measure_coverage(run, graphs):
            return coverage
        raise bad_input(
            "{path} was run without `target.dsl`. In Dify, open the app's menu and choose Export "
            "DSL. Then add --dsl FILE.",
            path=path,
        )

    return await in_thread(measure)


async def report_with_dsl(path: Path, dsl: Path) -> Run:
    """Stores the export's graph for every target, and writes the summary and the report again."""

    def rewrite() -> Run:
        folder = RunFolder(path)
        graphs = _graphs_from(dsl, folder)
        with folder.locked():
            write_graphs(folder, graphs)
            return write_report(recover_run(folder))

    return await in_thread(rewrite)


def _graphs_from(dsl: Path, folder: RunFolder) -> dict[str, Graph]:
    """What the preflight found out about the running app's form still counts."""
    targets, graph, stored = folder.read_manifest().targets, read_dsl(dsl).graph, read_graphs(folder)

    def form(of: Graph) -> object:
        return of.mode, {item.name: (item.type, set(item.options)) for item in of.inputs}

    def differences(earlier: Graph | None) -> list[str]:
        if earlier and form(earlier) == form(graph):
            return earlier.differences
        return [_OTHER_FORM] if earlier and earlier.checked and not earlier.differences else []

    return {
        name: msgspec.structs.replace(graph, differences=differences(stored.get(name))) for name in targets
    }
