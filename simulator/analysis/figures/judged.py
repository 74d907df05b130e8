"""Pass rates of the judge's criteria. A failed judgment counts neither way."""

from typing import NamedTuple

import polars as pl

from simulator.analysis.figures.target import HAS_BOT_OUTCOME, Rows
from simulator.analysis.model import JudgeCounts


class JudgedFigures(NamedTuple):
    rates: dict[str, float | None]
    counts: dict[str, JudgeCounts]
    rates_by_persona: dict[str, dict[str, float | None]]


def judged_figures(judgments: pl.LazyFrame, rows: Rows, target: str) -> JudgedFigures:
    """Each is by criterion."""
    ours = (
        judgments.filter(pl.col("target") == target)
        .select("conversation", "criterion", "passed")
        .join(
            rows.conversations.lazy().select("conversation", "persona"),
            on="conversation",
            maintain_order="left",
        )
        .collect()
    )
    passed = pl.col("passed")
    # Counted from the conversations, because those that a resume added have no row in `judgments`.
    eligible = len(rows.conversations.filter(HAS_BOT_OUTCOME, pl.col("turns") > 0))
    overall = ours.group_by("criterion", maintain_order=True).agg(
        rate=passed.mean(),
        counts=pl.struct(n=passed.count(), passed=passed.sum(), unjudged=eligible - passed.count()),
    )
    by_persona: dict[str, dict[str, float | None]] = {}
    for persona, criterion, rate in (
        ours.group_by("persona", "criterion", maintain_order=True).agg(passed.mean()).iter_rows()
    ):
        by_persona.setdefault(persona, {})[criterion] = rate
    return JudgedFigures(
        dict(overall.select("criterion", "rate").iter_rows()),
        {name: JudgeCounts(**counts) for name, counts in overall.select("criterion", "counts").iter_rows()},
        by_persona,
    )
