"""Pass rates of the judge's criteria. A failed judgment counts neither way."""

import polars as pl

from simulator.analysis.figures import HAS_BOT_OUTCOME, Figures, Rows


def judged_figures(judgments: pl.LazyFrame, rows: Rows, target: str) -> Figures:
    """`judge` and `judge_counts` by criterion, and `judge_by_persona` by persona and criterion."""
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
    # Not the null rows: a resume adds conversations that the judge has never seen.
    eligible = len(rows.conversations.filter(HAS_BOT_OUTCOME, pl.col("turns") > 0))
    overall = ours.group_by("criterion", maintain_order=True).agg(
        rate=passed.mean(),
        counts=pl.struct(n=passed.count(), passed=passed.sum(), unjudged=eligible - passed.count()),
    )
    by_persona: dict[str, Figures] = {}
    for persona, criterion, rate in (
        ours.group_by("persona", "criterion", maintain_order=True).agg(passed.mean()).iter_rows()
    ):
        by_persona.setdefault(persona, {})[criterion] = rate
    return {
        "judge": dict(overall.select("criterion", "rate").iter_rows()),
        "judge_counts": dict(overall.select("criterion", "counts").iter_rows()),
        "judge_by_persona": by_persona,
    }
