"""What a writer must know about a whole export before its first conversation."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from simulator.store.dialogues import failed_turns
from simulator.store.run import Run
from simulator.store.schema import KEY


@dataclass(frozen=True)
class Layout:
    run: Run
    chosen: pl.DataFrame  # `conversation`, `target` and `turns` of each conversation to write
    with_attributes: bool = False

    def chosen_rows(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.join(self.chosen.lazy(), on=KEY, how="semi", maintain_order="left")

    @cached_property
    def with_files(self) -> bool:
        return not self.run.scan("files").head(1).collect().is_empty()

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The `turn` of each failed message."""
        return self.chosen_rows(failed_turns(self.run)).select("turn").collect()
