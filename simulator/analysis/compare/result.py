"""Puts a comparison together."""

from collections.abc import Iterator, Sequence

import msgspec
import polars as pl

from simulator.analysis.compare.breakdown import differing_endings, moved_nodes, moved_personas
from simulator.analysis.compare.headline import headline
from simulator.analysis.compare.matchups import Version, matchups
from simulator.analysis.compare.metrics import RELATIVE_MARGIN, named_metrics
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.sides import Side
from simulator.analysis.compare.verdicts import comparison_rows, criteria_of
from simulator.analysis.compare.warnings import pair_warnings, two_run_warnings
from simulator.analysis.figures import Figures, Rows, headline_figures
from simulator.analysis.model import RunWarning
from simulator.analysis.warnings import run_warnings, target_warnings
from simulator.core.records import CHANGE_VERDICTS
from simulator.errors import InputError
from simulator.store.run import Run


def compare_runs(
    baseline: Run, candidate: Run | None = None, metrics: Sequence[str] = (), margin: float | None = None
) -> Figures:
    """What `compare --json` prints: each later target of one run against its first, or two runs.

    `margin` is a part of the baseline's value, such as 0.05. In a row it is in the metric's own unit, as
    `difference`, `low` and `high` are.
    """
    margin = RELATIVE_MARGIN if margin is None else margin
    if not 0 <= margin < 1:
        raise InputError(f"A margin of {margin * 100:g}% is out of range. Give one from 0 to below 100%.")
    versions = matchups(baseline, candidate)
    warnings = list(two_run_warnings(baseline, candidate)) if candidate else []
    sides = {}
    for version in dict.fromkeys(version for matchup in versions for version in matchup):
        sides[version], found = _read(version, {name.partition(".")[0] for name in metrics})
        warnings += found
    pairs = [_pair(sides[old], sides[new], baseline, candidate) for old, new in versions]
    warnings += [found for pair in pairs for found in pair_warnings(pair)]
    warnings += _whole_run_warnings([baseline, candidate] if candidate else [baseline])
    rows = comparison_rows(pairs, named_metrics(metrics, criteria_of(pairs)), margin)
    endings = [differing_endings(pair) for pair in pairs]
    return {
        "headline": headline(rows),
        "comparisons": rows,
        "warnings": msgspec.to_builtins(warnings),
        "moved_personas": [row for pair in pairs for row in moved_personas(pair, _moved(pair, rows), margin)],
        "moved_nodes": [row for pair in pairs for row in moved_nodes(pair, margin)],
        "differing_endings": {
            "total": sum(total for total, _ in endings),
            "pairs": [row for _, sample in endings for row in sample],
        },
    }


def _read(version: Version, figures: set[str]) -> tuple[Side, list[RunWarning]]:
    run, ours = version.run, pl.col("target") == version.target
    rows = Rows.measured(run.scan("conversations"), run.scan("turns"), version.target)
    found = target_warnings(rows, headline_figures(rows), run.scenario.load, [])
    judgments = run.scan("judgments").filter(ours).select("conversation", "criterion", "passed").collect()
    side = Side.of(version.name, rows, judgments, run.scan("nodes").filter(ours), figures)
    return side, [item.prefixed(version.name) for item in found]


def _pair(before: Side, after: Side, baseline: Run, candidate: Run | None) -> Pair:
    if candidate:
        return Pair.of(before, after, paired=baseline.manifest.plan_id == candidate.manifest.plan_id)
    load = baseline.scenario.load
    together = load.order == "together"
    return Pair.of(before, after, paired=True, together=together, block=None if together else load.block)


def _whole_run_warnings(runs: Sequence[Run]) -> Iterator[RunWarning]:
    for run in runs:
        for item in run_warnings(run.manifest, run.scenario, run.scan("turns")):
            yield item.prefixed(run.folder) if len(runs) > 1 else item


def _moved(pair: Pair, rows: Sequence[Figures]) -> set[str]:
    return {
        row["metric"]
        for row in rows
        if row["verdict"] in CHANGE_VERDICTS and row["candidate"] == pair.candidate.name
    }
