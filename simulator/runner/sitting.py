"""One sitting of a run: hand out the slices, watch them, and write the results whatever happens."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from simulator.budget import Budget
from simulator.engine.floor import Halt
from simulator.errors import InputError, RunError
from simulator.host import outlasting_cancellation
from simulator.plan.schedule import Schedule, Slice
from simulator.records import JUDGED_CAUSES, Progress
from simulator.report import read_meters, settle, write_report
from simulator.runner.bots import cautions, preflight
from simulator.runner.processes import run_in_processes
from simulator.runner.setup import Setup, cast_file_of
from simulator.runner.watch import Watch
from simulator.runner.worker import Job, work
from simulator.scenario.secrets import Secrets, without_secrets
from simulator.scenario.sense import thresholds_of
from simulator.store.folder import Manifest, RunFolder, Segment, write_json
from simulator.store.journal import JournalIndex, JournalWriter
from simulator.store.run import Run
from simulator.version import __version__

MAX_WORKERS = 256
NO_REPLY = "The bot gave no reply at all."


class JudgingFailed(RunError):
    """The conversations are whole, but the judging that a threshold needs is not."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class Observer:
    """Is told how a run goes. The command line's draws it; this one ignores it."""

    def caution(self, text: str) -> None:
        pass

    def started(self, folder: RunFolder) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    dask: str | None = None
    observer: Observer = field(default_factory=Observer)

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers: should be from 1 to {MAX_WORKERS}.")


@dataclass(frozen=True)
class Crew:
    """Who does the work: at most `size` workers, started by `run`."""

    size: int
    run: Callable[[Sequence[Job], Path, Watch], Awaitable[None]]


@dataclass
class Sitting:
    """The caller holds the folder's lock."""

    setup: Setup
    folder: RunFolder
    manifest: Manifest
    greetings: dict[str, str | None]
    crew: Crew
    observer: Observer
    _watch: Watch | None = None
    _interrupted: bool = False

    def interrupt(self) -> None:
        self._interrupted = True
        if self._watch:
            self._watch.halt("interrupted")

    async def see_through(self, part: Slice) -> Run:
        """Holds the conversations and writes the results, even if cancelled meanwhile."""

        async def hold_and_finish() -> Run:
            return await self.finish(await self.hold(self.setup, part))

        run = await outlasting_cancellation(hold_and_finish(), self.interrupt)
        return await self._judged(run) if run.status == "finished" and needs_judging(self.setup) else run

    async def _judged(self, run: Run) -> Run:
        from simulator.judge import judge_run

        # The stored scenario lacks the keys that were written out.
        sections = self.setup.scenario.as_data().items()
        try:
            return await judge_run(
                run, [f"{k}={json.dumps(v)}" for k, v in sections if k in ("llm", "judge")]
            )
        except RunError as error:
            raise JudgingFailed(str(error), Run(self.folder, self.folder.read_manifest())) from None

    async def hold(self, setup: Setup, part: Slice) -> Halt | None:
        """Runs one segment, and returns why it stopped early or cannot be trusted."""
        load, manifest, planned = setup.scenario.load, self.manifest, setup.plan().conversations
        lanes = Schedule(load, manifest.targets, planned, part).lanes
        # A worker with no lane, or no place at the model, could never hold its conversations.
        workers = min(filter(None, (self.crew.size, lanes, setup.llm.concurrency if setup.llm else None)))
        prefix = f"sim-{secrets.token_hex(4)}"
        part = replace(part, workers=workers, segment=len(manifest.segments))
        jobs = [
            Job(setup, replace(part, worker=n), self.greetings, prefix, manifest.spent)
            for n in range(workers)
        ]
        manifest.segments.append(Segment(datetime.now(UTC), workers, part.position))
        manifest.status, manifest.detail = "running", None
        self.folder.write_manifest(manifest)
        self.observer.started(self.folder)
        total = planned and planned * len(manifest.targets)
        watch = self._watch = Watch(load, total, part.settled.count(1), self.observer.progress)
        if self._interrupted:
            return Halt("interrupted")
        try:
            await self.crew.run(jobs, self.folder.journal, watch)
        except RunError as error:
            watch.halt("failed", str(error))
        watch.show()
        read_meters(self.folder, manifest)
        if not watch.halted and (errors := watch.endings["simulator_error"]):
            return Halt("failed", f"{errors:,} conversations failed through the simulator's own fault.")
        left = not Budget(setup.scenario.budget, manifest.spent).exhausted()
        if watch.halted and watch.halted.status == "budget" and left:
            return Halt(
                "budget", "A worker has spent its part of the budget. A resume spends what the others left."
            )
        any_result = any(part.settled) or any(watch.endings[cause] for cause in JUDGED_CAUSES)
        if not watch.halted and watch.endings["persona_error"] and not any_result:
            return Halt("failed", "The persona model failed in every conversation.")
        return watch.halted

    async def finish(self, halt: Halt | None) -> Run:
        manifest = self.manifest
        if not halt and not any(segment.bot.calls for segment in manifest.segments):
            halt = Halt("failed", NO_REPLY)
        manifest.status, manifest.detail = halt or Halt("finished")

        def write() -> Run:
            settle(self.folder, manifest, JournalIndex(self.folder.journal, manifest.targets))
            return write_report(Run(self.folder, manifest))

        try:
            return await asyncio.to_thread(write)
        except RunError as error:
            raise RunError(
                f"{error}\nNothing finished is lost. Go on with: {self.folder.resume_command}"
            ) from None


async def start_run(setup: Setup, out: Path | None, options: Options) -> Run:
    async with new_sitting(setup, out, options) as sitting:
        return await sitting.see_through(Slice())


@asynccontextmanager
async def new_sitting(setup: Setup, out: Path | None, options: Options) -> AsyncIterator[Sitting]:
    """The folder is made only after the preflight, so that a failed start leaves nothing in the way."""
    if out:
        RunFolder(out).refuse_if_used()
    async with readied(setup, options) as (greetings, crew):
        folder = RunFolder(out or _default_folder(setup.scenario.name))
        hosts = [urlsplit(target.url).hostname for target in setup.targets.values() if target.url]
        manifest = Manifest(
            tool_version=__version__,
            run=folder.path.resolve().name,
            targets=list(setup.targets),
            planned=setup.plan().conversations,
            plan_id=setup.plan_id,
            scenario=without_secrets(setup.scenario),
            source=str(setup.source.absolute()) if setup.source else None,
            shared_host=len(set(hosts)) < len(hosts),
        )
        with folder.locked():
            folder.create(manifest)
            if cast_file_of(setup.scenario):
                write_json(folder.cast_file, setup.cast_data)
            yield Sitting(setup, folder, manifest, greetings, crew, options.observer)


@asynccontextmanager
async def readied(setup: Setup, options: Options) -> AsyncIterator[tuple[dict[str, str | None], Crew]]:
    """The targets' opening statements and a crew, once both are known to work."""
    judge = setup.scenario.judge
    if judge and needs_judging(setup) and (model := judge.llm or setup.scenario.llm):
        Secrets(setup.source).resolve_llm(model, "judge.llm" if judge.llm else "llm")
    greetings = await preflight(setup)
    for text in cautions(setup):
        options.observer.caution(text)
    if options.dask:
        from simulator.runner.cluster import connected

        async with connected(options.dask) as cluster:
            yield greetings, Crew(min(options.workers or MAX_WORKERS, len(cluster.addresses)), cluster.run)
    else:
        yield greetings, Crew(options.workers or 1, _run_locally)


def needs_judging(setup: Setup) -> bool:
    return any(rule.figure == "judge" for rule in thresholds_of(setup.scenario))


async def _run_locally(jobs: Sequence[Job], journal: Path, watch: Watch) -> None:
    if len(jobs) > 1:
        return await run_in_processes(jobs, journal, watch)
    with JournalWriter(journal, jobs[0].part.segment, 0) as writer:
        return await work(jobs[0], writer, watch.take)


def _default_folder(name: str | None) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name or "run").strip("-")[:60] or "run"
    base = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("reports", base if number == 1 else f"{base}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())
