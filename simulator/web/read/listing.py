"""The entries of the list of runs. They come from run.json and summary.json alone, so the list is quick."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from aiohttp import web

from simulator.analysis.model import Summary
from simulator.analysis.verdict.model import LEVELS
from simulator.core.endings import BOT_OUTCOMES, RESUMED_CAUSES
from simulator.core.language import current_language, tr, translate
from simulator.errors import DoppelsimError
from simulator.jobs.run import NO_REPLY
from simulator.practice.variables import has_stand_in, is_practice
from simulator.scenario.secrets import endpoints_in
from simulator.store.folder import Manifest, RunFolder
from simulator.store.run import Run
from simulator.views import retest, verdict
from simulator.views.compare import comparison_headline
from simulator.views.html.wording import capacity_headline
from simulator.web.read.library import Stamp, checked_folder, library_of, stamp_of, state_of, stored_summary
from simulator.web.workspace import Workspace

_BOT_KEYS = ("type", "url", "model", "inputs")


class Result(NamedTuple):
    """What the list keeps of a summary, in the reader's language."""

    tone: str  # of the verdict's level
    headline: str
    lines: list[verdict.Line]
    conversations: int
    has_figures: bool
    has_gaps: bool

    @property
    def reason(self) -> str:
        return min(self.lines, key=lambda line: LEVELS.index(line.level)).text


@dataclass
class Entry:
    name: str
    title: str
    started: datetime
    state: str  # also `damaged`, and `starting` for a job that has no folder yet
    folder: RunFolder | None = None
    manifest: Manifest | None = None
    stamp: Stamp = ()
    result: Result | None = None
    problem: str = ""  # why it cannot be read
    job: str | None = None
    is_retest: bool = False
    earlier: list["Entry"] = field(default_factory=list)  # finished runs of the same set-up, the latest first

    @property
    def url(self) -> str:
        return run_url(self.name)

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "starting")

    @property
    def lacks_result(self) -> bool:
        return not (self.result or self.is_live or self.problem)

    @property
    def has_trend(self) -> bool:
        return self.state == "finished" and bool(self.earlier)

    @property
    def is_resumable(self) -> bool:
        if not self.manifest or self.is_live or self.manifest.capacity or self.manifest.detail == NO_REPLY:
            return False
        return self.state != "finished" or bool(self.result and self.result.has_gaps)

    @property
    def status(self) -> tuple[str, str]:
        """Its name and its tone."""
        return {
            "starting": (tr("Starting"), "running"),
            "running": (tr("Running"), "running"),
            "finished": (tr("Finished"), ""),
            "interrupted": (tr("Stopped"), "warn"),
            "killed": (tr("Ended unexpectedly"), "warn"),
            "budget": (tr("Stopped at the cap"), "warn"),
            "aborted": (tr("Stopped by a rule"), "bad"),
            "failed": (tr("Could not finish"), "bad"),
            "damaged": (tr("Cannot be read"), "bad"),
        }[self.state]

    @property
    def kinds(self) -> list[str]:
        if not (manifest := self.manifest):
            return []
        stand_in = has_stand_in(manifest.scenario)
        applies = {
            tr("Capacity search"): manifest.capacity is not None,
            tr("Comparison of versions"): len(manifest.targets) > 1,
            tr("Retest"): self.is_retest,
            tr("Practice bot, stand-in model"): stand_in,
            tr("Practice bot"): is_practice(manifest.scenario) and not stand_in,
        }
        return [name for name, does in applies.items() if does]


def run_url(name: str) -> str:
    return f"/runs/{quote(name, safe='')}"


def entries_of(workspace: Workspace) -> list[Entry]:
    """The newest first."""
    entries, active = {}, workspace.jobs.active()
    for file in workspace.folder.glob("*/run.json"):
        # A name that is not valid text cannot be put in an address.
        if not re.search(r"^\.|[\ud800-\udfff]", name := file.parent.name):
            try:
                entries[name] = entry_of(workspace, name, has_job=name in active)
            except (DoppelsimError, OSError, web.HTTPNotFound):
                continue
    for name, job in active.items():
        started = datetime.fromtimestamp(job.started_at, UTC)
        entries.setdefault(name, Entry(name, job.title, started, "starting")).job = job.id
    ordered = sorted(entries.values(), key=lambda entry: (entry.started, entry.name))
    finished: dict[str, list[Entry]] = {}
    for entry in ordered:
        if entry.state == "finished" and entry.manifest and _has_one_result(entry, entry.manifest):
            key = _set_up(entry.manifest)
            entry.earlier = finished.get(key, [])
            finished[key] = [entry, *entry.earlier[:6]]
    return ordered[::-1]


def entry_of(workspace: Workspace, name: str, *, has_job: bool = False) -> Entry:
    """Raises only for a folder that is gone or is outside. A damaged one gets an entry that says so."""
    folder, library = workspace.run_folder(name), library_of(workspace)
    modified = datetime.fromtimestamp(folder.manifest_file.stat().st_mtime, UTC)
    entry = Entry(name, name, modified, "damaged", folder, stamp=stamp_of(folder))
    try:
        manifest = checked_folder(workspace, name).read_manifest()
        _set_up(manifest)
        # Trying the lock could keep it from a job that is about to take it.
        state = manifest.status if has_job else state_of(folder, manifest)
    except DoppelsimError as error:
        entry.problem = translate(str(error)).replace(str(folder.path), name)
        return entry
    except (AttributeError, TypeError, ValueError):
        entry.problem = tr("The scenario in run.json is damaged.")
        return entry
    entry.manifest, entry.state, entry.title = manifest, state, str(manifest.scenario.get("name") or name)
    entry.started = manifest.segments[0].started_at.astimezone(UTC) if manifest.segments else modified
    entry.is_retest = folder.retest_file.exists()
    entry.result = library.recall(current_language(), folder, entry.stamp)
    if not entry.result and manifest.status != "running":
        with suppress(LookupError, ArithmeticError):
            if summary := stored_summary(Run(folder, manifest)):
                entry.result = library.remember(current_language(), folder, entry.stamp, result_of(summary))
    return entry


def work_out_result(workspace: Workspace, entry: Entry) -> None:
    """From the rows, for a run that was killed or whose summary is of an earlier release."""
    if entry.lacks_result and entry.folder:
        library = library_of(workspace)
        result = result_of(library.peek(entry.folder).summary)
        entry.result = library.remember(current_language(), entry.folder, entry.stamp, result)


def result_of(summary: Summary) -> Result:
    targets = summary.targets.values()
    ended = {cause for figures in targets for cause, count in figures.termination_counts.items() if count}
    return Result(
        verdict.TONES[summary.verdict.level],
        _headline(summary),
        verdict.worst_lines(summary.verdict),
        conversations=sum(figures.conversations + figures.warm_up_conversations for figures in targets),
        has_figures=any(figures.latency_ms.n for figures in targets) and not ended.isdisjoint(BOT_OUTCOMES),
        has_gaps=bool(summary.planned and ended & RESUMED_CAUSES),
    )


def _headline(summary: Summary) -> str:
    if summary.retest:
        return retest.headline(summary.retest)
    if summary.capacity:
        return capacity_headline(summary.capacity)
    if summary.comparison:
        return comparison_headline(summary.comparison)
    return verdict.headline(summary.verdict.level)


def _has_one_result(entry: Entry, manifest: Manifest) -> bool:
    """The other kinds are comparisons themselves, or overload the bot on purpose."""
    return len(manifest.targets) == 1 and manifest.capacity is None and not entry.is_retest


def _set_up(manifest: Manifest) -> str:
    """Equal for runs in which the same people met the same bot under the same load."""
    scenario = manifest.scenario
    endpoints = [
        [endpoint.get(key) for key in _BOT_KEYS]
        for section, endpoint in endpoints_in(scenario)
        if section != "judge.llm"
    ]
    others = [scenario.get(key) for key in ("name", "load", "stop", "behaviours")]
    return json.dumps([manifest.plan_id, endpoints, others], sort_keys=True)
