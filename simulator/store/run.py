"""A stored run, opened for reading."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from simulator.errors import ExitCode, bad_input
from simulator.scenario.model import Scenario
from simulator.scenario.validation import validate
from simulator.store.folder import TABLES, Manifest, RunFolder
from simulator.store.schema import KEY, SCHEMAS

T = TypeVar("T")
P = ParamSpec("P")
# Opening a small file is half the cost of a query. The larger limit holds only while a report is made.
_SMALL_BYTES, _HELD_BYTES = 2**15, 2**20
_choosing_engine = threading.Lock()


def _table(name: str) -> cached_property[pl.DataFrame]:
    return cached_property(lambda run: run.scan(name).collect())


class Run:
    """Tables are read when first asked for; `scan` reads only what a query needs."""

    conversations, turns, nodes = _table("conversations"), _table("turns"), _table("nodes")
    judgments, tags, files = _table("judgments"), _table("tags"), _table("files")
    checks, questions, answers = _table("checks"), _table("questions"), _table("answers")

    def __init__(self, paths: RunFolder, manifest: Manifest) -> None:
        self.paths = paths
        self.manifest = manifest
        self._read: dict[str, tuple[bytes, pl.DataFrame]] = {}
        # The results of `once`, and of `shared`.
        self._kept: dict[object, Any] = {}
        self._held: dict[object, Any] | None = None

    def __repr__(self) -> str:
        return f"<Run {self.folder} ({self.status})>"

    @property
    def folder(self) -> Path:
        return self.paths.path

    @property
    def status(self) -> str:
        return self.manifest.status

    def scan(self, table: str) -> pl.LazyFrame:
        """A table by name. One that came after the run's release, or `judgments` before judging, is empty."""
        return _from(self._held, table, lambda: self._opened(table))

    def _opened(self, table: str) -> pl.LazyFrame:
        file = self.paths.table_file(table)
        if table not in TABLES and not file.exists():
            return _empty(table).lazy()
        try:
            is_held = self._held is not None and _is_small(self)
            # The web app can replace `labels` at any moment, so that file is read in one go.
            if table == "labels" or is_held or file.stat().st_size < _SMALL_BYTES:
                rows = self._whole(table, file.read_bytes()).lazy()
            else:
                rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
                rows.collect_schema()
        except (OSError, pl.exceptions.PolarsError):
            raise bad_input("{file} is missing or damaged. Restore it from a copy.", file=file) from None
        return self._of_present_conversations(rows) if table == "labels" else rows

    def _whole(self, table: str, data: bytes) -> pl.DataFrame:
        if len(data) >= _SMALL_BYTES:
            return pl.read_parquet(data)
        if table not in self._read or self._read[table][0] != data:
            self._read[table] = data, pl.read_parquet(data)
        return self._read[table][1]

    def _of_present_conversations(self, labels: pl.LazyFrame) -> pl.LazyFrame:
        """A label that is older than its conversation was given to one that a resume has replaced."""
        starts = self.scan("conversations").select(*KEY, "started_at")
        joined = labels.join(starts, on=KEY, maintain_order="left")
        return joined.filter(pl.col("labelled_at") >= pl.col("started_at")).drop("started_at")

    @property
    def labels(self) -> pl.DataFrame:
        return self.scan("labels").collect()

    @cached_property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = json.loads(self.paths.summary_file.read_bytes())
        return summary

    @cached_property
    def scenario(self) -> Scenario:
        """As stored: `${VAR}` references are unresolved, and keys that were written out are absent."""
        return validate(Scenario, self.manifest.scenario, str(self.paths.manifest_file))

    @property
    def verdict(self) -> dict[str, Any]:
        verdict: dict[str, Any] = self.summary["verdict"]
        return verdict

    @property
    def exit_code(self) -> ExitCode:
        """What the command that made this run exits with."""
        return ExitCode(self.verdict["exit_code"])


@cache
def _empty(table: str) -> pl.DataFrame:
    """A report asks for these some fifty times."""
    return pl.DataFrame(schema=SCHEMAS[table])


def once(run: Run, key: object, compute: Callable[[], T]) -> T:
    """For a small result that takes a pass over every reply, and that several parts of a report need."""
    return _from(run._kept, key, compute)


@contextmanager
def unchanging(run: Run) -> Iterator[None]:
    """For the hundred queries of a report. Each table is opened once.

    On small tables the streaming engine takes longer to start than a query takes. The choice of an engine is
    the whole process's, so one thread at a time makes it and puts it back.
    """
    run._held = {}
    with ExitStack() as stack:
        stack.callback(setattr, run, "_held", None)
        if _is_small(run) and _choosing_engine.acquire(blocking=False):
            stack.callback(_choosing_engine.release)
            stack.enter_context(pl.Config(engine_affinity=pl.InMemoryEngine()))
        yield


def shared(compute: Callable[Concatenate[Run, P], T]) -> Callable[Concatenate[Run, P], T]:
    """Within `unchanging`, it is computed once for the same arguments."""

    @wraps(compute)
    def call(run: Run, /, *arguments: P.args, **named: P.kwargs) -> T:
        key = (compute, *arguments, *named.items())
        return _from(run._held, key, lambda: compute(run, *arguments, **named))

    return call


def _from(known: dict[object, Any] | None, key: object, compute: Callable[[], T]) -> T:
    if known is None:
        return compute()
    found: T = known[key] if key in known else known.setdefault(key, compute())
    return found


@shared
def row_count(run: Run, table: str) -> int:
    if table not in TABLES and not run.paths.table_file(table).exists():
        return 0
    count: int = run.scan(table).select(pl.len()).collect().item()
    return count


def of_target(run: Run, table: str, target: str) -> pl.LazyFrame:
    """With no filter where it is the only one, so that `head` reads no further than it must."""
    rows = run.scan(table)
    return rows.filter(target=target) if run.manifest.targets != [target] else rows


def has_tags(run: Run, *names: str) -> bool:
    """Whether any tag has one of these names."""
    return not _tag_names(run).isdisjoint(names)


@shared
def _tag_names(run: Run) -> set[str]:
    return set(run.scan("tags").select(pl.col("name").unique()).collect().to_series())


@shared
def _is_small(run: Run) -> bool:
    files = (run.paths.table_file(table) for table in SCHEMAS)
    return sum(file.stat().st_size for file in files if file.exists()) < _HELD_BYTES


def reopened(run: Run) -> Run:
    """Reads the summary and the tables again. The turns are the same, so the results of `once` stay."""
    fresh = Run(run.paths, run.manifest)
    fresh._kept = run._kept
    return fresh
