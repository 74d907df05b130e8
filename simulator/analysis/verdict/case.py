"""What the verdict on one target is made from, and which part each threshold and finding belongs to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from simulator.analysis.figures.target import Rows
from simulator.analysis.findings.kinds import kind_named
from simulator.analysis.findings.model import Finding
from simulator.analysis.model import CapacityResult, RunWarning, TargetFigures, ThresholdResult
from simulator.analysis.retest.model import Retest
from simulator.analysis.verdict.model import PartName, Reason
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.metrics import metric_named
from simulator.store.run import Run

_OF_FIGURES: dict[str, PartName] = {
    **dict.fromkeys(("requests_per_second", "tokens_per_second", "goodput"), "speed"),
    **dict.fromkeys(("answers", "no_answer_rate", "judge", "findings", "reply_chars"), "answers"),
}


@dataclass(frozen=True)
class Case:
    """The thresholds, findings and warnings are this target's own."""

    run: Run
    target: str
    rows: Rows
    figures: TargetFigures
    thresholds: Sequence[ThresholdResult]
    findings: Sequence[Finding]
    warnings: Sequence[RunWarning]
    retest: Retest | None
    capacity: CapacityResult | None

    @property
    def warning_codes(self) -> set[str]:
        return {item.code for item in self.warnings}

    def has_threshold(self, *names: str) -> bool:
        """By metric, such as `judge.polite`, or by figure, such as `judge`."""
        return any(item.metric in names or item.metric.partition(".")[0] in names for item in self.thresholds)


Check = Callable[[Case], Iterable[Reason]]


def part_of_kind(kind: str) -> PartName:
    return kind_named(kind).part if kind in FINDING_KINDS else "answers"


def part_of_metric(name: str) -> PartName:
    figure, _, subject = name.partition(".")
    if figure == "findings" and subject:
        return part_of_kind(subject.partition("-")[0])
    metric = metric_named(name)
    return "speed" if metric.kind == "ms" else _OF_FIGURES.get(metric.figure, "errors")
