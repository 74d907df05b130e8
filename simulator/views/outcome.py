"""The answer to "did it go well?", for the terminal, the report and the web app."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from simulator.analysis.model import PersonaFigures, Summary, TargetFigures
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import tr, tr_plural
from simulator.views.names import sentences
from simulator.views.text import percent

# With more than this share of its conversations lost, a run without failures has not shown much.
# A run of a fixed duration always cuts its last conversations off, so those may be more.
_MOST_LOST, _MOST_CUT_OFF = 0.1, 0.5
_WARNINGS_OF_HIDDEN_FAILURES = ("canned_replies", "cancelled_waiting")


class Outcome(NamedTuple):
    level: Literal["good", "bad", "unsure"]
    text: str


def outcome_of(summary: Summary, target: str | None = None) -> Outcome:
    """Of one target's measured conversations; by default the first. A capacity search has its own result."""
    target = target or next(iter(summary.targets))
    figures = summary.targets[target]
    counts, total = figures.termination_counts, figures.conversations
    counted, failed = (sum(counts[cause] for cause in causes) for causes in (BOT_OUTCOMES, BOT_FAILURES))
    lost = total - counted
    not_counted = lost and tr_plural(
        "{n:,} more was cut short, and is not counted.",
        "{n:,} more were cut short, and are not counted.",
        lost,
    )
    if failed:
        first = tr_plural(
            "There were problems: {failed:,} of {n:,} conversation failed ({share}).",
            "There were problems: {failed:,} of {n:,} conversations failed ({share}).",
            counted,
            failed=failed,
            share=percent(failed / counted),
        )
        return Outcome("bad", sentences(first, not_counted or None))
    if problem := next(_problems(summary, target), None):
        share = _none_failed(counted) if counted else None
        return Outcome("bad", sentences(problem, share, (counted and not_counted) or None))
    if not counted:
        return Outcome("unsure", tr("There is no result: no measured conversation ran to its end."))
    if lost > _MOST_CUT_OFF * total or lost - counts["cancelled"] > _MOST_LOST * total:
        first = tr(
            "The result is unclear: only {counted:,} of {total:,} conversations ran to their end.",
            counted=counted,
            total=total,
        )
        return Outcome("unsure", sentences(first, tr("The bot failed in none of those.")))
    if doubt := next(_doubts(summary, target), None):
        return Outcome("unsure", sentences(doubt, _none_failed(counted), not_counted or None))
    first = tr_plural(
        "It went well: 0 of {n:,} conversation failed (0%).",
        "It went well: 0 of {n:,} conversations failed (0%).",
        counted,
    )
    return Outcome("good", sentences(first, not_counted or None))


def ending_shares(figures: TargetFigures | PersonaFigures) -> list[tuple[str, int, float]]:
    """Cause, count and share, commonest first.

    The shares are of all measured conversations. Those in `termination` leave out what the bot did not end,
    so they can read 100% in a run that was mostly lost.
    """
    counts = sorted(figures.termination_counts.items(), key=lambda item: -item[1])
    return [(cause, count, count / figures.conversations) for cause, count in counts if count]


def _none_failed(counted: int) -> str:
    return tr_plural("0 of {n:,} conversation failed (0%).", "0 of {n:,} conversations failed (0%).", counted)


def _problems(summary: Summary, target: str) -> Iterator[str]:
    figures = summary.targets[target]
    if missed := sum(item.passed is False for item in summary.thresholds if item.target == target):
        yield tr_plural(
            "There were problems: {n:,} threshold was missed.",
            "There were problems: {n:,} thresholds were missed.",
            missed,
        )
    if found := sum(finding.target == target for finding in summary.findings or ()):
        yield tr_plural(
            "There were problems: the run has {n:,} finding.",
            "There were problems: the run has {n:,} findings.",
            found,
        )
    if figures.failed_requests:
        yield tr_plural(
            "There were problems: {n:,} request failed.",
            "There were problems: {n:,} requests failed.",
            figures.failed_requests,
        )
    if stuck := sum(figures.termination_counts[cause] for cause in ("loop", "persona_gave_up")):
        yield tr_plural(
            "There were problems: in {n:,} conversation the bot repeated itself or the person gave up.",
            "There were problems: in {n:,} conversations the bot repeated itself or the person gave up.",
            stuck,
        )
    # A threshold says how many failed judgments are acceptable.
    ruled = {item.metric for item in summary.thresholds}
    judged = (counts for name, counts in figures.judge_counts.items() if f"judge.{name}" not in ruled)
    if rejected := sum(counts.n - counts.passed for counts in judged):
        yield tr_plural(
            "There were problems: {n:,} judgment by a model was a fail.",
            "There were problems: {n:,} judgments by a model were fails.",
            rejected,
        )


def _doubts(summary: Summary, target: str) -> Iterator[str]:
    if summary.status != "finished":
        yield tr("The result is unclear: the run did not finish.")
    if any(item.passed is None and item.target == target for item in summary.thresholds):
        yield tr("The result is unclear: a threshold could not be judged.")
    if any(w.code in _WARNINGS_OF_HIDDEN_FAILURES and w.target in (None, target) for w in summary.warnings):
        yield tr("The result is unclear: a warning says that the bot may have failed unnoticed.")
