"""Reasons to doubt a comparison, beyond those that each run has on its own."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.compare.estimates import FEWEST_BLOCKS
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.verdicts import FEWEST_CONVERSATIONS
from simulator.analysis.warnings import RunWarning, warning
from simulator.store.run import Run

_SIMULTANEOUS_SHARE = 0.9


def two_run_warnings(baseline: Run, candidate: Run) -> Iterator[RunWarning]:
    if not _simultaneous(baseline, candidate):
        yield warning(
            "time_confounded",
            "The runs were made at different times, so a change in the server's or the model provider's load "
            "looks like a change in the bot. Put both versions under `targets` in one run to rule that out.",
        )
    if baseline.manifest.plan_id != candidate.manifest.plan_id:
        yield warning(
            "unpaired",
            "The runs have different plans, so other people met each version, which may itself explain a "
            "difference. Use the same personas, population and seed to compare in pairs.",
        )
    loads = [
        run.scenario.load.model_dump(exclude={"conversations", "duration"}) for run in (baseline, candidate)
    ]
    if differing := [f"`load.{key}`" for key in loads[0] if loads[0][key] != loads[1][key]]:
        yield warning(
            "different_load", f"The runs differ in {', '.join(differing)}, which may move the timings."
        )


def pair_warnings(pair: Pair) -> Iterator[RunWarning]:
    both = f"{pair.baseline.name} and {pair.candidate.name}"
    if pair.left_out:
        yield warning(
            "unmatched",
            f"Conversations that only one of {both} has ({pair.left_out:,}) are left out, "
            "so values may differ from the summary's.",
        )
    if any(pair.cut_off):
        yield warning(
            "cut_short",
            f"The end of the run cut off {pair.cut_off[0]:.1%} and {pair.cut_off[1]:.1%} of the "
            f"conversations of {both}, mostly long and slow ones. `doppelsim resume` holds them again.",
        )
    if pair.conversations < FEWEST_CONVERSATIONS:
        yield warning(
            "few_samples",
            f"A verdict on {both} takes at least {FEWEST_CONVERSATIONS} conversations each, "
            f"not {pair.conversations}. Make the run longer.",
        )
    elif (
        pair.block and (pair.baseline.conversations["conversation"] // pair.block).n_unique() < FEWEST_BLOCKS
    ):
        yield warning(
            "time_confounded",
            f"{both} took fewer than {FEWEST_BLOCKS} blocks each, too few to tell a drifting server "
            "from a change in the bot. Lower `load.block`.",
        )


def _simultaneous(*runs: Run) -> bool:
    sent = pl.col("sent_at").dt.epoch("us")
    spans = [run.scan("turns").select(first=sent.min(), last=sent.max()).collect().row(0) for run in runs]
    starts, ends = zip(*spans, strict=True)
    return None not in starts and min(ends) - max(starts) >= _SIMULTANEOUS_SHARE * (max(ends) - min(starts))
