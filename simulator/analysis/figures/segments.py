"""What the rows cannot show, and only the manifest knows: retries, waits for the budget, and spending."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from simulator.analysis.model import RunWarning
from simulator.core.language import english, joined
from simulator.core.records import Spend
from simulator.scenario.model import Scenario
from simulator.store.folder import Manifest


def retried(manifest: Manifest, target: str | None = None) -> dict[str, int]:
    """By cause: the endings that retries have replaced, over all resumes. Of one target, or of all."""
    counts: Counter[str] = Counter()
    for segment in manifest.segments:
        for name, causes in segment.retried.items():
            if target in (None, name):
                counts.update(causes)
    return dict(counts.most_common())


def segment_warnings(manifest: Manifest, scenario: Scenario, turns: pl.LazyFrame) -> Iterator[RunWarning]:
    for target in manifest.targets:
        if counts := retried(manifest, target):
            causes = ", ".join(f"{count:,} × {cause}" for cause, count in counts.items())
            text = english(
                "`resume --retry` replaced these endings, so the figures leave them out: {causes}.",
                causes=causes,
            )
            yield RunWarning("retried", text).prefixed(target, manifest.targets)
        if stalled := sum(segment.stalled.get(target, 0) for segment in manifest.segments):
            text = english(
                "The bot may have stalled before a resume: requests ({count:,}) were cancelled after a "
                "long wait. A resume runs those conversations again, so the figures leave the wait out.",
                count=stalled,
            )
            yield RunWarning("retried", text).prefixed(target, manifest.targets)
    if held := sum(segment.held_seconds for segment in manifest.segments):
        text = english(
            "The budget held the load back for {held:,.1f} s: conversations waited, as it might "
            "not have covered them all. Raise `budget` to test the whole load.",
            held=max(held, 0.1),
        )
        yield RunWarning("load_not_reached", text)
    if gaps := list(_cost_gaps(manifest, scenario, turns)):
        yield RunWarning(
            "cost_incomplete", english("Tokens and cost are incomplete: {gaps}.", gaps=joined(gaps, "; "))
        )


def _cost_gaps(manifest: Manifest, scenario: Scenario, turns: pl.LazyFrame) -> Iterator[str]:
    model = sum((segment.model for segment in manifest.segments), manifest.judge_spent)
    bot = sum((segment.bot for segment in manifest.segments), Spend())
    if manifest.spending_lost:
        yield english("a process was killed or lost, so its last calls are not counted")
    if model.unreported_calls:
        yield english(
            "the model reported no usage for {unreported_calls:,} calls, which are estimated",
            unreported_calls=model.unreported_calls,
        )
    # With nothing counted and no budget, the figures already read "not measured".
    counted = manifest.spent.tokens or scenario.budget.tokens or scenario.budget.usd
    if bot.unreported_calls and counted:
        yield english(
            "the bot reported no usage for {unreported_calls:,} replies",
            unreported_calls=bot.unreported_calls,
        )
    if (cut_off := sum(segment.cut_off for segment in manifest.segments)) and counted:
        yield english(
            "{cut_off:,} requests were cancelled, timed out or broke off, and the bot may bill for them",
            cut_off=cut_off,
        )
    if scenario.budget.usd:
        priced = (pl.col("bot_currency") == "USD") & (pl.col("bot_cost") > 0)
        unpriced = turns.filter(pl.col("bot_tokens") > 0, ~priced.fill_null(False)).select(pl.len()).collect()
        if unpriced.item():
            yield english(
                "{item:,} replies have no price in USD, so `budget.usd` does not see them",
                item=unpriced.item(),
            )
    else:
        by_target = turns.filter(pl.col("bot_tokens") > 0).group_by("target")
        costs = by_target.agg(pl.sum("bot_cost"), unpriced=pl.col("bot_cost").null_count())
        if count := costs.filter(pl.col("bot_cost") > 0).collect()["unpriced"].sum():
            yield english("the bot reported tokens but no price for {count:,} replies", count=count)
