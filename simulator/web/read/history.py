"""A bot's runs, grouped into its checks, and what each run showed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from simulator.analysis.figures.target import Rows, distribution, requests_of
from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.findings.rule import finding_id
from simulator.analysis.retest.baseline import read_baseline
from simulator.analysis.retest.model import Result
from simulator.analysis.verdict.speed import first_waits
from simulator.core.endings import NATURAL_ENDINGS
from simulator.core.language import current_language, remember, tr, translate
from simulator.core.language.stored import unpacked
from simulator.store.folder import Manifest
from simulator.store.run import Run, row_count
from simulator.views import verdict
from simulator.web.keys import digest
from simulator.web.read.library import OpenedRun, library_of
from simulator.web.read.listing import Entry
from simulator.web.saved import Saved, named_in
from simulator.web.workspace import Workspace

Purpose = Literal["answers", "load", "conversations", "trial"]
_LARGEST_TRIAL = 5


@dataclass
class Check:
    """Runs with one name and one purpose. A trial that went well must not hide a test that did not."""

    title: str
    purpose: Purpose
    runs: list[Entry] = field(default_factory=list)  # the oldest first
    retests: list[Entry] = field(default_factory=list)

    @property
    def id(self) -> str:
        return digest(self.title, self.purpose)

    @property
    def label(self) -> str:
        return {
            "answers": tr("Questions"),
            "load": tr("Stress test"),
            "conversations": tr("Personas"),
            "trial": tr("Try a conversation"),
        }[self.purpose]


class Seen(NamedTuple):
    """A finding in one run."""

    id: str
    kind: str
    title: str
    rate: float  # of the conversations, or of its question's askings
    examples: frozenset[int]
    needs: str


class Visit(NamedTuple):
    """What one run showed of its one target."""

    lines: list[verdict.Line]
    figures: tuple[float | None, float | None, float | None]  # one for each line
    findings: list[Seen]
    plan: str
    whole: int  # conversations that ended with no failure
    failed: frozenset[int]  # the others
    right: dict[str, int]  # by the finding that a question would be: its askings, if all were right
    looked_at: frozenset[str]  # what `Seen.needs` can name
    retested: dict[str, Result]


def runs_of(bot: Saved, entries: list[Entry]) -> list[Entry]:
    return [
        entry
        for entry in entries
        if entry.manifest and bot.id in (one.id for one in named_in(entry.manifest.scenario))
    ]


def checks_in(entries: list[Entry]) -> list[Check]:
    """Of one bot's runs, the newest first. The check that ran last comes first, and trials come last."""
    checks: dict[str, Check] = {}
    by_run: dict[str, Check] = {}
    for entry in reversed(entries):
        manifest = entry.manifest
        if not (entry.folder and manifest) or entry.is_live or manifest.capacity or manifest.targets[1:]:
            continue
        if not entry.is_retest:
            new = Check(entry.title, _purpose(manifest))
            by_run[entry.name] = checks.setdefault(new.id, new)
            by_run[entry.name].runs.append(entry)
        elif (baseline := read_baseline(Run(entry.folder, manifest))) and Path(baseline.run).name in by_run:
            by_run[entry.name] = by_run[Path(baseline.run).name]
            by_run[entry.name].retests.append(entry)
    return sorted(
        checks.values(), key=lambda one: (one.purpose == "trial", -one.runs[-1].started.timestamp())
    )


def visit_of(workspace: Workspace, entry: Entry) -> Visit:
    assert entry.folder
    library, kind = library_of(workspace), f"visit {current_language()}"
    known: Visit | None = library.recall(kind, entry.folder, entry.stamp)
    return known or library.remember(kind, entry.folder, entry.stamp, _visit(library.peek(entry.folder)))


def _purpose(manifest: Manifest) -> Purpose:
    if manifest.scenario.get("questions"):
        return "answers"
    if manifest.planned is None:
        return "load"
    is_checked = any(manifest.scenario.get(key) for key in ("thresholds", "judge", "review"))
    return "trial" if manifest.planned <= _LARGEST_TRIAL and not is_checked else "conversations"


def _visit(opened: OpenedRun) -> Visit:
    run, summary = opened.run, opened.summary
    if current_language() != "en":
        remember(map(unpacked, opened.sentences))
    target, figures = next(iter(summary.targets.items()))
    rows = Rows.measured(run.scan("conversations"), requests_of(run), target)
    wait = distribution(first_waits(rows.turns)["wait"]).p95
    ended = run.scan("conversations").select("conversation", ok=pl.col("termination").is_in(NATURAL_ENDINGS))
    failed = ended.filter(~pl.col("ok")).collect()["conversation"]
    result = pl.col("result")
    asked = run.scan("answers").group_by("question")
    counts = asked.agg(
        pl.len(), right=(result == "right").sum(), wrong=result.is_in(("wrong", "no_answer")).sum()
    )
    questions = {
        finding_id("wrong_answer", question): rest for question, *rest in counts.collect().iter_rows()
    }
    findings = [
        Seen(
            found.id,
            found.kind,
            translate(found.title),
            questions[found.id][2] / questions[found.id][0] if found.id in questions else found.share,
            frozenset(example.conversation for example in found.examples),
            "model" if found.source == "model" else kind_of(found).needs,
        )
        for found in summary.findings
    ]
    has_checks = row_count(run, "checks") > 0
    has = {
        "requests": figures.requests,
        "checks": has_checks,
        "dsl": summary.coverage,
        "model": figures.review,
    }
    return Visit(
        verdict.worst_lines(summary.verdict),
        (figures.conversation_error_rate, wait, figures.answers.right if figures.answers else None),
        findings,
        run.manifest.plan_id,
        sum(figures.termination_counts.get(ending, 0) for ending in NATURAL_ENDINGS),
        frozenset(failed),
        {name: right for name, (total, right, _) in questions.items() if right == total},
        frozenset(name for name, does in has.items() if does),
        {one.id: one.result for one in (summary.retest.findings if summary.retest else ())},
    )
