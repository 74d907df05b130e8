"""The Python API; `simulator` exports these."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from simulator.core.asking import agree, refuse
from simulator.core.timing.eventloop import run_sync
from simulator.jobs.resume import resume_run
from simulator.jobs.run import run_scenario
from simulator.jobs.snapshot import open_run_or_snapshot
from simulator.protocols import Persona, Target
from simulator.runner.executor import RunOptions, Workers
from simulator.runner.setup import CustomObjects
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.model import DEFAULT_TARGET
from simulator.scenario.overrides import parse_changes
from simulator.store.run import Run

Folder = str | os.PathLike[str]
Targets = Target | Mapping[str, Target] | None


async def arun(
    scenario: ScenarioSource,
    out: Folder | None = None,
    *,
    changes: Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: Workers = None,
    dask: str | None = None,
    prometheus: int | None = None,
    otel: bool = False,
    yes: bool = False,
) -> Run:
    """Runs a scenario on the caller's event loop. If cancelled, it writes what was finished first.

    `changes` are KEY=VALUE texts, as for --set. `target` replaces the scenario's target (a mapping gives
    several), and `persona` plays every persona that has no script. `prometheus` and `otel` are as the flags.
    `yes` lets the messages of replayed real logs go to the judge's model.

    Raises InputError or RunError if the run cannot start. One that starts returns: see `Run.exit_code`.
    """
    options, custom = (
        RunOptions(workers, dask, (), prometheus, otel, agree if yes else refuse),
        _custom(target, persona),
    )
    return await run_scenario(scenario, Path(out) if out else None, parse_changes(changes), options, custom)


def run(
    scenario: ScenarioSource,
    out: Folder | None = None,
    *,
    changes: Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: Workers = None,
    dask: str | None = None,
    prometheus: int | None = None,
    otel: bool = False,
    yes: bool = False,
) -> Run:
    """`arun` on an event loop of its own. On Ctrl-C it writes what was finished, then raises."""
    return run_sync(
        arun(
            scenario,
            out,
            changes=changes,
            target=target,
            persona=persona,
            workers=workers,
            dask=dask,
            prometheus=prometheus,
            otel=otel,
            yes=yes,
        )
    )


async def aresume(
    folder: Folder,
    *,
    changes: Sequence[str] = (),
    retry: str | Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: Workers = None,
    dask: str | None = None,
    prometheus: int | None = None,
    otel: bool = False,
    yes: bool = False,
) -> Run:
    """Finishes an interrupted run on the caller's event loop. Pass your own target or persona again.

    `retry` names endings, as for --retry, whose conversations are also held again.
    """
    options, custom = (
        RunOptions(workers, dask, (), prometheus, otel, agree if yes else refuse),
        _custom(target, persona),
    )
    causes = [retry] if isinstance(retry, str) else retry or ()
    return await resume_run(Path(folder), parse_changes(changes), options, custom, causes)


def resume(
    folder: Folder,
    *,
    changes: Sequence[str] = (),
    retry: str | Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: Workers = None,
    dask: str | None = None,
    prometheus: int | None = None,
    otel: bool = False,
    yes: bool = False,
) -> Run:
    """`aresume` on an event loop of its own."""
    return run_sync(
        aresume(
            folder,
            changes=changes,
            retry=retry,
            target=target,
            persona=persona,
            workers=workers,
            dask=dask,
            prometheus=prometheus,
            otel=otel,
            yes=yes,
        )
    )


def load(folder: Folder) -> Run:
    """Opens a run. A killed one gets its tables first; of one in progress, what has ended so far is read."""
    return open_run_or_snapshot(folder)


def _custom(target: Targets, persona: Persona | None) -> CustomObjects:
    if target is None:
        return CustomObjects(persona=persona)
    return CustomObjects(target if isinstance(target, Mapping) else {DEFAULT_TARGET: target}, persona)
