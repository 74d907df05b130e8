"""`check`: one conversation with each target, and what the whole run would take by that measure."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import fmean

import msgspec

from simulator.analysis.errors import advice_for
from simulator.engine.floor import Pulse
from simulator.errors import RunError
from simulator.plan.people import Plan
from simulator.plan.schedule import Slice
from simulator.plan.shape import Shape
from simulator.records import Conversation, Estimate, Meter, Spend, Turn
from simulator.runner.bots import plan_sample, preflight
from simulator.runner.setup import Setup
from simulator.runner.worker import Job, Order, work
from simulator.scenario.model import LoadSettings


@dataclass
class _Notebook:
    """Stands in for the journal: a check writes no folder."""

    on_end: Callable[[Conversation], None]
    rows: list[Conversation] = field(default_factory=list)
    meter: Meter = field(default_factory=Meter)
    trouble: str | None = None

    def append(self, lines: bytes) -> None:
        self.rows.append(msgspec.json.decode(lines, type=Conversation))
        self.on_end(self.rows[-1])

    def note(self, meter: Meter) -> None:
        self.meter = meter

    def exchange(self, pulse: Pulse) -> Order:
        self.trouble = pulse.halt and pulse.halt.detail
        return Order()


async def check(
    setup: Setup, on_turn: Callable[[Conversation, Turn], None], on_end: Callable[[Conversation], None]
) -> Estimate:
    """Raises RunError if a conversation fails, since it then says nothing about the whole run."""
    plan, load = setup.plan(), setup.scenario.load
    greetings = await preflight(setup)
    people = plan_sample(plan)
    played = [person for person in people if not person.spec.script]
    # One that the model plays, if any is, so that the model is tried too.
    person = (played or people)[0]
    brief = LoadSettings(conversations=1, concurrency=1, think_time=min(load.typical_think_time, 1.0))
    trial = replace(setup, scenario=setup.scenario.model_copy(update={"load": brief}), cast=[person.spec])
    notebook = _Notebook(on_end)
    job = Job(trial, Slice(first_number=person.number), greetings, f"check-{secrets.token_hex(4)}", Spend())
    await work(job, notebook, notebook.exchange, on_turn=on_turn)
    if failed := next((row for row in notebook.rows if row.fault), None):
        advice = notebook.trouble or advice_for(failed.termination, failed.detail) or ""
        raise RunError(f"The conversation ended in `{failed.termination}`, so there is no estimate. {advice}")
    return _estimate(setup, plan, notebook, len(played) / len(people))


def _estimate(setup: Setup, plan: Plan, notebook: _Notebook, played_share: float) -> Estimate:
    load, rows, llm, meter = setup.scenario.load, notebook.rows, setup.llm, notebook.meter
    requests = sum(len(row.requests) for row in rows)
    # Each is the time for one conversation with every target; the slowest limit sets the pace.
    length = fmean(_length(row, load.typical_think_time) for row in rows)
    paces = [requests / (load.rate_limit or math.inf)]
    if llm:
        writing = sum(turn.persona_ms or 0 for row in rows for turn in row.requests) / 1000
        paces += [
            played_share * writing / (llm.concurrency or math.inf),
            played_share * meter.model.calls / (llm.rate_limit or math.inf),
            played_share * meter.model.tokens * 60 / (llm.tokens_per_minute or math.inf),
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
    spent = [(meter.bot, 1.0), (meter.model, played_share)]
    priced = [
        turn.bot_currency == "USD" and turn.bot_cost is not None for row in rows for turn in row.requests
    ]
    priced += [bool(llm.price)] if llm else []
    return Estimate(
        conversations=int(count) * len(rows),
        requests=int(count) * requests,
        bot_tokens=round(count * meter.bot.tokens) if meter.bot.unreported_calls < meter.bot.calls else None,
        persona_tokens=round(count * played_share * meter.model.tokens) if llm else None,
        usd=count * sum(spend.usd * share for spend, share in spent) if any(priced) else None,
        cost_complete=all(priced) and not any(spend.unreported_calls for spend, _ in spent),
        seconds=seconds,
    )


def _length(row: Conversation, think_time: float) -> float:
    """Seconds that the conversation would have taken with the scenario's own think time."""
    pauses = (max(think_time * (turn.turn > 1), (turn.persona_ms or 0) / 1000) for turn in row.requests)
    return max(sum(pauses) + sum(turn.latency_ms or 0 for turn in row.requests) / 1000, 1e-3)
