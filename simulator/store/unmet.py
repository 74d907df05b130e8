"""Which expectations of script steps count against the bot."""

import polars as pl

from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.store.schema import KEY


def with_unmet(checks: pl.LazyFrame, conversations: pl.LazyFrame) -> pl.LazyFrame:
    """Adds `unmet`. An expectation that was never checked is unmet if the bot ended the conversation.

    A failed request is no wrong reply: it counts as an error, and leaves the expectation unchecked.
    """
    ending = pl.col("termination")
    endings = conversations.select(*KEY, by_bot=ending.is_in(BOT_OUTCOMES) & ~ending.is_in(BOT_FAILURES))
    joined = checks.join(endings, on=KEY, maintain_order="left")
    return joined.with_columns(unmet=pl.coalesce(~pl.col("passed"), "by_bot")).drop("by_bot")


def expectation_verdicts(checks: pl.LazyFrame, conversations: pl.LazyFrame) -> list[bool | None]:
    """For each expectation and target, the warm-up included. None if the run always stopped before it."""
    verdict = pl.when(pl.col("unmet").any()).then(False).when(pl.col("passed").any()).then(True)
    by_check = with_unmet(checks, conversations).group_by("target", "check").agg(verdict=verdict)
    return by_check.collect()["verdict"].to_list()
