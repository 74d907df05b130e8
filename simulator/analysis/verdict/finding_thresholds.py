"""The thresholds `findings` and `node_error_rate`."""

from collections.abc import Sequence

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TargetRows
from simulator.analysis.model import HeadlineFigures, ThresholdResult
from simulator.core.language import english
from simulator.scenario.rules import Rule
from simulator.store.run import Run


def findings_verdict(
    rule: Rule, target: str, findings: Sequence[Finding], figures: HeadlineFigures
) -> ThresholdResult:
    """With no request that ended there is nothing to find, and that is no pass."""
    count = sum(finding.target == target for finding in findings)
    if not count and figures.requests == figures.cancelled_requests:
        return ThresholdResult(rule.text, target, rule.metric, None, None, english("nothing was measured"))
    return ThresholdResult(rule.text, target, rule.metric, count, rule.holds(count), None)


def node_error_rate(run: Run, target: str) -> float | None:
    """The share of the measured node runs that failed, also behind a fallback. None with no node."""
    rows = TargetRows(run, target)
    failed = rows.measured(rows.scan("nodes")).select(NODE_FAILED.fill_null(False).cast(pl.Int8).mean())
    rate: float | None = failed.collect(engine="streaming").item()
    return rate
