"""Takes the workers' updates: publishes their events, checks `abort_when`, and tells them when to stop."""

from collections import Counter

from simulator.core.endings import NATURAL_ENDINGS
from simulator.core.events import ConversationEnded, LoadSampled, Subscription
from simulator.core.language import english
from simulator.core.records import Spend
from simulator.core.timing import clock
from simulator.engine.state import ENOUGH, Halt, WorkerUpdate
from simulator.outputs.stream import EventStream
from simulator.runner.abort import AbortRules
from simulator.runner.step_watch import StepWatch
from simulator.runner.worker import WorkerCommand
from simulator.scenario.load_settings import LoadSettings
from simulator.store.folder import Status

_SAMPLE_INTERVAL = 0.25


class Monitor:
    def __init__(self, load: LoadSettings, stream: EventStream, watch: StepWatch | None = None) -> None:
        self.halted: Halt | None = None
        self.endings: Counter[str] = Counter()
        # How many conversations finished after each number of turns.
        self.lengths: Counter[int] = Counter()
        self.lost_worker = False
        self._stream, self._watch = stream, watch
        self._abort_rules = AbortRules(load.abort_when)
        # What the workers have to send.
        self.subscription = Subscription.union(
            Subscription.to(ConversationEnded),
            self._abort_rules.subscription,
            stream.subscription,
            watch.subscription if watch else Subscription(),
        )
        # Not every halt stops the other workers: each spends its own part of the budget.
        self._stop_all: Halt | None = None
        self._enough: Halt | None = None
        self._latest: dict[int, WorkerUpdate] = {}
        self._sampled_at = 0.0
        self._currencies: set[str | None] = {None}

    def halt(self, status: Status, detail: str | None = None) -> None:
        self.halted = self.halted or Halt(status, detail)
        if status != "budget":
            self._stop_all = self._stop_all or self.halted._replace(status=status)

    def lose_worker(self, detail: str) -> None:
        self.lost_worker = True
        self.halt("failed", detail)

    def command_for(self, worker: int) -> WorkerCommand:
        elsewhere = sum(update.in_flight for update in self._latest.values() if update.worker != worker)
        return WorkerCommand(self._stop_all or self._enough, elsewhere)

    def receive(self, update: WorkerUpdate) -> WorkerCommand:
        self._latest[update.worker] = update
        ended = [event.row for event in update.events if type(event) is ConversationEnded]
        self.endings.update(row.termination for row in ended)
        self.lengths.update(row.turns for row in ended if row.termination in NATURAL_ENDINGS)
        self._stream.publish(update.events)
        if update.other_currency not in self._currencies:
            self._currencies.add(update.other_currency)
            text = english(
                "The bot bills in {currency}, so the cap in dollars does not count it. A cap in tokens does.",
                currency=update.other_currency,
            )
            self._stream.warn(text)
        if self._watch and self._watch.is_over(update):
            self._enough = ENOUGH
        if update.halt and update.halt != ENOUGH:
            self.halt(*update.halt)
        if not self.halted and (reason := self._abort_rules.check(update.events)):
            self.halt("aborted", reason)
        if clock.now() - self._sampled_at >= _SAMPLE_INTERVAL:
            self.publish_load()
        return self.command_for(update.worker)

    def publish_load(self) -> None:
        self._sampled_at, updates = clock.now(), self._latest.values()
        # Of each cause and target, the longest stays.
        stalls = sorted((stall for update in updates for stall in update.stalls), key=lambda one: one.seconds)
        sample = LoadSampled(
            elapsed=max((update.checkpoint.position for update in updates), default=0.0),
            live=sum(update.live for update in updates),
            in_flight=sum(update.in_flight for update in updates),
            spent=sum((update.checkpoint.model + update.checkpoint.bot for update in updates), Spend()),
            stalls=list({(stall.cause, stall.target): stall for stall in stalls}.values()),
        )
        self._stream.publish([sample])
