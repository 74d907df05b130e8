"""The highest concurrency at which the thresholds hold: double until they fail, then halve the gap."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from simulator.analysis.capacity.steps import StepJudge
from simulator.analysis.model import CapacityResult, CapacityStep, limiting_step
from simulator.core.language import english
from simulator.core.language.stored import decode_whole, encode_whole
from simulator.core.metrics import Use, metric_named
from simulator.core.timing.eventloop import finish_before_cancelling
from simulator.engine.state import Halt
from simulator.errors import DoppelsimError, InputError
from simulator.jobs.run import write_results
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.rewordings import with_rewordings
from simulator.runner.segment import SegmentRunner, new_run
from simulator.runner.setup import Setup, prepare
from simulator.runner.targets import preflight
from simulator.scenario.checks import thresholds_of
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.model import MAX_CONCURRENCY, LoadSettings
from simulator.scenario.overrides import Overrides
from simulator.store.folder import RunFolder
from simulator.store.journal import JournalIndex
from simulator.store.run import Run
from simulator.store.tables import write_tables

_PRECISION = 0.05
_LONGEST_RECOVERY = 10.0


def next_concurrency(tried: Mapping[int, bool], lowest: int, highest: int) -> int | None:
    """`tried` says whether each concurrency held. None once the answer is known to within 5%."""
    if not tried:
        return lowest
    good = max((level for level, held in tried.items() if held), default=None)
    bad = min((level for level, held in tried.items() if not held), default=None)
    if good is None or good == highest:
        return None
    if bad is None:
        return min(2 * good, highest)
    return None if bad - good <= max(1, _PRECISION * good) else (good + bad) // 2


async def find_capacity(
    source: ScenarioSource,
    bounds: tuple[int, int],
    step_seconds: float,
    out: Path | None = None,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
    on_step: Callable[[CapacityStep], None] = lambda step: None,
) -> Run:
    """The result is in the run's summary under `capacity`; each step is a `stage` of its rows."""
    setup = prepare(source, overrides)
    _check_arguments(setup, *bounds, step_seconds)
    setup = await with_rewordings(setup)
    async with new_run(_at(setup, bounds[0], step_seconds), out, options or RunOptions()) as runner:
        search = _Search(setup, runner, bounds, step_seconds, on_step)
        return await finish_before_cancelling(search.run(), runner.interrupt)


class _Search:
    def __init__(
        self,
        setup: Setup,
        runner: SegmentRunner,
        bounds: tuple[int, int],
        seconds: float,
        on_step: Callable[[CapacityStep], None],
    ) -> None:
        self._setup, self._runner, self._on_step = setup, runner, on_step
        self._bounds, self._seconds = bounds, seconds
        self._judge = StepJudge(seconds)
        self._steps: list[CapacityStep] = []
        self._next_number = 0

    async def run(self) -> Run:
        runner, halt = self._runner, None
        self._store_result(complete=False)
        while level := next_concurrency(self._tried(), *self._bounds):
            setup = _at(self._setup, level, self._seconds)
            halt = await runner.run(setup, Shard(step=len(self._steps) + 1, first_number=self._next_number))
            if halt and halt.status != "aborted":
                break
            self._steps.append(await asyncio.to_thread(self._judge_last_step, setup, halt))
            self._on_step(self._steps[-1])
            self._store_result(complete=False)
            if halt := await self._bot_is_down(self._steps[-1]):
                break
        self._store_result(complete=halt is None)
        return await write_results(runner, halt)

    def _tried(self) -> dict[int, bool]:
        """A low step often has too few samples to hold. The higher ones will have more."""
        return {step.concurrency: step.passed or step.too_few for step in self._steps}

    async def _bot_is_down(self, step: CapacityStep) -> Halt | None:
        """If a step has brought the bot down, every lower step would fail too and give a false limit."""
        if step.passed or step.error_rate == 0:
            return None
        for pause in (0, min(self._seconds, _LONGEST_RECOVERY)):
            await asyncio.sleep(pause)
            try:
                await preflight(self._setup)
                return None
            except DoppelsimError as error:
                why = error
        return Halt(
            "failed",
            english(
                "The bot went down at {concurrency:,} and did not come back. {why}",
                concurrency=step.concurrency,
                why=why,
            ),
        )

    def _judge_last_step(self, setup: Setup, aborted: Halt | None) -> CapacityStep:
        folder, manifest = self._runner.folder, self._runner.manifest
        index = JournalIndex(folder.journal, manifest.targets, len(manifest.segments) - 1)
        self._next_number = max(self._next_number, len(index.completed))
        with TemporaryDirectory(dir=folder.path, prefix=".parts-") as scratch:
            step = Run(RunFolder(Path(scratch)), manifest)
            write_tables(step.paths, manifest.run, index.lines())
            return self._judge.judge(
                step, setup.scenario, len(self._steps) + 1, aborted.detail if aborted else None
            )

    def _store_result(self, *, complete: bool) -> None:
        good = max((step.concurrency for step in self._steps if step.passed), default=None)
        limit = limiting_step(self._steps)
        limited_by, detail = (
            (limit.limited_by, limit.detail) if limit else ("max" if complete else None, None)
        )
        if good and not complete:
            detail = english("The search stopped early, so this is only a floor.")
        result = CapacityResult(
            capacity=good,
            # Only a step that really failed shows where the limit is.
            is_floor=not (complete and limit and limit.passed is False),
            limited_by=limited_by,
            detail=detail,
            think_time=self._setup.scenario.load.typical_think_time,
            steps=self._steps,
        )
        self._runner.manifest.capacity = decode_whole(encode_whole(result), dict)


def _at(setup: Setup, concurrency: int, seconds: float) -> Setup:
    load = step_load(setup.scenario.load, concurrency, seconds)
    return replace(setup, scenario=setup.scenario.model_copy(update={"load": load}))


def step_load(own: LoadSettings, concurrency: int, seconds: float) -> LoadSettings:
    """Slots open over a think time or more, to spread the requests."""
    ramp = own.ramp_up if own.ramp_up is not None else max(seconds / 4, own.typical_think_time)
    warm_up = max(own.warm_up, ramp + seconds / 4)
    kept = own.model_dump(include={"think_time", "rate_limit", "grace", "abort_when"}, exclude_unset=True)
    return LoadSettings(
        concurrency=concurrency, ramp_up=ramp, warm_up=warm_up, duration=warm_up + seconds, **kept
    )


def _check_arguments(setup: Setup, lowest: int, highest: int, step_seconds: float) -> None:
    where, rules = setup.source or "scenario", thresholds_of(setup.scenario)
    if len(setup.targets) != 1:
        raise InputError(english("{where}: targets: `capacity` takes one target. Keep one.", where=where))
    if not rules:
        raise InputError(
            english(
                "{where}: thresholds: `capacity` needs some: [ttft_ms.p95 < 2s, error_rate < 1%].",
                where=where,
            )
        )
    if unfit := next((rule for rule in rules if Use.CAPACITY not in metric_named(rule.metric).uses), None):
        raise InputError(
            english(
                "{where}: thresholds: `{text}` does not depend on load. Remove it for `capacity`.",
                where=where,
                text=unfit.text,
            )
        )
    if not 1 <= lowest <= highest <= MAX_CONCURRENCY:
        raise InputError(
            english(
                "--min and --max: should rise from 1 to at most {max_concurrency:,}.",
                max_concurrency=MAX_CONCURRENCY,
            )
        )
    if step_seconds <= 0:
        raise InputError(english("--step-duration: should be above 0, such as 30s."))
