"""Puts to the judge's model whatever has no answer in the ledger yet."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from simulator.core.language import english
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.core.timing import clock
from simulator.errors import RunError
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.store.judgments import Entry, Ledger
from simulator.store.run import Run

OnProgress = Callable[[int, int], None]
# The `passed` and `reason` of a ledger entry. None where the model failed, with what went wrong.
Answer = tuple[bool | None, str]

DEFAULT_CONCURRENCY = 16
# A model that has failed this often without one verdict is unlikely ever to give one.
_FAILURES_BEFORE_GIVING_UP = 50
_SECONDS_BETWEEN_SAVES = 1.0


class Question(NamedTuple):
    key: str
    ask: Callable[[StructuredModel], Awaitable[Answer]]
    again: bool = False  # even if the ledger has an answer


@dataclass
class Tally:
    total: int
    answered: int = 0
    failed: int = 0
    last_failure: str = ""


class JudgeRunner:
    def __init__(self, run: Run, ledger: Ledger, budget: Budget, model: ChatModel) -> None:
        self.ledger, self.model_name = ledger, model.settings.model
        self._run, self._budget, self._settings = run, budget, model.settings
        self._structured = StructuredModel(model)
        self._spent_before = run.manifest.judge_spent
        self._saved_at = clock.now()
        # Why it stopped early.
        self.stopped: RunError | None = None

    async def answer(
        self, questions: Iterator[Question], total: int, on_progress: OnProgress | None = None
    ) -> Tally:
        tally = Tally(total)
        at_once = min(self._settings.concurrency or DEFAULT_CONCURRENCY, total)
        admission = Admission.for_calls(self._budget, self._settings.price, at_once)

        async def work() -> None:
            for question in questions:
                try:
                    await self._answer_one(question, admission, tally)
                except RunError as error:
                    # The other workers finish the calls that are being paid for.
                    self.stopped = self.stopped or error
                if self.stopped:
                    return
                if on_progress:
                    on_progress(tally.answered + tally.failed, total)

        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(work())
        return tally

    def record(self, key: str, answer: Answer) -> Entry:
        entry = Entry(key, *answer, self.model_name, self._spent_before + self._budget.model)
        self.ledger.add(entry)
        if clock.now() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save_spending()
        return entry

    def save_spending(self) -> None:
        self._run.manifest.judge_spent = self._spent_before + self._budget.model
        self._run.paths.write_manifest(self._run.manifest)
        self._saved_at = clock.now()

    async def _answer_one(self, question: Question, admission: Admission, tally: Tally) -> None:
        entry = self.ledger.get(question.key)
        if entry is None or entry.passed is None or question.again:
            async with admission.call():
                answer = await question.ask(self._structured)
            entry = self.record(question.key, answer)
        if entry.passed is not None:
            tally.answered += 1
            return
        tally.failed += 1
        tally.last_failure = entry.reason
        if not tally.answered and tally.failed >= _FAILURES_BEFORE_GIVING_UP:
            raise RunError(
                english(
                    "The first {failed} judgments all failed. The last: {reason}",
                    failed=tally.failed,
                    reason=entry.reason,
                )
            )
