"""The texts of stored conversations, read a batch at a time so that memory stays flat."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from simulator.store.attached import Attached, attached_files
from simulator.store.run import Run
from simulator.store.schema import KEY

_BATCH_TURNS = 16_384


class FailedTurn(NamedTuple):
    """The request that ended a conversation without a reply."""

    turn: int
    user_message: str
    error: str
    detail: str | None

    @property
    def error_text(self) -> str:
        return f"{self.error}: {self.detail}" if self.detail else self.error


class Dialogue(NamedTuple):
    conversation: int
    target: str
    persona: str
    attributes: str
    greeting: str | None
    termination: str
    remote_id: str | None
    started_at: datetime
    # (turn, user message, bot message) of each request that succeeded.
    exchanges: list[tuple[int, str, str]]
    files: Sequence[Attached] = ()
    failure: FailedTurn | None = None

    def files_of(self, turn: int | None, direction: str) -> list[Attached]:
        return [file for file in self.files if (file.turn, file.direction) == (turn, direction)]


def answered_turns(run: Run) -> pl.LazyFrame:
    succeeded = run.scan("turns").filter(pl.col("error").is_null())
    return succeeded.select(*KEY, "turn", "user_message", pl.col("bot_message").fill_null(""))


def failed_turns(run: Run) -> pl.LazyFrame:
    """The last attempt of each message that never got a reply."""
    unanswered = run.scan("conversations").select(*KEY, turn=pl.col("turns") + 1)
    failed = run.scan("turns").filter(pl.col("error").is_not_null()).join(unanswered, on=[*KEY, "turn"])
    return failed.group_by(KEY).agg(pl.col(FailedTurn._fields).sort_by("attempt").last())


def dialogues(run: Run, chosen: pl.DataFrame) -> Iterator[Dialogue]:
    """`chosen` holds `conversation`, `target` and `turns`, in the order of the tables."""
    conversations, turns = run.scan("conversations").select(Dialogue._fields[:-3]), answered_turns(run)
    batch_number = (pl.col("turns") + 1).cum_sum() // _BATCH_TURNS
    for batch in chosen.with_columns(batch=batch_number).partition_by("batch"):
        # The tables are in order of number, so a range reads only a few row groups.
        in_range = pl.col("conversation").is_between(batch["conversation"][0], batch["conversation"][-1])
        keys = batch.lazy().select(KEY)
        exchanges = defaultdict(list)
        texts = turns.filter(in_range).join(keys, on=KEY, how="semi").collect()
        for number, target, turn, user, bot in texts.iter_rows():
            exchanges[number, target].append((turn, user, bot))
        heads = keys.join(conversations.filter(in_range), on=KEY, maintain_order="left").collect()
        files = attached_files(run, in_range)
        failures = {
            row[:2]: FailedTurn._make(row[2:]) for row in failed_turns(run).filter(in_range).collect().rows()
        }
        for head in heads.iter_rows():
            key = head[:2]
            yield Dialogue._make(
                (*head, sorted(exchanges.pop(key, ())), files.get(key, ()), failures.get(key))
            )
