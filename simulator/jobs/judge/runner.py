"""Judges whatever has no verdict yet."""

import asyncio
from collections.abc import Callable

from simulator.core import clock
from simulator.core.admission import Admission
from simulator.core.budget import Budget
from simulator.errors import RunError
from simulator.jobs.judge.verdicts import verdict_on
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.store.judgments import Entry, Ledger, Pair, judgeable, pairs_of
from simulator.store.run import Run

OnProgress = Callable[[int, int], None]

DEFAULT_CONCURRENCY = 16
# A model that has failed this often without one verdict is unlikely ever to give one.
_FAILURES_BEFORE_GIVING_UP = 50
_SECONDS_BETWEEN_SAVES = 1.0


class JudgeRunner:
    def __init__(self, run: Run, criteria: dict[str, str], ledger: Ledger, budget: Budget) -> None:
        self._run, self._criteria, self._ledger, self._budget = run, criteria, ledger, budget
        self._spent_before = run.manifest.judge_spent
        self._saved_at = clock.now()
        chosen = len(judgeable(run))
        self.skipped = len(run.scan("conversations").select("conversation").collect()) - chosen
        self.total = chosen * len(criteria)
        self.judged = self.failed = 0
        self.last_failure = ""
        # Why it stopped early.
        self.stopped: RunError | None = None

    async def judge(self, model: ChatModel, on_progress: OnProgress | None) -> None:
        pairs, structured = pairs_of(self._run), StructuredModel(model)
        at_once = min(model.settings.concurrency or DEFAULT_CONCURRENCY, self.total)
        admission = Admission.for_calls(self._budget, model.settings.price, at_once)

        async def work() -> None:
            for pair in pairs:
                try:
                    await self._judge_pair(pair, structured, model.settings.model, admission)
                except RunError as error:
                    # The other workers finish the calls that are being paid for.
                    self.stopped = self.stopped or error
                if self.stopped:
                    return
                if on_progress:
                    on_progress(self.judged + self.failed, self.total)

        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(work())

    def save_spending(self) -> None:
        self._run.manifest.judge_spent = self._spent_before + self._budget.model
        self._run.paths.write_manifest(self._run.manifest)
        self._saved_at = clock.now()

    async def _judge_pair(
        self, pair: Pair, structured: StructuredModel, model_name: str, admission: Admission
    ) -> None:
        entry = self._ledger.get(pair.key)
        if entry is None or entry.passed is None:
            async with admission.call():
                passed, reason = await verdict_on(structured, self._criteria[pair.criterion], pair.transcript)
            entry = Entry(pair.key, passed, reason, model_name, self._spent_before + self._budget.model)
            self._ledger.add(entry)
            if clock.now() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self.save_spending()
        if entry.passed is not None:
            self.judged += 1
            return
        self.failed += 1
        self.last_failure = entry.reason
        if not self.judged and self.failed >= _FAILURES_BEFORE_GIVING_UP:
            raise RunError(f"The first {self.failed} judgments all failed. The last: {entry.reason}")
