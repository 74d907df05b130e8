"""Judges whatever has no verdict yet, then writes the table of all verdicts."""

import asyncio
from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import msgspec
import polars as pl

from simulator.core import clock
from simulator.core.budget import Budget
from simulator.core.endings import BOT_OUTCOMES
from simulator.errors import RunError
from simulator.jobs.judge.cache import Entry, JudgmentCache
from simulator.jobs.judge.verdicts import transcript_of, verdict_on
from simulator.llm.client import ChatModel
from simulator.llm.structured import StructuredModel
from simulator.store.dialogues import dialogues
from simulator.store.files import atomic_path, cannot_write
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS

OnProgress = Callable[[int, int], None]

DEFAULT_CONCURRENCY = 16
_JUDGMENTS = SCHEMAS["judgments"]
# A model that has failed this often without one verdict is unlikely ever to give one.
_FAILURES_BEFORE_GIVING_UP = 50
_SECONDS_BETWEEN_SAVES = 1.0


class _Pair(NamedTuple):
    key: str
    conversation: int
    target: str
    criterion: str
    transcript: str


class JudgeRunner:
    def __init__(self, run: Run, criteria: dict[str, str], cache: JudgmentCache, budget: Budget) -> None:
        self._run, self._criteria, self._cache, self._budget = run, criteria, cache, budget
        self._spent_before = run.manifest.judge_spent
        self._saved_at = clock.now()
        rows = run.scan("conversations").select(*KEY, "turns", "termination").collect()
        # The bot is not to blame for what a conversation lacks if our side cut it short.
        self._chosen = rows.filter(pl.col("turns") > 0, pl.col("termination").is_in(BOT_OUTCOMES))
        self.skipped = len(rows) - len(self._chosen)
        self.total = len(self._chosen) * len(criteria)
        self.judged = self.failed = 0
        self.last_failure = ""
        # Why it stopped early.
        self.stopped: RunError | None = None

    async def judge(self, model: ChatModel, on_progress: OnProgress | None) -> None:
        pairs, structured = self._pairs(), StructuredModel(model)

        async def work() -> None:
            for pair in pairs:
                try:
                    await self._judge_pair(pair, structured, model.settings.model)
                except RunError as error:
                    # The other workers finish the calls that are being paid for.
                    self.stopped = self.stopped or error
                if self.stopped:
                    return
                if on_progress:
                    on_progress(self.judged + self.failed, self.total)

        async with asyncio.TaskGroup() as workers:
            for _ in range(min(model.settings.concurrency or DEFAULT_CONCURRENCY, self.total)):
                workers.create_task(work())

    def save_spending(self) -> None:
        self._run.manifest.judge_spent = self._spent_before + self._budget.model
        self._run.paths.write_manifest(self._run.manifest)
        self._saved_at = clock.now()

    def write_table(self) -> None:
        """A pair that was not reached has a row too, so that a rate shows how much it leaves out."""
        table = self._run.paths.table_file("judgments")
        lines = table.with_name(".judgments.rows")
        try:
            with lines.open("wb") as file:
                file.writelines(map(self._row, self._pairs()))
            # An open file, since polars would read [ or * in a path as a pattern.
            with lines.open("rb") as source, atomic_path(table) as scratch:
                rows = (
                    pl.scan_ndjson(source, schema=_JUDGMENTS) if self.total else _JUDGMENTS.to_frame().lazy()
                )
                rows.sink_parquet(scratch)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise cannot_write(table, error) from None
        finally:
            lines.unlink(missing_ok=True)

    async def _judge_pair(self, pair: _Pair, structured: StructuredModel, model_name: str) -> None:
        entry = self._cache.get(pair.key)
        if entry is None or entry.passed is None:
            passed, reason = await verdict_on(structured, self._criteria[pair.criterion], pair.transcript)
            entry = Entry(pair.key, passed, reason, model_name, self._spent_before + self._budget.model)
            self._cache.add(entry)
            if clock.now() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self.save_spending()
        if entry.passed is not None:
            self.judged += 1
            return
        self.failed += 1
        self.last_failure = entry.reason
        if not self.judged and self.failed >= _FAILURES_BEFORE_GIVING_UP:
            raise RunError(f"The first {self.failed} judgments all failed. The last: {entry.reason}")

    def _pairs(self) -> Iterator[_Pair]:
        for dialogue in dialogues(self._run, self._chosen):
            number, target, transcript = dialogue.conversation, dialogue.target, transcript_of(dialogue)
            for name, text in self._criteria.items():
                key = blake2b(msgspec.json.encode((number, target, text, transcript)), digest_size=12)
                yield _Pair(key.hexdigest(), number, target, name, transcript)

    def _row(self, pair: _Pair) -> bytes:
        entry = self._cache.get(pair.key)
        verdict = (entry.passed, entry.reason, entry.model) if entry else (None, "Not judged yet.", None)
        values = (self._run.manifest.run, pair.conversation, pair.target, pair.criterion, *verdict)
        return msgspec.json.encode(dict(zip(_JUDGMENTS, values, strict=True))) + b"\n"
