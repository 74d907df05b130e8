"""The findings that one version has and the other does not, or has far more often."""

from collections.abc import Mapping, Sequence

from simulator.analysis.chance import fisher_p
from simulator.analysis.compare.estimates import ALPHA
from simulator.analysis.compare.metrics import SHARE_MARGIN
from simulator.analysis.compare.model import ChangedFinding
from simulator.analysis.compare.retests import untold
from simulator.analysis.compare.versions import Version
from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.findings.model import Finding
from simulator.store.run import Run


def changed_findings(
    versions: Sequence[tuple[Version, Version]], findings: Mapping[Run, Sequence[Finding]]
) -> list[ChangedFinding]:
    """For each pair, those that appeared, grew and went, worst first."""
    changes = []
    for old, new in versions:
        # A model names its kinds anew for each run, and may have read only one of the two.
        sources = ("rule", "model") if old.run is new.run else ("rule",)
        before, after = (
            {
                f.id: f
                for f in findings[v.run]
                if f.target == v.target and f.source in sources and not kind_of(f).of_one_question
            }
            for v in (old, new)
        )
        skipped = untold(old, findings[old.run], set(after), is_later=False)
        skipped |= untold(new, findings[new.run], set(before), is_later=True)
        before, after = (
            {name: f for name, f in own.items() if name not in skipped} for own in (before, after)
        )
        changes += [
            ChangedFinding(old.name, new.name, "appeared", f) for f in after.values() if f.id not in before
        ]
        both = [(before[f.id], f) for f in after.values() if f.id in before]
        changes += [
            ChangedFinding(old.name, new.name, "grew", now)
            for then, now in both
            if _grew(then, now, ALPHA / len(both))
        ]
        changes += [
            ChangedFinding(old.name, new.name, "went", f) for f in before.values() if f.id not in after
        ]
    return changes


def _grew(then: Finding, now: Finding, risk: float) -> bool:
    if not then.share or now.share <= then.share + SHARE_MARGIN:
        return False
    groups = ((found.conversations, round(found.conversations / found.share)) for found in (then, now))
    return fisher_p(*groups) <= risk
