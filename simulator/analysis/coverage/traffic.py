"""The nodes and paths that a run's page shows. A large run keeps them in a file, as they take time."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import msgspec

from simulator.analysis.coverage.paths import NodeTraffic, Path, distinct_paths, node_traffic
from simulator.store.files import write_atomically
from simulator.store.run import Run, row_count
from simulator.version import __version__

FILE = "traffic.json"
# Fewer node runs are counted in about 0.1 s.
LARGE = 100_000


class Traffic(msgspec.Struct):
    source: str  # tells when the tables have changed
    nodes: list[NodeTraffic]
    paths: dict[str, list[Path]]  # by target


_known: WeakKeyDictionary[Run, Traffic] = WeakKeyDictionary()


def traffic_of(run: Run) -> Traffic:
    if run not in _known:
        _known[run] = _stored(run) or _counted(run)
    return _known[run]


def keep_traffic(run: Run) -> None:
    """In a folder that the caller has locked."""
    if row_count(run, "nodes") >= LARGE:
        _known[run] = _counted(run)
        write_atomically(run.folder / FILE, msgspec.json.encode(_known[run]))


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
    rows = row_count(run, "nodes")
    return f"{__version__} {[part.started_at.isoformat() for part in run.manifest.segments]} {rows}"
