"""Runs the segments of one run folder: gives each worker its shard, and says why a segment stopped."""

import re
import secrets
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from simulator.core.endings import BOT_OUTCOMES
from simulator.core.events import SegmentStarted, TargetInfo
from simulator.core.language import english
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.engine.state import Halt
from simulator.errors import RunError
from simulator.outputs.stream import EventStream
from simulator.plan.schedule import Schedule, Shard
from simulator.runner.executor import Executor, RunOptions, open_executor
from simulator.runner.forecast import forecast_of, workers_covered
from simulator.runner.monitor import Monitor
from simulator.runner.reference import keep_reference
from simulator.runner.setup import Setup
from simulator.runner.sizing import Traffic, planned_traffic, workers_for
from simulator.runner.step_watch import StepWatch
from simulator.runner.targets import preflight, setup_warnings
from simulator.runner.worker import WorkerTask
from simulator.scenario.secrets import without_secrets
from simulator.store.copies import keep_copies
from simulator.store.folder import Manifest, RunFolder, Segment, write_json
from simulator.store.graphs import write_graphs
from simulator.store.journal import read_checkpoints
from simulator.targets.facts import TargetFacts
from simulator.version import __version__

# With this share lost to the persona model, the rest no longer stands for the people that were planned.
_MOST_LOST = 0.4


@dataclass
class SegmentRunner:
    """The caller holds the folder's lock."""

    folder: RunFolder
    manifest: Manifest
    facts: dict[str, TargetFacts]
    executor: Executor
    stream: EventStream
    # How many conversations of the run have finished after each number of turns.
    lengths: Counter[int] = field(default_factory=Counter)
    _monitor: Monitor | None = None
    _interrupted: bool = False

    def interrupt(self) -> None:
        self._interrupted = True
        if self._monitor:
            self._monitor.halt("interrupted")

    async def run(
        self, setup: Setup, shard: Shard, watch: StepWatch | None = None, traffic: Traffic | None = None
    ) -> Halt | None:
        """Runs one segment, and returns why it stopped early or cannot be trusted.

        `traffic` is what an earlier segment leads one to expect.
        """
        load, manifest, planned = setup.scenario.load, self.manifest, setup.plan().conversations
        slots = Schedule(load, manifest.targets, planned, shard).slots
        # Each worker needs at least one slot, and one of the model's concurrent calls.
        needed = self.executor.is_auto and workers_for(setup, traffic or planned_traffic(setup))
        limits = (self.executor.most_workers, needed, slots, setup.llm.concurrency if setup.llm else None)
        wanted, forecast = min(filter(None, limits)), forecast_of(setup, manifest.segments, self.lengths)
        workers = workers_covered(Budget(setup.scenario.budget, manifest.spent), forecast, wanted)
        if workers < wanted:
            self.stream.warn(
                english(
                    "The budget is too small to divide among {wanted} workers, so the run uses {workers}.",
                    wanted=wanted,
                    workers=workers,
                )
            )
        monitor = self._monitor = Monitor(load, self.stream, watch)
        prefix = f"sim-{secrets.token_hex(4)}"
        shard = replace(shard, workers=workers, segment=len(manifest.segments))
        task = WorkerTask(setup, shard, self.facts, prefix, manifest.spent, monitor.subscription, forecast)
        proxies = {name: found.proxy for name, found in self.facts.items() if found.proxy}
        per_request = [
            name
            for name, found in self.facts.items()
            if found.bare_gunicorn and setup.targets[name].connections == "auto"
        ]
        manifest.segments.append(
            Segment(datetime.now(UTC), workers, shard.position, proxies=proxies, per_request=per_request)
        )
        manifest.status, manifest.detail = "running", None
        write_graphs(self.folder, setup.graphs)
        self.folder.write_manifest(manifest)
        total, done = planned and planned * len(manifest.targets), shard.completed.count(1)
        self.stream.publish(
            [
                SegmentStarted(
                    self.folder.path, total, done, load.total_duration, manifest.run, _targets_of(setup)
                )
            ]
        )
        if self._interrupted:
            return Halt("interrupted")
        try:
            tasks = [replace(task, shard=replace(shard, worker=number)) for number in range(workers)]
            await self.executor.run(tasks, self.folder.journal, monitor)
        except RunError as error:
            monitor.halt("failed", str(error))
        monitor.publish_load()
        read_checkpoints(self.folder, manifest)
        manifest.spending_lost |= monitor.lost_worker
        self.lengths += monitor.lengths
        rest = Admission(
            Budget(setup.scenario.budget, manifest.spent), forecast_of(setup, manifest.segments, self.lengths)
        )
        manifest.short_of = rest.short_of() if monitor.halted else None
        if shard.step and manifest.segments[-1].held_seconds and not monitor.halted:
            return Halt(
                "budget",
                english("The budget held this step's load back, so it shows nothing. Raise `budget`."),
            )
        return _halt_of(monitor, rest.refusal(), shard)


def _targets_of(setup: Setup) -> tuple[TargetInfo, ...]:
    return tuple(
        TargetInfo(name, to.type, to.model and setup.redactor.text(to.model), to.stream, to.trace_ids)
        for name, to in setup.targets.items()
    )


def _halt_of(monitor: Monitor, refusal: str | None, shard: Shard) -> Halt | None:
    halted, endings = monitor.halted, monitor.endings
    if not halted and (errors := endings["simulator_error"]):
        return Halt(
            "failed",
            english("{errors:,} conversations failed through the simulator's own fault.", errors=errors),
        )
    if halted and halted.status == "budget" and (refusal or shard.workers > 1):
        one_part = english("A worker has spent its part of the budget. A resume spends what the others left.")
        return Halt("budget", refusal or one_part)
    lost = endings["persona_error"]
    total = lost + shard.completed.count(1) + sum(endings[cause] for cause in BOT_OUTCOMES)
    if not halted and lost and lost == total:
        return Halt("failed", english("The persona model failed in every conversation."))
    if not halted and lost and lost / total >= _MOST_LOST:
        return Halt(
            "failed",
            english(
                "The persona model failed in {lost:,} of {total:,} conversations.", lost=lost, total=total
            ),
        )
    return halted


@asynccontextmanager
async def after_preflight(
    setup: Setup, options: RunOptions, stream: EventStream
) -> AsyncIterator[tuple[dict[str, TargetFacts], Executor]]:
    """The facts about the targets and an executor, once both are known to work."""
    facts = await preflight(setup)
    for text in setup_warnings(setup, facts):
        stream.warn(text)
    async with open_executor(options, setup) as executor:
        yield facts, executor


@asynccontextmanager
async def new_run(setup: Setup, out: Path | None, options: RunOptions) -> AsyncIterator[SegmentRunner]:
    """The folder is made only after the preflight, so that a failed start leaves nothing behind."""
    if out:
        RunFolder(out).refuse_if_used()
    async with (
        options.event_stream() as stream,
        after_preflight(setup, options, stream) as (facts, executor),
    ):
        folder = RunFolder(out or _default_folder(setup.scenario.name))
        manifest = Manifest(
            tool_version=__version__,
            run=folder.path.resolve().name,
            targets=list(setup.targets),
            planned=setup.plan().conversations,
            plan_id=setup.plan_id,
            scenario=without_secrets(setup.scenario),
            source=str(setup.source.absolute()) if setup.source else None,
            rewording_spent=setup.planning_spent,
            shared_host=setup.shares_host,
        )
        with folder.locked():
            folder.create(manifest)
            if setup.personas != setup.scenario.personas:
                write_json(folder.persona_file, setup.persona_data)
            keep_reference(folder, setup.reference)
            keep_copies(folder.path, setup.attachments.loaded)
            yield SegmentRunner(folder, manifest, facts, executor, stream)


def _default_folder(name: str | None) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name or "run").strip("-")[:60] or "run"
    base = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("reports", base if number == 1 else f"{base}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())
