"""The Python API; `simulator` exports these."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from simulator.host import run_to_end
from simulator.protocols import Persona, Target
from simulator.report import open_run
from simulator.runner.resume import resume_run
from simulator.runner.setup import Own, prepare
from simulator.runner.sitting import Options, start_run
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.model import DEFAULT_TARGET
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
    workers: int | None = None,
    dask: str | None = None,
) -> Run:
    """Runs a scenario on the caller's event loop. If cancelled, it writes what was finished first.

    `changes` are KEY=VALUE texts, as for --set. `target` replaces the scenario's target (a mapping gives
    several), and `persona` plays every persona that has no script.

    Raises InputError or RunError if the run cannot start. One that starts returns: see `Run.exit_code`.
    """
    setup = prepare(scenario, changes, _own(target, persona))
    return await start_run(setup, Path(out) if out else None, Options(workers, dask))


def run(
    scenario: ScenarioSource,
    out: Folder | None = None,
    *,
    changes: Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Run:
    """`arun` on an event loop of its own. On Ctrl-C it writes what was finished, then raises."""
    return run_to_end(
        arun(scenario, out, changes=changes, target=target, persona=persona, workers=workers, dask=dask)
    )


def resume(
    folder: Folder,
    *,
    changes: Sequence[str] = (),
    target: Targets = None,
    persona: Persona | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Run:
    """Finishes an interrupted run. A target or persona of your own has to be passed again."""
    return run_to_end(resume_run(Path(folder), changes, _own(target, persona), Options(workers, dask)))


def load(folder: Folder) -> Run:
    """Opens a stored run; one that was killed gets its tables first."""
    return open_run(folder)


def _own(target: Targets, persona: Persona | None) -> Own:
    if target is None:
        return Own(persona=persona)
    return Own(target if isinstance(target, Mapping) else {DEFAULT_TARGET: target}, persona)
