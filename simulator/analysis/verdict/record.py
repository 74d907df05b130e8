"""The one verdict. Everything that says how a run went reads this record, and decides nothing itself."""

from collections.abc import Iterator, Mapping, Sequence

from simulator.analysis.model import Comparison
from simulator.analysis.verdict import answers, errors, speed
from simulator.analysis.verdict.case import Case, part_of_kind, part_of_metric
from simulator.analysis.verdict.model import (
    LEVEL_OF,
    LEVELS,
    PARTS,
    Part,
    PartName,
    Parts,
    Reason,
    Verdict,
    worst,
)
from simulator.analysis.verdict.review import level_of_marks
from simulator.analysis.verdict.searches import capacity_reasons
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.language import english, english_plural, joined
from simulator.errors import ExitCode

_BY_A_MODEL = english("failures that a model saw")
Reasons = Sequence[tuple[PartName, Reason]]


def reasons_of(case: Case) -> Reasons:
    """All that the evidence shows about one target."""
    checks = {"errors": errors.CHECKS, "speed": speed.CHECKS, "answers": answers.CHECKS}
    parts: Sequence[PartName] = ("answers",) if case.capacity else PARTS
    return [
        *_retested(case),
        *(capacity_reasons(case.capacity) if case.capacity else ()),
        *((part, reason) for part in parts for check in checks[part] for reason in check(case)),
        *_thresholds(case),
        *_findings(case),
    ]


def run_verdict(status: str, reasons: Mapping[str, Reasons], comparison: Comparison | None) -> Verdict:
    """`reasons` are by target."""
    targets = {}
    for name, own in reasons.items():
        own = [*own, *_regressions(comparison, name)]
        targets[name] = Parts(
            *(_part(part, [reason for of, reason in own if of == part], status) for part in PARTS)
        )
    gates = {reason.level for own in reasons.values() for _, reason in own if reason.is_gate}
    if status == "finished":
        code = ExitCode.of_verdicts(passed for passed, level in LEVEL_OF.items() if level in gates)
    else:
        code = ExitCode.INTERRUPTED if status == "interrupted" else ExitCode.COULD_NOT_RUN
    return Verdict(worst(parts.level for parts in targets.values()), int(code), targets)


def comparison_verdict(comparison: Comparison, versions: Mapping[str, Parts], *, is_gate: bool) -> Verdict:
    """`versions` has each version's verdict in its own run. `is_gate` is --fail-on-regression."""
    targets = {}
    for name, parts in versions.items():
        own = parts.named()
        for part, reason in _regressions(comparison, name):
            kept = [text for text in own[part].reasons if text not in (reason.text, answers.NOT_CHECKED)]
            own[part] = Part("problems", [reason.text, *kept])
        targets[name] = Parts(*own.values())
    passed = False if comparison.regressed else None if comparison.doubt else True
    code = ExitCode.of_verdicts([passed] if is_gate else [])
    return Verdict(worst(parts.level for parts in targets.values()), int(code), targets)


def _part(name: PartName, reasons: list[Reason], status: str) -> Part:
    if any(reason.level == "good" for reason in reasons):
        reasons = [reason for reason in reasons if not reason.is_thin]
    if not reasons and name == "answers":
        return Part("unchecked", [answers.NOT_CHECKED])
    if not reasons:
        return Part("unclear", [english("Nothing was measured.")])
    if status != "finished":
        going_on, stopped = english("The run is still going."), english("The run did not finish.")
        reasons.append(Reason("unclear", going_on if status == "running" else stopped))
    reasons.sort(key=lambda reason: LEVELS.index(reason.level))
    return Part(reasons[0].level, list(dict.fromkeys(reason.text for reason in reasons)))


def _thresholds(case: Case) -> Iterator[tuple[PartName, Reason]]:
    for item in case.thresholds:
        if item.passed is None:
            text = english("`{rule}` cannot be judged: {reason}.", rule=item.rule, reason=item.reason)
        elif item.passed:
            continue
        elif item.reason:
            text = english("`{rule}` was missed: {reason}.", rule=item.rule, reason=item.reason)
        else:
            text = english("`{rule}` was missed.", rule=item.rule)
        yield part_of_metric(item.metric), Reason(LEVEL_OF[item.passed], text, is_gate=True)


def _findings(case: Case) -> Iterator[tuple[PartName, Reason]]:
    for part in PARTS:
        if case.capacity and part == "speed":
            continue
        # Failed requests are told by their count.
        own = [f for f in case.findings if part_of_kind(f.kind) == part and f.kind != "request_failed"]
        if names := dict.fromkeys(FINDING_KINDS.get(found.kind, _BY_A_MODEL) for found in own):
            level = "problems" if any(found.source == "rule" for found in own) else level_of_marks(case)
            yield part, Reason(level, english("Found: {kinds}.", kinds=joined(names, ", ")))


def _retested(case: Case) -> Iterator[tuple[PartName, Reason]]:
    """It passes only if every finding was seen to be fixed."""
    if (retest := case.retest) is None:
        return
    results = [(item.kind, item.result) for item in retest.findings if item.target == case.target]
    new = [found.kind for found in retest.new if found.target == case.target]
    for part in PARTS:
        own = [result for kind, result in results if part_of_kind(kind) == part]
        if n := own.count("still_failing"):
            text = english_plural("{n:,} finding still fails.", "{n:,} findings still fail.", n)
            yield part, Reason("problems", text, is_gate=True)
        if n := list(map(part_of_kind, new)).count(part):
            text = english_plural("{n:,} finding is new.", "{n:,} findings are new.", n)
            yield part, Reason("problems", text, is_gate=True)
        if n := own.count("not_reached"):
            text = english_plural(
                "{n:,} finding was not reached, and may still be there.",
                "{n:,} findings were not reached, and may still be there.",
                n,
            )
            yield part, Reason("unclear", text, is_gate=True)


def _regressions(comparison: Comparison | None, name: str) -> Iterator[tuple[PartName, Reason]]:
    """A finding that appeared is among the version's own reasons already."""
    for row in (*comparison.comparisons, *comparison.nodes) if comparison else ():
        if row.candidate == name and row.verdict == "worse":
            part = "speed" if row.kind == "ms" else part_of_metric(row.metric)
            yield part, Reason("problems", english("It is worse than {baseline}.", baseline=row.baseline))
    for own in comparison.questions if comparison else ():
        if own.candidate == name and own.regressions:
            yield (
                "answers",
                Reason("problems", english("It is worse than {baseline}.", baseline=own.baseline)),
            )
