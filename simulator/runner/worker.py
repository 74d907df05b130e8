"""One worker's slice of a run. It is the same in this process, in a child and on a cluster."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from simulator.budget import Budget
from simulator.engine.floor import Bot, Floor, Halt, Pulse
from simulator.engine.load import drive
from simulator.engine.stop import StopRules
from simulator.engine.timeline import Timeline
from simulator.errors import RunError
from simulator.host import tuned_for_load
from simulator.pacing import Pacer
from simulator.personas.troupe import Troupe
from simulator.plan.schedule import Schedule, Slice
from simulator.protocols import Persona
from simulator.records import Conversation, Meter, Spend, Turn
from simulator.runner.bots import open_targets
from simulator.runner.setup import Setup
from simulator.store.journal import encode_line

PULSE = 0.1


@dataclass(frozen=True, repr=False)
class Job:
    setup: Setup
    part: Slice
    greetings: dict[str, str | None]
    user_prefix: str
    spent_earlier: Spend


class Order(NamedTuple):
    """The answer to a pulse."""

    halt: Halt | None = None
    in_flight_elsewhere: int = 0


class Journal(Protocol):
    def append(self, lines: bytes) -> None: ...

    def note(self, meter: Meter) -> None: ...


async def work(
    job: Job,
    journal: Journal,
    exchange: Callable[[Pulse], Order],
    ready: Callable[[], Awaitable[Order]] | None = None,
    on_turn: Callable[[Conversation, Turn], None] | None = None,
) -> None:
    """`exchange` must not block. `ready` returns when all workers may begin, so that they share one start."""
    setup, part, scenario = job.setup, job.part, job.setup.scenario
    load, plan = scenario.load, setup.plan()
    schedule = Schedule(load, list(setup.targets), plan.conversations, part)
    budget = Budget(scenario.budget, job.spent_earlier, schedule.share)
    async with AsyncExitStack() as stack:
        bots = {}
        for name, target in (await open_targets(setup, stack)).items():
            settings = setup.targets[name]
            rules = StopRules(scenario.stop, single_turn=settings.single_turn)
            bots[name] = Bot(target, rules, settings.retries, job.greetings.get(name))
        improviser = setup.own.persona or await _played(job, budget, schedule.share, stack)
        stack.enter_context(tuned_for_load(load.peak_concurrency))
        if ready and (await ready()).halt:
            return
        rate = load.rate_limit
        floor = Floor(
            plan=plan,
            part=part,
            bots=bots,
            persona=Troupe(improviser),
            timeline=Timeline(load, part),
            record=lambda row: journal.append(encode_line(row)),
            user_prefix=job.user_prefix,
            # Workers start out of step, so that together they keep an even pace.
            pacer=Pacer(rate * schedule.share, part.worker / rate) if rate else None,
            budget=budget,
            priced=bool(setup.llm and setup.llm.price),
            redactor=setup.redactor,
            on_turn=on_turn,
        )
        driving = asyncio.create_task(drive(floor, schedule, load, scenario.seed))
        try:
            while not driving.done():
                await asyncio.wait([driving], timeout=PULSE)
                _report(floor, journal, exchange)
        finally:
            driving.cancel()
            await asyncio.wait([driving])
        driving.result()


def _report(floor: Floor, journal: Journal, exchange: Callable[[Pulse], Order]) -> None:
    pulse = floor.pulse()
    try:
        journal.note(pulse.meter)
    except RunError as error:
        floor.halt("failed", str(error))
        pulse.halt = floor.halted
    order = exchange(pulse)
    floor.in_flight_elsewhere = order.in_flight_elsewhere
    if order.halt:
        floor.halt(*order.halt)


async def _played(job: Job, budget: Budget, share: float, stack: AsyncExitStack) -> Persona | None:
    llm, part = job.setup.llm, job.part
    if llm is None:
        return None
    # The openai package takes most of a second to import, which scripted runs are spared.
    from simulator.llm import ChatModel
    from simulator.personas.played import PlayedPersona

    limits = {
        "concurrency": llm.concurrency and len(range(part.worker, llm.concurrency, part.workers)),
        "rate_limit": llm.rate_limit and llm.rate_limit * share,
        "tokens_per_minute": llm.tokens_per_minute and llm.tokens_per_minute * share,
    }
    model = await stack.enter_async_context(
        ChatModel(llm.model_copy(update=limits), budget, job.setup.redactor)
    )
    return PlayedPersona(model, job.setup.scenario.language)
