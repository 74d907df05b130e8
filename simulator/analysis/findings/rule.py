"""What a rule reads and returns. Counting, quoting, ordering and shared traits are then done for it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

import polars as pl

from simulator.analysis.coverage.model import TargetCoverage
from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.figures.errors import platform_of
from simulator.analysis.figures.target import FAILED
from simulator.analysis.findings.texts import reply_features, writes_code
from simulator.core.language import edited, recalled
from simulator.core.text.letters import one_line
from simulator.store.run import Run, of_target

TURN = ["conversation", "turn"]
REQUEST = [*TURN, "attempt"]
_LONGEST_TEXT = 160
# Fewer conversations than this can be the people's own doing.
_FEWEST, _SMALLEST_SHARE = 3, 0.03
T = TypeVar("T")


@dataclass(frozen=True)
class Fault:
    """`turns` has `conversation` and `turn` for every turn that shows the fault.

    With a column `mark`, an example quotes the text around that part of the reply; with `quoted`, it
    quotes the column of that name; with `quote` and `speaker`, it is that quote.
    `title` and `advice` are templates: they can use `values`, `{count}`
    (affected conversations) and `{total}`.
    """

    kind: str
    key: tuple[object, ...]  # what tells it from other faults of its kind, in any run
    title: str
    advice: str
    turns: pl.DataFrame
    values: Mapping[str, object] = field(default_factory=dict)
    node_id: str | None = None
    # How bad it is for one person: 3 got no answer, 2 got a bad one, 1 a lesser fault, 0 only waited.
    harm: int = 2
    source: Literal["rule", "model"] = "rule"
    # Off where the other conversations could not meet the fault, so that what sets them apart is no cause.
    has_traits: bool = True

    @property
    def id(self) -> str:
        return finding_id(self.kind, *self.key)


def finding_id(kind: str, *key: object) -> str:
    return f"{kind}-{hashlib.sha256(chr(0).join(map(str, key)).encode()).hexdigest()[:6]}"


class TargetRows:
    """One target's rows, without the warm-up. What several rules need is read once."""

    # In a retest, where one conversation is enough for a fault.
    is_strict = False

    def __init__(self, run: Run, target: str, coverage: TargetCoverage | None = None) -> None:
        self.run, self.target, self.coverage = run, target, coverage
        self._scan = cache(lambda table: of_target(run, table, target))
        self._computed: dict[object, Any] = {}

    def once(self, compute: "Callable[[TargetRows], T]") -> T:
        """For what several rules, or many cases of a retest, need."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        found: T = self._computed[compute]
        return found

    @property
    def platform(self) -> str | None:
        return platform_of(self.run.scenario, self.target)

    def scan(self, table: str) -> pl.LazyFrame:
        """The target's rows of any table. This includes the warm-up; `measured` takes it out."""
        return self._scan(table)

    def measured(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """For rows that have `conversation` and `turn`."""
        if self._warm_up.is_empty():
            return rows
        return rows.join(self._warm_up.lazy(), on=TURN, how="anti", maintain_order="left")

    @cached_property
    def _warm_up(self) -> pl.DataFrame:
        if (unmeasured := self.scan("turns").filter(~pl.col("measured")).select(TURN).collect()).is_empty():
            return unmeasured
        later = self.turns_of(unmeasured).filter("measured").select(TURN).collect()
        return unmeasured.join(later, on=TURN, how="anti")

    @cached_property
    def failed_requests(self) -> pl.DataFrame:
        """In order, without their texts."""
        columns = ("error", "http_status", "latency_ms")
        return self.scan("turns").filter("measured", FAILED).select(*REQUEST, *columns).collect()

    @cached_property
    def replies(self) -> pl.DataFrame:
        return reply_features(self.scan("turns"))

    def suspects(self, sign: str) -> pl.DataFrame:
        """The replies that have a sign such as `may_leak`, with their text under that name."""
        return self.replies.filter(sign).with_columns(pl.col("suspect").alias(sign))

    @cached_property
    def writes_code(self) -> bool:
        return writes_code(self.scan("turns"))

    @cached_property
    def messages(self) -> pl.DataFrame:
        return self.scan("turns").select(*TURN, "user_message").collect()

    @cached_property
    def node_totals(self) -> pl.DataFrame:
        """By `node_id`: `type`, `runs`, how many `failed`, and the others' mean `elapsed_ms`."""
        nodes = self.measured(self.scan("nodes")).with_columns(
            failed=NODE_FAILED, elapsed_ms=pl.when(~NODE_FAILED).then("elapsed_ms")
        )
        totals = nodes.group_by("node_id").agg(
            pl.first("type"), pl.sum("failed"), pl.mean("elapsed_ms"), runs=pl.len()
        )
        return totals.collect(engine="streaming").drop_nulls("node_id").sort("node_id")

    @cached_property
    def conversations(self) -> pl.DataFrame:
        """Those that sent a measured request."""
        people = self.scan("conversations").select("conversation", "persona", "termination", "turns")
        everyone = people.collect()
        senders = self.scan("turns").filter("measured").select(pl.col("conversation").unique()).collect()
        return everyone if len(everyone) == len(senders) else everyone.filter(is_one_of(senders))

    def turns_of(self, some: pl.DataFrame) -> pl.LazyFrame:
        """Every request of the conversations in `some`, with the texts."""
        return self.scan("turns").filter(is_one_of(some))

    def endings(self, *causes: str) -> pl.DataFrame:
        """The last reply of each conversation that ended in one of these ways, with its `persona`."""
        ended = self.conversations.filter(pl.col("termination").is_in(causes), pl.col("turns") > 0)
        return ended.select("conversation", "persona", "termination", turn="turns")

    def rate_among(self, affected: int, table: str, **having: object) -> float:
        """The share of the conversations that have such a row."""
        count: int = self.scan(table).filter(**having).select(pl.n_unique("conversation")).collect().item()
        return affected / max(count, affected, 1)

    def more_than_the_odd_one(self, some: pl.DataFrame) -> bool:
        """For what a person may also do to a healthy bot. `some` has one row for each conversation."""
        if self.is_strict:
            return not some.is_empty()
        total = len(self.conversations)
        if len(some) < _FEWEST:
            return len(some) > total / 2
        theirs = self.conversations.filter(is_one_of(some))["persona"].value_counts()
        by_persona = theirs.join(self.conversations["persona"].value_counts(), on="persona")
        most_of_one = by_persona.filter(
            pl.col("count") >= _FEWEST, pl.col("count") > pl.col("count_right") / 2
        )
        return len(some) >= _SMALLEST_SHARE * total or not most_of_one.is_empty()


class SearchRows(TargetRows):
    """A capacity search has a warm-up in every step. Its findings count them too, as its answers do."""

    def scan(self, table: str) -> pl.LazyFrame:
        rows = super().scan(table)
        return rows.with_columns(measured=True) if table == "turns" else rows

    @cached_property
    def conversations(self) -> pl.DataFrame:
        """Also those that ended before their first request, so that the report has one total."""
        everyone = self.scan("conversations").select("conversation", "persona", "termination", "turns")
        return (everyone if len(super().conversations) else everyone.clear()).collect()


def is_one_of(some: pl.DataFrame) -> pl.Expr:
    """Whether a row belongs to one of the conversations in `some`."""
    return pl.col("conversation").is_in(some["conversation"].unique().implode())


def shortened(text: str | None) -> str:
    """An error or a title as part of a sentence."""
    return edited(recalled(text or ""), lambda whole: one_line(whole, _LONGEST_TEXT))
