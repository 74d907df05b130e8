"""A retest holds only some conversations again. Only those can have changed, and only their faults gone."""

from collections.abc import Sequence

import polars as pl

from simulator.analysis.compare.versions import Version
from simulator.analysis.findings.model import Finding
from simulator.analysis.retest.baseline import read_baseline
from simulator.analysis.retest.outcomes import retest_of
from simulator.store.run import Run


def retested_numbers(retest: Run, source: Run) -> pl.Series | None:
    """As `source_numbers`. None unless `source` has the messages behind the retest's findings."""
    if (baseline := read_baseline(retest)) is None:
        return None
    cases = [case for subject in baseline.subjects for case in subject.cases if case.person >= 0]
    numbers = {case.person: case.conversation for case in cases}
    theirs = source.scan("turns").filter(pl.col("conversation").is_in(list(numbers.values())))
    said = set(theirs.select("conversation", "turn", "user_message").collect().iter_rows())
    asked = {(case.conversation, old.turn, old.message) for case in cases for old in case.exchanges}
    if not asked or not asked <= said:
        return None
    return pl.Series([numbers.get(place, -1) for place in range(baseline.people)], dtype=pl.Int64)


def untold(version: Version, findings: Sequence[Finding], theirs: set[str], *, is_later: bool) -> set[str]:
    """Where `version` is a retest, the ids of which it tells no change against a run that has `theirs`."""
    baseline = read_baseline(version.run)
    if baseline is None or (retest := retest_of(version.run, findings)) is None:
        return set()
    results = {item.id: item.result for item in retest.findings if item.target == version.target}
    fixed = {name for name, result in results.items() if result == "fixed"}
    ours = {found.id for found in findings if found.target == version.target}
    # Among a few conversations, any fault has a larger share, and one that was too rare is a finding.
    old = set(baseline.known.get(version.target, ()))
    return ((theirs if is_later else theirs & (old | ours)) - fixed) | ((ours & old) - results.keys())
