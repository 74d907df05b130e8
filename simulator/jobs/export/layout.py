"""What a writer must know about a whole export before its first conversation."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from simulator.analysis.terms import asks
from simulator.store.dialogues import answered_turns, failed_turns
from simulator.store.run import Run, row_count
from simulator.store.schema import KEY

_SAMPLED_TURNS, _QUESTION_END = 5_000, 12


@dataclass(frozen=True)
class Layout:
    run: Run
    chosen: pl.DataFrame  # `conversation`, `target` and `turns` of each conversation to write
    with_attributes: bool = False

    def chosen_rows(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.join(self.chosen.lazy(), on=KEY, how="semi", maintain_order="left")

    @cached_property
    def with_files(self) -> bool:
        return row_count(self.run, "files") > 0

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The `turn` of each failed message."""
        return self.chosen_rows(failed_turns(self.run)).select("turn").collect()

    @cached_property
    def with_questions(self) -> bool:
        return row_count(self.run, "answers") > 0

    @cached_property
    def is_survey(self) -> bool:
        """Whether the bot does the asking. A help desk's "Anything else?" counts once a conversation."""
        turns = answered_turns(self.run).head(_SAMPLED_TURNS).collect()
        reply = pl.col("bot_message")
        answered = turns.filter(pl.col("turn") < pl.col("turn").max().over(KEY))
        questions = answered.filter(asks(reply)).select(*KEY, reply.str.tail(_QUESTION_END)).unique()
        asked_back = turns.filter(asks(pl.col("user_message")))
        return (
            not self.with_questions
            and 2 * len(questions) > len(answered)
            and 3 * len(asked_back) < len(turns)
        )
