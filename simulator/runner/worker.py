"""Runs one shard. It is the same in this process, in a child and on a cluster."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from simulator.core.events import Subscription
from simulator.core.money.admission import Admission, Forecast
from simulator.core.money.budget import Budget
from simulator.core.records import Checkpoint, Conversation, Spend
from simulator.core.timing.pacing import Pacer
from simulator.core.timing.tuning import tuned_for_load
from simulator.engine.load import drive
from simulator.engine.outage import Outage
from simulator.engine.state import Halt, TargetContext, WorkerState, WorkerUpdate
from simulator.engine.stop import StopRules
from simulator.engine.timeline import Timeline
from simulator.errors import RunError
from simulator.personas.router import PersonaRouter
from simulator.plan.schedule import Schedule, Shard
from simulator.protocols import Transcript
from simulator.runner.ahead import open_ahead
from simulator.runner.setup import Setup
from simulator.runner.targets import open_targets
from simulator.store.json_lines import encode_line
from simulator.targets.facts import TargetFacts

UPDATE_INTERVAL = 0.1


@dataclass(frozen=True, repr=False)
class WorkerTask:
    setup: Setup
    shard: Shard
    facts: dict[str, TargetFacts]
    user_prefix: str
    spent_earlier: Spend
    subscription: Subscription
    forecast: Forecast | None = None


class WorkerCommand(NamedTuple):
    """The monitor's answer to an update."""

    halt: Halt | None = None
    in_flight_elsewhere: int = 0


class Journal(Protocol):
    def append(self, lines: bytes) -> None: ...

    def save_checkpoint(self, checkpoint: Checkpoint) -> None: ...


async def run_worker(
    task: WorkerTask,
    journal: Journal,
    send_update: Callable[[WorkerUpdate], WorkerCommand],
    ready: Callable[[], Awaitable[WorkerCommand]] | None = None,
) -> None:
    """`send_update` must not block. `ready` returns when all workers may begin together."""
    setup, shard, scenario = task.setup, task.shard, task.setup.scenario
    load, plan = scenario.load, setup.plan()
    schedule = Schedule(load, list(setup.targets), plan.conversations, shard)
    budget = Budget(scenario.budget, task.spent_earlier, schedule.share)
    async with AsyncExitStack() as stack:
        targets = {}
        for name, target in (await open_targets(setup, stack, task.facts)).items():
            settings = setup.targets[name]
            rules = StopRules(
                scenario.stop, single_turn=settings.single_turn, error_phrases=settings.error_phrases
            )
            new_transcript = getattr(target, "new_transcript", lambda person: Transcript())
            outage = Outage(load.outage_wait) if load.outage_wait and not load.is_a_test_of_load else None
            targets[name] = TargetContext(
                target, rules, settings.retries, new_transcript, settings.price, outage
            )
        router = PersonaRouter(
            setup.custom.persona, setup.attachments, scenario.behaviours, scenario.language
        )
        if not router.unscripted:
            router = await _with_model(router, task, budget, schedule.share, stack)
        stack.enter_context(tuned_for_load(load.peak_concurrency))
        await open_ahead([context.target for context in targets.values()], scenario, schedule)
        if ready and (await ready()).halt:
            return
        rate, limited = load.rate_limit, budget.is_limited
        state = WorkerState(
            plan=plan,
            shard=shard,
            targets=targets,
            persona=router,
            timeline=Timeline(load, shard),
            record=lambda row: journal.append(encode_line(_as_measured(row, shard))),
            user_prefix=task.user_prefix,
            # Each worker's first request is offset, so that together they keep an even pace.
            pacer=Pacer(rate * schedule.share, shard.worker / rate) if rate else None,
            budget=budget,
            admission=Admission(budget, task.forecast, load.warm_up) if limited and task.forecast else None,
            priced=bool(setup.llm and setup.llm.price),
            redactor=setup.redactor,
            subscription=task.subscription,
        )
        driving = asyncio.create_task(drive(state, schedule, load, scenario.seed))
        try:
            while not driving.done():
                await asyncio.wait([driving], timeout=UPDATE_INTERVAL)
                _report(state, journal, send_update)
        finally:
            driving.cancel()
            await asyncio.wait([driving])
        driving.result()


def _as_measured(row: Conversation, shard: Shard) -> Conversation:
    if shard.always_measured and (row.conversation, row.target) in shard.always_measured:
        row.measured = True
        for turn in row.requests:
            turn.measured = True
    return row


def _report(
    state: WorkerState, journal: Journal, send_update: Callable[[WorkerUpdate], WorkerCommand]
) -> None:
    update = state.take_update()
    try:
        journal.save_checkpoint(update.checkpoint)
    except RunError as error:
        state.halt("failed", str(error))
        update.halt = state.halted
    command = send_update(update)
    state.in_flight_elsewhere = command.in_flight_elsewhere
    if command.halt:
        state.halt(*command.halt)


async def _with_model(
    router: PersonaRouter, task: WorkerTask, budget: Budget, share: float, stack: AsyncExitStack
) -> PersonaRouter:
    llm, shard = task.setup.llm, task.shard
    if llm is None:
        return router
    # The openai package takes most of a second to import, so scripted runs do not import it.
    from simulator.llm.client import ChatModel
    from simulator.personas.form_choice import FormChooser
    from simulator.personas.played import PlayedPersona

    limits = {
        "concurrency": llm.concurrency and len(range(shard.worker, llm.concurrency, shard.workers)),
        "rate_limit": llm.rate_limit and llm.rate_limit * share,
        "tokens_per_minute": llm.tokens_per_minute and llm.tokens_per_minute * share,
    }
    model = await stack.enter_async_context(
        ChatModel(llm.model_copy(update=limits), budget, task.setup.redactor)
    )
    played = PlayedPersona(model, router.language, router.behaviours)
    return replace(router, unscripted=played, chooser=FormChooser(model))
