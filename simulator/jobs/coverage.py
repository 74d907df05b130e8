"""`coverage`: which nodes and branches a run reached, by its own graph or by a DSL export."""

from pathlib import Path

from simulator.analysis.coverage.measure import measure_coverage
from simulator.analysis.coverage.model import Coverage
from simulator.core.eventloop import in_thread
from simulator.errors import InputError
from simulator.jobs.report import graphs_from
from simulator.jobs.snapshot import open_run_or_snapshot
from simulator.store.graphs import read_graphs


async def coverage_of(path: Path, dsl: Path | None = None) -> Coverage:
    """`dsl` takes the place of the stored graph, for every target. It is not stored."""

    def measure() -> Coverage:
        run = open_run_or_snapshot(path)
        if coverage := measure_coverage(run, graphs_from(dsl, run) if dsl else read_graphs(run.paths)):
            return coverage
        raise InputError(
            f"{path} was run without `target.dsl`. In Dify, open the app's menu and choose Export DSL. "
            "Then add --dsl FILE."
        )

    return await in_thread(measure)
