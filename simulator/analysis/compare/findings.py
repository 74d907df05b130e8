"""The findings that one version has and the other does not."""

from collections.abc import Mapping, Sequence

from simulator.analysis.compare.model import ChangedFinding
from simulator.analysis.compare.versions import Version
from simulator.analysis.findings.model import Finding
from simulator.store.run import Run


def changed_findings(
    versions: Sequence[tuple[Version, Version]], findings: Mapping[Run, Sequence[Finding]]
) -> list[ChangedFinding]:
    """For each pair, those that appeared and then those that went, worst first."""
    changes = []
    for old, new in versions:
        # A model names its kinds anew for each run, and may have read only one of the two.
        sources = ("rule", "model") if old.run is new.run else ("rule",)
        before, after = (
            {f.id: f for f in findings[v.run] if f.target == v.target and f.source in sources}
            for v in (old, new)
        )
        changes += [
            ChangedFinding(old.name, new.name, "appeared", f) for f in after.values() if f.id not in before
        ]
        changes += [
            ChangedFinding(old.name, new.name, "went", f) for f in before.values() if f.id not in after
        ]
    return changes
