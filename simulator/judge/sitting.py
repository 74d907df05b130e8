"""One sitting of the judge: whatever has no verdict yet, then the table of all that has."""

import asyncio
from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import msgspec
import polars as pl

from simulator import clock
from simulator.asking import JsonAsker
from simulator.budget import Budget
from simulator.errors import RunError
from simulator.judge.ledger import Entry, Ledger
from simulator.judge.verdicts import transcript_of, verdict_on
from simulator.llm import ChatModel
from simulator.records import JUDGED_CAUSES
from simulator.store.dialogues import dialogues
from simulator.store.files import appearing, cannot_write
from simulator.store.run import Run
from simulator.store.schema import JUDGMENTS, KEY

OnProgress = Callable[[int, int], None]

DEFAULT_CONCURRENCY = 16
# A model that has failed this often and never once given a verdict is not going to.
_HOPELESS_FAILURES = 50
_SECONDS_BETWEEN_SAVES = 1.0


class _Pair(NamedTuple):
    key: str
    conversation: int
    target: str
    criterion: str
    transcript: str


class Sitting:
    def __init__(self, run: Run, criteria: dict[str, str], ledger: Ledger, budget: Budget) -> None:
        self._run, self._criteria, self._ledger, self._budget = run, criteria, ledger, budget
        self._spent_before = run.manifest.judge_spent
        self._saved_at = clock.now()
        rows = run.scan("conversations").select(*KEY, "turns", "termination").collect()
        # The bot is not to blame for what a conversation lacks if our side cut it short.
        self._chosen = rows.filter(pl.col("turns") > 0, pl.col("termination").is_in(JUDGED_CAUSES))
        self.passed_over = len(rows) - len(self._chosen)
        self.total = len(self._chosen) * len(criteria)
        self.judged = self.failed = 0
        self.last_failure = ""
        # Why it stopped early.
        self.stopped: RunError | None = None

    async def judge(self, model: ChatModel, on_progress: OnProgress | None) -> None:
        pairs, asker = self._pairs(), JsonAsker(model)

        async def work() -> None:
            for pair in pairs:
                try:
                    await self._settle(pair, asker, model.settings.model)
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
        self._run.files.write_manifest(self._run.manifest)
        self._saved_at = clock.now()

    def write_table(self) -> None:
        """A pair that was not reached has a row too, so that a rate shows how much it leaves out."""
        table = self._run.files.table_file("judgments")
        lines = table.with_name(".judgments.rows")
        try:
            with lines.open("wb") as file:
                file.writelines(map(self._row, self._pairs()))
            # An open file, since polars would read [ or * in a path as a pattern.
            with lines.open("rb") as source, appearing(table) as scratch:
                rows = pl.scan_ndjson(source, schema=JUDGMENTS) if self.total else JUDGMENTS.to_frame().lazy()
                rows.sink_parquet(scratch)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise cannot_write(table, error) from None
        finally:
            lines.unlink(missing_ok=True)

    async def _settle(self, pair: _Pair, asker: JsonAsker, model_name: str) -> None:
        entry = self._ledger.get(pair.key)
        if entry is None or entry.passed is None:
            passed, reason = await verdict_on(asker, self._criteria[pair.criterion], pair.transcript)
            entry = Entry(pair.key, passed, reason, model_name, self._spent_before + self._budget.model)
            self._ledger.append(entry)
            if clock.now() - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self.save_spending()
        if entry.passed is not None:
            self.judged += 1
            return
        self.failed += 1
        self.last_failure = entry.reason
        if not self.judged and self.failed >= _HOPELESS_FAILURES:
            raise RunError(f"The first {self.failed} judgments all failed. The last: {entry.reason}")

    def _pairs(self) -> Iterator[_Pair]:
        for dialogue in dialogues(self._run, self._chosen):
            number, target, transcript = dialogue.conversation, dialogue.target, transcript_of(dialogue)
            for name, text in self._criteria.items():
                key = blake2b(msgspec.json.encode((number, target, text, transcript)), digest_size=12)
                yield _Pair(key.hexdigest(), number, target, name, transcript)

    def _row(self, pair: _Pair) -> bytes:
        entry = self._ledger.get(pair.key)
        verdict = (entry.passed, entry.reason, entry.model) if entry else (None, "Not judged yet.", None)
        values = (self._run.manifest.run, pair.conversation, pair.target, pair.criterion, *verdict)
        return msgspec.json.encode(dict(zip(JUDGMENTS, values, strict=True))) + b"\n"
