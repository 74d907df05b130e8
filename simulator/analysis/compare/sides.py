"""One version's rows, and the values of each metric among them."""

from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from simulator.analysis.compare.metrics import COST, TOKENS, Metric
from simulator.analysis.figures import FAILED, HAS_BOT_OUTCOME, SUCCEEDED, Rows

_DEFAULT_FIGURES = ("ttft_ms", "latency_ms", "reply_chars")
_USAGE = {TOKENS: "bot_tokens", COST: "bot_cost"}


@dataclass(frozen=True)
class Side:
    name: str
    conversations: pl.DataFrame
    turns: pl.DataFrame
    judgments: pl.DataFrame
    nodes: pl.LazyFrame
    currencies: frozenset[str]
    warm_up: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))

    @classmethod
    def of(
        cls, name: str, rows: Rows, judgments: pl.DataFrame, nodes: pl.LazyFrame, figures: set[str]
    ) -> Self:
        """Keeps only the default columns and `figures`, since several sides are held at once."""
        wanted = {"conversation", "turn", "attempt", "error", *_USAGE.values(), *_DEFAULT_FIGURES, *figures}
        return cls(
            name,
            rows.conversations.select("conversation", "persona", "termination", "fault", "turns"),
            rows.turns.select(column for column in rows.turns.columns if column in wanted),
            judgments,
            nodes,
            frozenset(rows.turns["bot_currency"].drop_nulls().unique()),
            rows.warm_up,
        )

    def without(self, numbers: pl.Series) -> Self:
        if numbers.is_empty():
            return self
        kept = ~pl.col("conversation").is_in(numbers.implode())
        return replace(self, conversations=self.conversations.filter(kept), turns=self.turns.filter(kept))

    def values(self, metric: Metric) -> pl.DataFrame:
        """`conversation` and `value`, over the rows that the summary's figure of this name covers."""
        rows, value = self._source(metric)
        return rows.select("conversation", value=value.cast(pl.Float64)).drop_nulls()

    def _source(self, metric: Metric) -> tuple[pl.DataFrame, pl.Expr]:
        match metric.figure:
            case "error_rate":
                return self.turns, pl.when(FAILED | SUCCEEDED).then(FAILED)
            case "conversation_error_rate":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then(pl.col("fault").eq_missing("bot"))
            case "dropped_rate":
                return self.conversations, pl.col("termination") == "dropped"
            case "termination":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then(pl.col("termination") == metric.part)
            case "turns":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then("turns")
            case "judge":
                ours = self.judgments.join(self.conversations, on="conversation", how="semi")
                return ours, pl.when(pl.col("criterion") == metric.part).then("passed")
            case figure if figure in _USAGE:
                return self._spending(_USAGE[figure]), pl.col("spent")
            case figure:
                return self.turns, pl.when(SUCCEEDED).then(figure)

    def _spending(self, column: str) -> pl.DataFrame:
        """Over whole conversations. One whose replies carry no usage is unknown; one with no reply is 0."""
        # Dify reports a cost of 0 for a model that it has no price for.
        known = bool(self.turns[column].sum()) and (column != "bot_cost" or len(self.currencies) <= 1)
        spent = (
            self.turns.select("conversation", column)
            .drop_nulls()
            .group_by("conversation")
            .agg(spent=pl.col(column).sum())
        )
        return (
            self.conversations.filter(HAS_BOT_OUTCOME, known)
            .join(spent, on="conversation", how="left", maintain_order="left")
            .with_columns(spent=pl.coalesce("spent", pl.when(pl.col("turns") == 0).then(0)))
        )
