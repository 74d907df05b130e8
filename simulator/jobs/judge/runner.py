"""What a check is, and how its questions reach the judge's model."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from simulator.core.language import english
from simulator.core.money.admission import Admission
from simulator.core.money.budget import Budget
from simulator.core.records import Spend
from simulator.core.timing import clock
from simulator.errors import ModelError, RunError
from simulator.jobs.consent import mask_for_judge
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.store.judgments import Entry, Ledger
from simulator.store.run import Run
from simulator.store.scores import Score

OnProgress = Callable[[int, int], None]
# The `passed` and `reason` of a ledger entry.
Answer = tuple[bool | None, str]

DEFAULT_CONCURRENCY = 16
NOT_REACHED = Entry("", None, english("Not judged yet."), "", Spend())
# A model that has failed this often without one verdict is unlikely ever to give one.
_FAILURES_BEFORE_GIVING_UP = 50
_SECONDS_BETWEEN_SAVES = 1.0


class Question(NamedTuple):
    """One call to the model. `ask` raises ModelError if it gets no clear answer."""

    key: str
    ask: Callable[[StructuredModel], Awaitable[Answer]]
    scores: Callable[[Entry], Iterable[Score]]
    is_due: bool = True  # False outside a sample: an answer that is there still counts


class Check(NamedTuple):
    name: str
    total: int  # of its questions, those that are due
    questions: Callable[[], Iterator[Question]]


@dataclass
class Tally:
    total: int
    answered: int = 0
    failed: int = 0
    last_failure: str = ""
    stopped: RunError | None = None  # why it stopped early


class JudgeRunner:
    """With `alone`, this model's answers replace those of any other. Otherwise every stored answer counts."""

    def __init__(self, run: Run, ledger: Ledger, budget: Budget, model: ChatModel, *, alone: bool) -> None:
        self._run, self._ledger, self._budget, self._settings = run, ledger, budget, model.settings
        self._structured, self._alone = StructuredModel(model, mask_for_judge(run.manifest)), alone
        self._spent_before = run.manifest.judge_spent
        self._saved_at = clock.now()

    async def answer(self, checks: list[Check], on_progress: OnProgress | None) -> Tally:
        tally = Tally(sum(check.total for check in checks))
        at_once = min(self._settings.concurrency or DEFAULT_CONCURRENCY, tally.total)
        admission = Admission.for_calls(self._budget, self._settings.price, at_once)
        due = ((check.name, each) for check in checks for each in check.questions() if each.is_due)

        async def work() -> None:
            for check, question in due:
                try:
                    _count(await self._entry(check, question, admission), tally)
                except RunError as error:
                    # The other workers finish the calls that are being paid for.
                    tally.stopped = tally.stopped or error
                if tally.stopped:
                    return
                if on_progress:
                    on_progress(tally.answered + tally.failed, tally.total)

        try:
            for check in checks:
                # Says that the check has begun, even if no answer follows.
                self._record(check.name, check.name, (None, ""), "")
            async with asyncio.TaskGroup() as workers:
                for _ in range(at_once):
                    workers.create_task(work())
        finally:
            if self._alone and tally.answered:
                self._set_others_aside(checks)
            self._save_spending()
        return tally

    async def _entry(self, check: str, question: Question, admission: Admission) -> Entry:
        entry, model = self._ledger.get(question.key), self._settings.model
        if entry and entry.passed is not None and (entry.model == model or not self._alone):
            return entry
        if earlier := self._ledger.get(question.key, model):
            return self._record(check, question.key, (earlier.passed, earlier.reason), model)
        async with admission.call():
            try:
                answer = await question.ask(self._structured)
            except ModelError as error:
                answer = None, str(error)
        return self._record(check, question.key, answer, model)

    def _set_others_aside(self, checks: list[Check]) -> None:
        """So that no rate mixes two models when this one has stopped early."""
        for check in checks:
            for question in check.questions():
                entry = self._ledger.get(question.key)
                if entry and entry.model not in ("", self._settings.model):
                    self._record(check.name, question.key, (None, NOT_REACHED.reason), "")

    def _record(self, check: str, key: str, answer: Answer, model: str) -> Entry:
        self._ledger.add(entry := Entry(key, *answer, model, self._spent_before + self._budget.model, check))
        if clock.now() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save_spending()
        return entry

    def _save_spending(self) -> None:
        self._run.manifest.judge_spent = self._spent_before + self._budget.model
        self._run.paths.write_manifest(self._run.manifest)
        self._saved_at = clock.now()


def unclear(answer: str) -> ModelError:
    return ModelError(
        english("The judge's answer held no clear verdict: {names}", names=one_line(answer, 200))
    )


def one_line(value: object, limit: int) -> str:
    text = value if isinstance(value, str) else ""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:limit]


def _count(entry: Entry, tally: Tally) -> None:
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
