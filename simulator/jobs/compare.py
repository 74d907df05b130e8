"""`compare`: the targets of one run, or two runs."""

from collections.abc import Sequence
from pathlib import Path

from simulator.analysis.compare.result import compare_runs
from simulator.analysis.compare.versions import versions_to_compare
from simulator.analysis.model import Comparison, Summary
from simulator.analysis.verdict.model import Verdict
from simulator.analysis.verdict.record import comparison_verdict
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.report import open_run


async def compare_folders(
    baseline: Path,
    candidate: Path | None = None,
    metrics: Sequence[str] = (),
    margin: float | None = None,
    *,
    fail_on_regression: bool = False,
) -> tuple[Comparison, Verdict]:
    def compare() -> tuple[Comparison, Verdict]:
        old, new = open_run(baseline), open_run(candidate) if candidate else None
        comparison = compare_runs(old, new, metrics, margin)
        versions = (version for both in versions_to_compare(old, new) for version in both)
        parts = {one.name: Summary.of(one.run).verdict.targets[one.target] for one in versions}
        return comparison, comparison_verdict(comparison, parts, is_gate=fail_on_regression)

    return await in_thread(compare)
