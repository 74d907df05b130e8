"""`check`: one conversation with each target, and what the whole run would take by that measure."""

import math
import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import msgspec

from simulator.analysis.figures.errors import advice_for, platform_of
from simulator.core.endings import BOT_OUTCOMES
from simulator.core.language import english, joined
from simulator.core.records import Checkpoint, Conversation, RunEstimate, Spend
from simulator.errors import DoppelsimError, ExitCode, RunError
from simulator.jobs.judging_cost import judging_tokens
from simulator.outputs.stream import EventStream, Output
from simulator.plan.people import Plan
from simulator.plan.schedule import Shard
from simulator.plan.shape import Shape
from simulator.runner.monitor import Monitor
from simulator.runner.planning import planned, planning_tokens
from simulator.runner.setup import Setup, prepare
from simulator.runner.targets import preflight, setup_warnings
from simulator.runner.worker import WorkerTask, run_worker
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.loading import ScenarioSource
from simulator.scenario.model import BudgetSettings
from simulator.scenario.overrides import Overrides
from simulator.scenario.person import Person
from simulator.scenario.steps import expectations_of

_SAMPLE = 1000


class ExpectationUnmet(DoppelsimError):
    exit_code = ExitCode.MISSED


class ConversationFailed(RunError):
    """It then says nothing about the whole run."""


@dataclass
class _MemoryJournal:
    """A check writes no folder."""

    rows: list[Conversation] = field(default_factory=list)
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    def append(self, lines: bytes) -> None:
        self.rows.append(msgspec.json.decode(lines, type=Conversation))

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint


async def check_scenario(
    source: ScenarioSource,
    overrides: Overrides | None = None,
    outputs: Sequence[Output] = (),
    attempt: int = 0,
) -> tuple[RunEstimate, BudgetSettings]:
    """Raises ConversationFailed. Each `attempt` takes the next person."""
    setup = prepare(source, overrides)
    plan, load = setup.plan(), setup.scenario.load
    total = plan.conversations or _SAMPLE
    people = [plan.person(number) for number in range(min(total, _SAMPLE))]
    played = [person for person in people if not person.spec.script]
    # One that the model plays, if any is, so that the model is tried too.
    suited = played or [one for one in people if expectations_of(one.spec.script, None)] or people
    number = suited[attempt % len(suited)].number
    planning = planning_tokens(setup)
    setup = await planned(setup, only=number)
    person = setup.plan().person(number)
    brief = LoadSettings(conversations=1, concurrency=1, think_time=min(load.typical_think_time, 1.0))
    named = person.spec.model_copy(update={"name": person.name})
    trial = replace(setup, scenario=setup.scenario.model_copy(update={"load": brief}), personas=[named])
    journal, prefix = _MemoryJournal(), f"check-{secrets.token_hex(4)}"
    async with EventStream(outputs) as stream:
        facts, monitor = await preflight(setup), Monitor(brief, stream)
        for text in setup_warnings(setup, facts):
            stream.warn(text)
        task = WorkerTask(
            trial, Shard(first_number=person.number), facts, prefix, Spend(), monitor.subscription
        )
        await run_worker(task, journal, monitor.receive)
    _refuse_unmet(journal.rows)
    if failed := next((row for row in journal.rows if row.fault), None):
        usual = advice_for(failed.termination, failed.detail, platform_of(setup.scenario, failed.target))
        advice = (monitor.halted and monitor.halted.detail) or usual or ""
        raise ConversationFailed(
            english(
                "The conversation ended in `{termination}`, so there is no estimate. {advice}",
                termination=failed.termination,
                advice=advice,
            )
        )
    if total > _SAMPLE:
        # The later ones can differ: questions are asked in one form after another.
        people = list(map(plan.person, random.Random(0).sample(range(total), _SAMPLE)))
    return _estimate(setup, plan, journal, person, people, planning), setup.scenario.budget


def _refuse_unmet(rows: list[Conversation]) -> None:
    unmet = [
        f"{check.check}. " + (check.detail or "")
        for row in rows
        for turn in row.requests
        for check in turn.checks or ()
        if check.passed is False or (check.passed is None and row.termination in BOT_OUTCOMES)
    ]
    if unmet:
        raise ExpectationUnmet(
            joined([english("The bot did not meet these expectations:"), *dict.fromkeys(unmet)], "\n  ")
        )


def _estimate(
    setup: Setup,
    plan: Plan,
    journal: _MemoryJournal,
    tried: Person,
    people: list[Person],
    planning: tuple[int, int],
) -> RunEstimate:
    played_share = fmean(not person.spec.script for person in people)
    load, rows, llm, checkpoint = setup.scenario.load, journal.rows, setup.llm, journal.checkpoint
    size = _relative_size(
        tried, people, fmean(len(row.requests) for row in rows), setup.scenario.stop.max_turns
    )
    requests = size * sum(len(row.requests) for row in rows)
    # Each is the time for one conversation with every target; the slowest limit sets the pace.
    length = size * fmean(_length(row, load.typical_think_time) for row in rows)
    paces = [requests / (load.rate_limit or math.inf)]
    if llm:
        writing = sum(turn.persona_ms or 0 for row in rows for turn in row.requests) / 1000
        paces += [
            played_share * writing / (llm.concurrency or math.inf),
            played_share * checkpoint.model.calls / (llm.rate_limit or math.inf),
            played_share * checkpoint.model.tokens * 60 / (llm.tokens_per_minute or math.inf),
        ]
    per_start = 1.0 if load.open_loop else length * len(rows)
    count, seconds = plan.conversations or math.inf, math.inf
    if duration := load.total_duration:
        fit = min(Shape.of(load).area / per_start, duration / (max(paces) or 1e-9))
        if fit < count:
            count, seconds = math.ceil(fit), duration + length
    if seconds == math.inf:
        level = (
            Shape.of(load).area / duration if duration else load.arrival_rate or load.peak_concurrency or 1
        )
        paced = count * max(*paces, per_start / level) + (0 if duration else load.ramp_up or 0) / 2
        seconds = paced + length if load.open_loop else max(paced, length)
    spent = [(checkpoint.bot, size), (checkpoint.model, played_share)]
    priced = [
        turn.bot_currency == "USD" and turn.bot_cost is not None for row in rows for turn in row.requests
    ]
    priced += [bool(llm.price)] if llm else []
    judge, judging = setup.scenario.judge_llm, judging_tokens(setup.scenario, people, rows, count)
    price = judge.price if judge and judging else None
    priced += [bool(price)] if judging else []
    usd = count * sum(spend.usd * share for spend, share in spent) + (
        price.cost(*judging) if price and judging else 0
    )
    if (planner := setup.scenario.llm) and any(planning):
        priced.append(bool(planner.price))
        usd += planner.price.cost(*planning) if planner.price else 0
    persona_tokens = round(count * played_share * checkpoint.model.tokens) + sum(planning)
    return RunEstimate(
        conversations=int(count) * len(rows),
        requests=round(count * requests),
        bot_tokens=round(count * size * checkpoint.bot.tokens)
        if checkpoint.bot.unreported_calls < checkpoint.bot.calls
        else None,
        persona_tokens=persona_tokens if llm or any(planning) else None,
        usd=usd if any(priced) else None,
        cost_complete=all(priced) and not any(spend.unreported_calls for spend, _ in spent),
        seconds=seconds,
        judge_tokens=sum(judging) if judging else None,
    )


def _relative_size(tried: Person, people: list[Person], observed: float, max_turns: int) -> float:
    """The mean conversation's turns, as a multiple of those of the one that was tried."""

    def turns(person: Person) -> float:
        return min(person.spec.most_messages or observed, max_turns)

    # That one explorer ran out of subjects says little about the others.
    return fmean(map(turns, people)) / (observed if tried.spec.explore else turns(tried))


def _length(row: Conversation, think_time: float) -> float:
    """Seconds that the conversation would have taken with the scenario's own think time."""
    pauses = (max(think_time * (turn.turn > 1), (turn.persona_ms or 0) / 1000) for turn in row.requests)
    return max(sum(pauses) + sum(turn.latency_ms or 0 for turn in row.requests) / 1000, 1e-3)
