"""Each question against itself in the other version. Its repeats count as one."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from simulator.analysis.answers.rows import FAILED, RIGHT, TURN, askings
from simulator.analysis.compare.distributions import critical_t
from simulator.analysis.compare.estimates import ALPHA, UNSEEN_IN_SHARE, MetricEstimate
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.resampling import Floats
from simulator.analysis.figures.target import SUCCEEDED, requests_of
from simulator.store.run import Run

# A corrected `answer` would look like a change in the bot, so it is part of what must be equal.
_CELL = ("question", "answer", "form")
_FLIPS = 20_000
# A bot is steady if both versions gave the very same reply to so many other messages, and this share.
_FEWEST_STEADY, _STEADY_SHARE = 5, 0.9
UNREAD = ~(RIGHT | FAILED) & pl.col("reply").is_not_null()


def askings_of(run: Run, target: str) -> pl.DataFrame | None:
    """With hashes in place of the `message` and the `reply`. `declined` is null where no reply came."""
    if run.scan("answers").filter(target=target).head(1).collect().is_empty():
        return None
    declined = pl.when(SUCCEEDED).then(pl.col("no_answer").is_not_null())
    last = (
        requests_of(run).select(*TURN, "attempt", declined=declined).sort("attempt").unique(TURN, keep="last")
    )
    return (
        askings(run)
        .filter(target=target)
        .join(last, on=TURN, how="left")
        .select(
            *("conversation", "turn", "attempt", "ask", *_CELL, "result", "by", "cause", "reason"),
            "declined",
            message=pl.col("user_message").hash(),
            reply=pl.when(pl.col("bot_message").is_not_null()).then(pl.col("bot_message").hash()),
        )
        .sort("conversation", "turn")
        .collect()
    )


@dataclass(frozen=True)
class Questions:
    """The askings of the questions and forms that both versions got, whatever their conversations."""

    before: pl.DataFrame
    after: pl.DataFrame
    left_out: int

    @classmethod
    def of(cls, pair: Pair) -> Self | None:
        old, new = (side.askings for side in pair.sides)
        if old is None or new is None:
            return None
        if any(side.is_retest for side in pair.sides):
            # It holds only the askings that failed, which the others would look better than.
            old, new = (
                rows.join(side.conversations, on="conversation", how="semi", maintain_order="left")
                for rows, side in zip((old, new), pair.sides, strict=True)
            )
        before, after = (
            own.join(other, on=_CELL, how="semi", nulls_equal=True, maintain_order="left")
            for own, other in ((old, new), (new, old))
        )
        every = pl.concat([old["question"], new["question"]]).n_unique()
        return cls(before, after, every - before["question"].n_unique())

    @cached_property
    def right(self) -> pl.DataFrame:
        """A request that failed got no right answer. A reply that nothing graded says nothing."""
        return self._shares(pl.when(pl.col("answer").is_not_null() & ~UNREAD).then(RIGHT))

    @property
    def no_answer(self) -> pl.DataFrame:
        return self._shares(pl.col("declined"))

    @property
    def with_answer(self) -> int:
        return self.before.drop_nulls("answer")["question"].n_unique()

    @cached_property
    def unchecked(self) -> int:
        """The questions that may have broken unseen: their reply changed, and nothing graded it."""
        old, new = (
            own.drop_nulls("answer")
            .join(
                other.select("question", "reply", again=True).unique(), on=["question", "reply"], how="left"
            )
            .group_by("question")
            .agg(
                least=RIGHT.mean(),
                most=(RIGHT | UNREAD).mean(),
                is_new=(UNREAD & pl.col("again").is_null()).any(),
            )
            for own, other in ((self.before, self.after), (self.after, self.before))
        )
        both = old.join(new, on="question", suffix="_now")
        return len(both.filter(pl.col("is_new") | pl.col("is_new_now"), pl.col("most") > pl.col("least_now")))

    def leans_worse(self) -> bool:
        """Equal bots do this in about one run of twenty. A right reply that became unchecked counts too."""
        moves = (
            self.right["move"],
            self._shares(pl.when(pl.col("answer").is_not_null()).then(RIGHT))["move"],
        )
        return any((move < 0).sum() >= 2 * (move > 0).sum() + 3 for move in moves)

    def broke_in_a_steady_bot(self) -> list[str]:
        """Chance changes a bot's words far more often than its facts, and fixes as much as it breaks."""
        if (self.right["move"] > 0).any():
            return []
        message, reply = [*_CELL, "message"], pl.col("reply")
        old, new = (
            rows.group_by(message).agg(
                reply=pl.when(reply.n_unique() == 1).then(reply.first()),
                right=RIGHT.all(),
                failed=(FAILED & (pl.col("by") != "model")).all(),
            )
            for rows in (self.before, self.after)
        )
        both = old.join(new, on=message, suffix="_now", nulls_equal=True)
        broke = both.filter("right", "failed_now")
        others = both.join(broke, on="question", how="anti")
        same = len(others.filter(reply == pl.col("reply_now")))
        is_steady = same >= max(_FEWEST_STEADY, _STEADY_SHARE * len(others))
        return broke["question"].unique().to_list() if is_steady else []

    def _shares(self, value: pl.Expr) -> pl.DataFrame:
        """For each question and side: the `share` over its forms, and the `count` among those `asked`."""
        old, new = (
            rows.select("question", "form", value=value)
            .drop_nulls()
            .group_by("question", "form", maintain_order=True)
            .agg(share=pl.mean("value"), count=pl.sum("value"), asked=pl.len())
            for rows in (self.before, self.after)
        )
        return (
            old.join(new, on=["question", "form"], suffix="_now", maintain_order="left")
            .group_by("question", maintain_order=True)
            .agg(pl.mean("share", "share_now"), pl.sum("count", "asked", "count_now", "asked_now"))
            .with_columns(move=(pl.col("share_now") - pl.col("share")).round(9))
        )


def paired_estimate(shares: pl.DataFrame) -> MetricEstimate:
    """Its `conversations` are questions."""
    if shares.is_empty():
        return MetricEstimate(None, None)
    before, after = shares.select(pl.mean("share", "share_now")).row(0)
    moves, count = shares["move"].to_numpy(), len(shares)
    if count < 2:
        return MetricEstimate(before, after, count, count)
    reach = critical_t(ALPHA, count - 1) * math.hypot(
        moves.std(ddof=1) / math.sqrt(count), UNSEEN_IN_SHARE / count
    )
    low, high = max(-1.0, after - before - reach), min(1.0, after - before + reach)
    return MetricEstimate(before, after, count, count, low, high, _flipped(moves))


def _flipped(moves: Floats) -> float:
    """The p-value. Between equal bots, each question moves up as often as down."""
    sizes, counts = np.unique(np.abs(moves[moves != 0]), return_counts=True)
    rng, sums = np.random.default_rng(0), np.zeros(_FLIPS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * rng.binomial(count, 0.5, _FLIPS) - count)
    return float((np.abs(sums) >= abs(moves.sum()) - 1e-6).mean())
