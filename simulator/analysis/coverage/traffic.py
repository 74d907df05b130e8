"""The nodes and paths that a run's page shows. A large run keeps them in a file, as they take time."""

from contextlib import suppress

import msgspec

from simulator.analysis.coverage.paths import NodeTraffic, Path, distinct_paths, node_traffic
from simulator.store.files import write_atomically
from simulator.store.run import Run, once, row_count
from simulator.version import __version__

FILE = "traffic.json"
# Fewer node runs are counted in about 0.1 s.
LARGE = 100_000


class Traffic(msgspec.Struct):
    source: str  # tells when the tables have changed
    nodes: list[NodeTraffic]
    paths: dict[str, list[Path]]  # by target


def traffic_of(run: Run) -> Traffic:
    return once(run, FILE, lambda: _stored(run) or _counted(run))


def keep_traffic(run: Run) -> None:
    """In a folder that the caller has locked."""
    if row_count(run, "nodes") >= LARGE:
        write_atomically(run.folder / FILE, msgspec.json.encode(once(run, FILE, lambda: _counted(run))))


def _stored(run: Run) -> Traffic | None:
    with suppress(OSError, ValueError):
        traffic = msgspec.json.decode((run.folder / FILE).read_bytes(), type=Traffic)
        return traffic if traffic.source == _source(run) else None
    return None


def _counted(run: Run) -> Traffic:
    nodes = node_traffic(run) if row_count(run, "nodes") else []
    paths = {target: distinct_paths(run, target) if nodes else [] for target in run.manifest.targets}
    return Traffic(_source(run), nodes, paths)


def _source(run: Run) -> str:
    starts = [part.started_at.isoformat() for part in run.manifest.segments]
    return f"{__version__} {starts} {row_count(run, 'nodes')}"
