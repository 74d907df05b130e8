"""One version's rows, and the values of each metric among them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from simulator.analysis.compare.conditions import Conditions
from simulator.analysis.compare.metrics import COST, TOKENS
from simulator.analysis.figures.target import FAILED, HAS_BOT_OUTCOME, SUCCEEDED, Rows
from simulator.analysis.figures.waits import WAIT_COLUMNS, with_waits
from simulator.analysis.findings.rule import REQUEST
from simulator.core.metrics import Metric
from simulator.store.schema import SCHEMAS

_DEFAULT_COLUMNS = (*REQUEST, "sent_at", "error", "reply_chars", "connect_ms", "no_answer")
_USAGE = {TOKENS: "bot_tokens", COST: "bot_cost"}
TIMED_OUT = pl.col("error").eq_missing("timeout")


@dataclass(frozen=True)
class Side:
    """`conversations` and `turns` have a column `person`, which pairs them with the other side's.

    It is the conversation's number, or in a replay the number of its source.
    """

    name: str
    conversations: pl.DataFrame
    turns: pl.DataFrame
    judgments: pl.DataFrame
    currencies: frozenset[str]
    warm_up: pl.Series
    target: str = ""
    conditions: Conditions = field(default_factory=Conditions)
    # These stay on disk: the version's nodes, their tags, and its turns with their texts.
    nodes: pl.LazyFrame = field(default_factory=SCHEMAS["nodes"].to_frame().lazy)
    tags: pl.LazyFrame = field(default_factory=SCHEMAS["tags"].to_frame().lazy)
    texts: pl.LazyFrame = field(default_factory=SCHEMAS["turns"].to_frame().lazy)
    # From `canned.reply_marks`.
    marks: pl.DataFrame | None = None
    # From `questions.askings_of`. None where no question was asked.
    askings: pl.DataFrame | None = None
    is_retest: bool = False

    @classmethod
    def of(cls, name: str, rows: Rows, judgments: pl.DataFrame, figures: set[str]) -> Self:
        """Keeps only the default columns and `figures`, since several sides are held at once."""
        wanted = {*_DEFAULT_COLUMNS, *_USAGE.values(), *WAIT_COLUMNS, *WAIT_COLUMNS.values(), *figures}
        turns, person = (
            with_waits(rows.turns).collect(engine="in-memory"),
            pl.col("conversation").alias("person"),
        )
        return cls(
            name,
            rows.conversations.select("conversation", "persona", "termination", "fault", "turns", person),
            turns.select(*(column for column in turns.columns if column in wanted), person),
            judgments,
            frozenset(turns["bot_currency"].drop_nulls().unique()),
            rows.warm_up,
        )

    def as_replay(self, sources: pl.Series) -> Self:
        """`sources` is from `replays.source_numbers`."""
        person = pl.lit(sources).gather(pl.col("conversation") % len(sources)).alias("person")
        return replace(
            self, conversations=self.conversations.with_columns(person), turns=self.turns.with_columns(person)
        )

    def without(self, people: pl.Series) -> Self:
        if people.is_empty():
            return self
        kept = ~pl.col("person").is_in(people.implode())
        return replace(self, conversations=self.conversations.filter(kept), turns=self.turns.filter(kept))

    @cached_property
    def endings(self) -> set[str]:
        return set(self.conversations["termination"].unique())

    @cached_property
    def timeout_rate(self) -> float:
        return self.turns.select(TIMED_OUT.mean()).item() or 0.0

    def last_turns(self) -> pl.DataFrame:
        """`person` and `last`: the last turn that each of the person's conversations reached."""
        return self.conversations.filter(HAS_BOT_OUTCOME).group_by("person").agg(last=_last_turn().min())

    def up_to(self, last_turns: pl.DataFrame) -> Self:
        """As if each person's script had ended at `last`."""
        longer = _last_turn() > pl.col("last")
        conversations = self.conversations.join(last_turns, on="person").with_columns(
            termination=pl.when(longer).then(pl.lit("script_end")).otherwise("termination"),
            fault=pl.when(~longer).then("fault"),
        )
        turns = self.turns.join(last_turns, on="person").filter(pl.col("turn") <= pl.col("last"))
        return replace(self, conversations=conversations, turns=turns)

    def values(self, metric: Metric) -> pl.DataFrame:
        """`conversation`, `person` and `value`, over the rows that the summary's figure covers."""
        return _valued(*self._source(metric))

    def waits(self, metric: Metric) -> pl.DataFrame:
        """As `values`, for what people waited. A request with no reply counts if it took long."""
        wait = pl.col(WAIT_COLUMNS[metric.figure])
        # A version that does not stream has no first token, also in the requests that failed.
        measurable = wait.filter(SUCCEEDED).is_not_null().any() | ~SUCCEEDED.any()
        long = TIMED_OUT | (wait > wait.filter(SUCCEEDED).quantile(0.95))
        return _valued(self.turns, pl.when(measurable & (SUCCEEDED | long)).then(wait))

    def _source(self, metric: Metric) -> tuple[pl.DataFrame, pl.Expr]:
        match metric.figure:
            case "error_rate":
                return self.turns, pl.when(FAILED | SUCCEEDED).then(FAILED)
            case "conversation_error_rate":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then(pl.col("fault").eq_missing("bot"))
            case "no_answer_rate":
                return self.turns, pl.when(SUCCEEDED).then(pl.col("no_answer").is_not_null())
            case "answers":  # only where the versions have no question in common
                return self.turns, pl.lit(None)
            case "dropped_rate":
                return self.conversations, pl.col("termination") == "dropped"
            case "termination":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then(pl.col("termination") == metric.part)
            case "turns":
                return self.conversations, pl.when(HAS_BOT_OUTCOME).then("turns")
            case "judge":
                ours = self.judgments.join(
                    self.conversations.select("conversation", "person"), on="conversation"
                )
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


def _last_turn() -> pl.Expr:
    return pl.col("turns") + pl.col("fault").eq_missing("bot")


def _valued(rows: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    return rows.select("conversation", "person", value=value.cast(pl.Float64)).drop_nulls()
