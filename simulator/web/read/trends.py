"""How a run differs from the one before it. The verdicts are those of `compare`, so noise gets no arrow."""

from typing import NamedTuple

from simulator.analysis.compare.metrics import ERROR_RATES
from simulator.analysis.compare.result import compare_runs
from simulator.analysis.model import Comparison, Summary
from simulator.core.language import current_language, tr, translate
from simulator.views.compare import row_name
from simulator.views.names import listed
from simulator.web.read.library import UNREADABLE, library_of
from simulator.web.read.listing import Entry, work_out_result
from simulator.web.workspace import Workspace

_NAMED = 2


class Trend(NamedTuple):
    direction: str  # better, worse, broke (some answers did, which may be chance), or nothing
    text: str
    reason: str = ""
    url: str = ""  # of the whole comparison


def known_trend(workspace: Workspace, entry: Entry) -> Trend | None:
    if not entry.folder:
        return None
    trend: Trend | None = library_of(workspace).recall(_kind(), entry.folder, _version(entry))
    return trend


def work_out_trend(workspace: Workspace, entry: Entry) -> Trend:
    assert entry.folder
    try:
        trend = known_trend(workspace, entry) or _trend(workspace, entry)
    except UNREADABLE:
        return Trend("", tr("Cannot be compared"))
    return library_of(workspace).remember(_kind(), entry.folder, _version(entry), trend)


def _trend(workspace: Workspace, entry: Entry) -> Trend:
    library = library_of(workspace)
    for earlier in entry.earlier:
        work_out_result(workspace, earlier)
        if entry.folder and earlier.folder and earlier.result and earlier.result.has_figures:
            old, new = library.peek(earlier.folder), library.peek(entry.folder)
            comparison = compare_runs(old.run, new.run, findings=old.summary.findings)
            url = f"{entry.url}/compare{earlier.url.removeprefix('/runs')}"
            return trend_of(comparison, old.summary, new.summary)._replace(url=url)
    return Trend("", tr("No earlier result"))


def trend_of(comparison: Comparison, old: Summary, new: Summary) -> Trend:
    rows = [*comparison.comparisons, *comparison.nodes]
    worse, better = ([row_name(row) for row in rows if row.verdict == name] for name in ("worse", "better"))
    if comparison.regressed:
        worse = [*(translate(row.finding.title) for row in comparison.new_faults), *worse]
        return Trend("worse", tr("Partly worse") if better else tr("Worse than before"), _some(worse))
    changes = [change for questions in comparison.questions for change in questions.changes]
    broke, fixed = ([one.ask for one in changes if one.change == name] for name in ("broke", "fixed"))
    # An answer that was right and is wrong is a fact, however few askings there were.
    if broke:
        return Trend("broke", tr("Some answers are no longer right"), _some(broke))
    if fixed and not better:
        return Trend("", tr("Some answers are now right"), _some(fixed))
    if not better:
        return Trend("", tr("No clear change"))
    if _may_hide_harm(comparison, old, new):
        return Trend("", tr("Changed, but not clearly better"))
    return Trend("better", tr("Better than before"), _some(better))


def _may_hide_harm(comparison: Comparison, old: Summary, new: Summary) -> bool:
    """A bot that fails is often quick, so a gain counts only if no part of the verdict has become worse."""
    before, now = (next(iter(summary.verdict.targets.values())).named() for summary in (old, new))
    fails_less = any(row.metric in ERROR_RATES and row.verdict == "better" for row in comparison.comparisons)
    return (
        bool(comparison.doubt)
        or now["errors"].level not in (("good", "problems") if fails_less else ("good",))
        or new.verdict.exit_code not in (0, old.verdict.exit_code)
        or any(now[name].level == "problems" != before[name].level for name in now)
    )


def _some(names: list[str]) -> str:
    return listed(names[:_NAMED]) + (" …" if names[_NAMED:] else "")


def _kind() -> str:
    return f"trend {current_language()}"


def _version(entry: Entry) -> object:
    return [(one.name, one.stamp) for one in (entry, *entry.earlier)]
