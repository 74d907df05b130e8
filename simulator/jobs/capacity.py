"""The highest concurrency at which the thresholds hold and the answers stay as right as at the lowest."""

import asyncio
import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from simulator.analysis.capacity.aim import GROWTH, Aim, baseline_step, next_step, was_fast
from simulator.analysis.capacity.deciding import deciding_steps, held_step, limiting_step
from simulator.analysis.capacity.steps import StepJudge, rules_of_step
from simulator.analysis.model import CapacityResult, CapacityStep
from simulator.core.language import english
from simulator.core.language.stored import decode_whole, encode_whole
from simulator.core.metrics import Use, metric_named
from simulator.core.timing.eventloop import finish_before_cancelling
from simulator.engine.state import Halt
from simulator.errors import DoppelsimError, bad_input
from simulator.jobs.answers import refresh_answers
from simulator.jobs.run import write_results
from simulator.plan.schedule import Shard
from simulator.runner.executor import RunOptions
from simulator.runner.planning import planned
from simulator.runner.segment import SegmentRunner, new_run
from simulator.runner.setup import CustomObjects, Setup, prepare
from simulator.runner.sizing import Traffic
from simulator.runner.step_watch import StepWatch
from simulator.runner.targets import preflight
from simulator.scenario.checks import thresholds_of
from simulator.scenario.load_settings import MAX_CONCURRENCY, LoadSettings
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.overrides import Overrides
from simulator.store.folder import RunFolder
from simulator.store.graphs import write_graphs
from simulator.store.journal import JournalIndex
from simulator.store.run import Run
from simulator.store.tables import write_tables

_LONGEST_RECOVERY = 10.0
# A brief step is measured for this part of a full one, but for two messages of each person and a second.
_BRIEF, _CYCLES, _SHORTEST_BRIEF = 0.25, 2, 1.0
# These figures are known without seeing how conversations end, and do not grow with a step's length.
_OF_REQUESTS = ("error_rate", "node_error_rate", "no_answer_rate", "requests_per_second", "goodput")


async def find_capacity(
    source: ScenarioSource,
    bounds: tuple[int, int],
    step_seconds: float,
    out: Path | None = None,
    overrides: Overrides | None = None,
    options: RunOptions | None = None,
    on_step: Callable[[CapacityStep], None] = lambda step: None,
    custom: CustomObjects | None = None,
) -> Run:
    """The result is in the run's summary under `capacity`; each step is a `stage` of its rows."""
    setup = prepare(source, overrides, custom)
    _check_arguments(setup, *bounds, step_seconds)
    setup = await planned(setup, out)
    async with new_run(_at(setup, bounds[0], step_seconds), out, options or RunOptions("auto")) as runner:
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
        self._judge = StepJudge()
        self._rules = rules_of_step(setup.scenario)
        self._drains = not all(
            metric_named(rule.metric).kind == "ms" or rule.metric in _OF_REQUESTS for rule in self._rules
        )
        self._next_number = 0

    async def run(self) -> Run:
        runner, halt = self._runner, None
        self._store_result(complete=False)
        while aim := self._next():
            seconds = self._brief_seconds() if aim.brief else self._seconds
            setup = _at(self._setup, aim.concurrency, seconds)
            watch = StepWatch(setup.scenario.load, self._rules, drains=self._drains)
            shard = Shard(step=len(self._judge.steps) + 1, first_number=self._next_number)
            halt = await runner.run(setup, shard, watch, self._traffic(aim.concurrency))
            if halt and halt.status != "aborted":
                break
            is_brief = seconds < self._seconds
            step = await asyncio.to_thread(self._judge_last_step, setup, watch.seconds, halt, is_brief)
            self._on_step(step)
            self._store_result(complete=False)
            if halt := await self._bot_is_down(step):
                break
        self._store_result(complete=halt is None)
        return await write_results(runner, halt)

    def _next(self) -> Aim | None:
        steps, (lowest, highest) = self._judge.steps, self._bounds
        if self._needs_more_workers():
            return Aim(steps[-1].concurrency, steps[-1].brief)
        aim = next_step(steps, lowest, highest)
        if not (aim and aim.brief):
            aim = baseline_step(steps, lowest) or aim
        if aim:
            return aim
        # A bot that sheds its load with apologies stays fast for ever, so this second search has a limit.
        limit, held = limiting_step(steps), held_step(steps)
        if held and limit and limit.fast and limit.right is False:
            return next_step(steps, lowest, min(highest, GROWTH * held.concurrency), was_fast)
        return None

    def _brief_seconds(self) -> float:
        """The full time, where a brief step would save little or show nothing."""
        reply_ms = min((step.latency_ms.mean or 0 for step in self._judge.steps), default=0)
        cycle = reply_ms / 1000 + self._setup.scenario.load.typical_think_time
        seconds = max(_BRIEF * self._seconds, _CYCLES * cycle, _SHORTEST_BRIEF)
        return self._seconds if self._drains or seconds > 0.75 * self._seconds else seconds

    def _needs_more_workers(self) -> bool:
        """Also false where the last try got no more than the one before, as a budget can cause."""
        steps, executor = self._judge.steps, self._runner.executor
        if not (steps and executor.is_auto and _was_saturated(steps[-1]) and steps[-1].fast is None):
            return False
        *before, last = (segment.workers for segment in self._runner.manifest.segments)
        is_repeat = len(steps) > 1 and steps[-2].concurrency == steps[-1].concurrency and before[-1] >= last
        return last < min(executor.most_workers, steps[-1].concurrency) and not is_repeat

    def _traffic(self, concurrency: int) -> Traffic | None:
        if not self._judge.steps:
            return None
        last, workers = self._judge.steps[-1], self._runner.manifest.segments[-1].workers
        # Fewer people may get as much from a bot that was full.
        scale = max(concurrency / last.concurrency, 1)
        return Traffic(
            scale * (last.requests_per_second or 0),
            scale * (last.events_per_second or 0),
            2 * workers if _was_saturated(last) else workers,
        )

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

    def _judge_last_step(
        self, setup: Setup, seconds: float, aborted: Halt | None, brief: bool
    ) -> CapacityStep:
        folder, manifest = self._runner.folder, self._runner.manifest
        index = JournalIndex(folder.journal, manifest.targets, len(manifest.segments) - 1)
        self._next_number = max(self._next_number, len(index.completed))
        with TemporaryDirectory(dir=folder.path, prefix=".parts-") as scratch:
            step = Run(RunFolder(Path(scratch)), manifest)
            write_tables(step.paths, manifest.run, index.lines())
            write_graphs(step.paths, setup.graphs)
            if folder.persona_file.exists():
                shutil.copyfile(folder.persona_file, step.paths.persona_file)
            refresh_answers(step)
            return self._judge.judge(step, setup.scenario, seconds, aborted and aborted.detail, brief)

    def _store_result(self, *, complete: bool) -> None:
        steps = self._judge.steps
        best, limit = held_step(steps, brief_too=not complete), limiting_step(steps)
        limited_by, detail = (
            (limit.limited_by, limit.detail) if limit else ("max" if complete else None, None)
        )
        if best and not complete:
            detail = english("The search stopped early, so this is only a floor.")
        result = CapacityResult(
            capacity=best.concurrency if best else None,
            # Only a step that really failed shows where the limit is.
            is_floor=not (complete and limit and limit.passed is False),
            limited_by=limited_by,
            detail=detail,
            think_time=self._setup.scenario.load.typical_think_time,
            steps=steps,
        )
        if best and limit and limit.fast and limit.right is False:
            full = [step for step in deciding_steps(steps) if not step.brief]
            slow = min((step.concurrency for step in full if step.fast is False), default=math.inf)
            fast = (step.concurrency for step in full if step.fast and step.concurrency < slow)
            result.fast_up_to = max(fast, default=limit.concurrency)
            result.fast_is_floor = slow > max(1.05 * result.fast_up_to, result.fast_up_to + 1)
        self._runner.manifest.capacity = decode_whole(encode_whole(result), dict) | {
            "highest": self._bounds[1]
        }


def _was_saturated(step: CapacityStep) -> bool:
    return any(item.code == "generator_saturated" or item.cause == "simulator" for item in step.warnings)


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
        raise bad_input("{where}: targets: `capacity` takes one target. Keep one.", where=where)
    if not rules:
        raise bad_input(
            "{where}: thresholds: `capacity` needs some: [ttft_ms.p95 < 2s, error_rate < 1%].", where=where
        )
    if unfit := next((rule for rule in rules if Use.CAPACITY not in metric_named(rule.metric).uses), None):
        raise bad_input(
            "{where}: thresholds: `{text}` does not depend on load. Remove it for `capacity`.",
            where=where,
            text=unfit.text,
        )
    if not 1 <= lowest <= highest <= MAX_CONCURRENCY:
        raise bad_input(
            "--min and --max: should rise from 1 to at most {max_concurrency:,}.",
            max_concurrency=MAX_CONCURRENCY,
        )
    if step_seconds <= 0:
        raise bad_input("--step-duration: should be above 0, such as 30s.")
