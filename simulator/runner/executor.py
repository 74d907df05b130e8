"""Where the workers run: in this process, in child processes, or on a Dask cluster."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from simulator.core.asking import Ask, agree, refuse
from simulator.errors import bad_input
from simulator.outputs.dashboards import dashboard_outputs
from simulator.outputs.stream import EventStream, Output
from simulator.runner.monitor import Monitor
from simulator.runner.processes import run_in_processes
from simulator.runner.setup import CustomObjects, Setup
from simulator.runner.sizing import usable_cores
from simulator.runner.worker import WorkerTask, run_worker
from simulator.store.journal import JournalWriter

MAX_WORKERS = 256
Workers = int | Literal["auto"] | None


@dataclass(frozen=True)
class RunOptions:
    """How a scenario is run. None of these changes its plan."""

    workers: Workers = None
    dask: str | None = None
    outputs: Sequence[Output] = ()
    prometheus: int | None = None
    otel: bool = False
    # Whether real users' messages may go to the judge. With nobody to ask, they do not.
    ask: Ask = refuse
    # Before a large run. Unlike `ask`, it agrees where nobody can answer.
    ask_if_large: Ask = agree

    def __post_init__(self) -> None:
        if self.workers not in (None, "auto", *range(1, MAX_WORKERS + 1)):
            raise bad_input("--workers: should be from 1 to {max_workers}, or auto.", max_workers=MAX_WORKERS)

    def event_stream(self) -> EventStream:
        return EventStream([*self.outputs, *dashboard_outputs(self.prometheus, self.otel)])


@dataclass(frozen=True)
class Executor:
    """`run` gives each task a worker, has its rows written to the journal, and reports to the monitor."""

    most_workers: int
    run: Callable[[Sequence[WorkerTask], Path, Monitor], Awaitable[None]]
    # Whether a segment takes only as many as its load needs.
    is_auto: bool = False


@asynccontextmanager
async def open_executor(options: RunOptions, setup: Setup) -> AsyncIterator[Executor]:
    chosen = None if options.workers == "auto" else options.workers
    if options.dask:
        from simulator.runner.cluster import connected

        async with connected(options.dask) as cluster:
            await cluster.check_keys(setup)
            yield Executor(min(chosen or MAX_WORKERS, len(cluster.addresses)), cluster.run)
    elif options.workers == "auto" and setup.custom == CustomObjects():
        yield Executor(min(usable_cores(), MAX_WORKERS), _run_locally, is_auto=True)
    else:
        yield Executor(chosen or 1, _run_locally)


async def _run_locally(tasks: Sequence[WorkerTask], journal: Path, monitor: Monitor) -> None:
    if len(tasks) > 1:
        return await run_in_processes(tasks, journal, monitor)
    with JournalWriter(journal, tasks[0].shard.segment, 0) as writer:
        return await run_worker(tasks[0], writer, monitor.receive)
