"""The texts of stored conversations, read a batch at a time so that memory stays flat."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from simulator.store.attached import Attached, attached_files
from simulator.store.run import Run
from simulator.store.schema import KEY

_BATCH_TURNS = 16_384


class Dialogue(NamedTuple):
    conversation: int
    target: str
    persona: str
    attributes: str
    greeting: str | None
    termination: str
    # (turn, user message, bot message) of each request that succeeded.
    exchanges: list[tuple[int, str, str]]
    files: Sequence[Attached] = ()

    def files_of(self, turn: int | None, direction: str) -> list[Attached]:
        return [file for file in self.files if (file.turn, file.direction) == (turn, direction)]


def answered_turns(run: Run) -> pl.LazyFrame:
    succeeded = run.scan("turns").filter(pl.col("error").is_null())
    return succeeded.select(*KEY, "turn", "user_message", pl.col("bot_message").fill_null(""))


def dialogues(run: Run, chosen: pl.DataFrame) -> Iterator[Dialogue]:
    """`chosen` holds `conversation`, `target` and `turns`, in the order of the tables."""
    conversations, turns = run.scan("conversations").select(Dialogue._fields[:-2]), answered_turns(run)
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
        for head in heads.iter_rows():
            yield Dialogue._make((*head, sorted(exchanges.pop(head[:2], ())), files.get(head[:2], ())))
