"""What a run's page has beyond its report: the buttons, and what their dialogs offer."""

from pathlib import Path
from typing import Any

from simulator.core.language import translate
from simulator.practice.variables import BOT, has_stand_in
from simulator.scenario.values import Data, at
from simulator.store.folder import Manifest
from simulator.store.judgments import judgeable
from simulator.views.html.wording import clip
from simulator.web.processes import Job
from simulator.web.read.library import OpenedRun
from simulator.web.read.listing import entries_of, entry_of, result_of
from simulator.web.setup.reading import targets_of
from simulator.web.tasks import judging
from simulator.web.workspace import Workspace

_MOST_CHOICES = 50


def page_context(workspace: Workspace, name: str, opened: OpenedRun) -> dict[str, Any]:
    entry, summary, scenario = entry_of(workspace, name), opened.summary, opened.run.manifest.scenario
    entry.result = result_of(summary)
    job = next((job for job in workspace.jobs.all() if job.run == name), None)
    is_busy = entry.is_live or bool(job and workspace.jobs.is_active(job))
    is_judging = bool(job and job.function.startswith(f"{judging.__name__}:"))
    findings = (summary.findings or [])[:_MOST_CHOICES]
    bots = list(targets_of(scenario).values())
    verdicts = opened.run.scan("judgments").drop_nulls("passed")
    coverage = summary.coverage.targets.values() if summary.coverage else ()
    data = {
        "name": name,
        "title": entry.title,
        "busy": is_busy,
        "status": entry.state,
        "budget": scenario.get("budget") or {},
        "spent": opened.run.manifest.spent,
        "findings": [
            {
                "id": f.id,
                "target": f.target,
                "title": clip(translate(f.title), 200),
                "conversations": f.conversations,
            }
            for f in findings
        ],
        "practice": any(bot.get("url") == BOT for bot in bots),
        "has_dsl": len(bots) == 1 and bool(bots[0].get("dsl")),
        "dsl_is_gone": any(bot.get("dsl") and not Path(bot["dsl"]).is_file() for bot in bots),
        "judge": {
            "criteria": list((at(scenario, "judge", "criteria") or {}).items()),
            "model": at(own_model(opened.run.manifest), "model"),
            "conversations": len(judgeable(opened.run)),
        },
        "job": _judging(workspace, job) if job and is_judging else None,
    }
    return {
        "entry": entry,
        "section": "runs",
        "page_data": data,
        "is_busy": is_busy,
        "watched_job": job.id if job and is_busy and not is_judging else None,
        "stand_in": has_stand_in(scenario),
        "has_unreached": any(
            branch.possible
            for found in coverage
            if not found.not_measured
            for branch in found.unreached_branches
        ),
        "finding_names": {
            finding.id: translate(finding.title) for finding in findings if finding.conversations
        },
        "has_verdicts": not verdicts.head(1).collect().is_empty(),
    }


def own_model(manifest: Manifest) -> Data | None:
    """The model that `judge` would use for this run."""
    return at(manifest.scenario, "judge", "llm") or manifest.judge_llm or manifest.scenario.get("llm")


def others_to_compare(workspace: Workspace, name: str) -> list[dict[str, Any]]:
    """Runs of the same set-up come first."""
    entries = entries_of(workspace)
    own = next((entry for entry in entries if entry.name == name), None)
    same = {entry.name for entry in own.earlier} if own else set()
    others = [entry for entry in entries if entry is not own and entry.manifest and not entry.is_live]
    return [
        {
            "title": clip(entry.title, 60),
            "name": entry.name,
            "started": entry.started,
            "url": entry.url,
            "is_later": bool(own and entry.started > own.started),
        }
        for entry in sorted(others, key=lambda entry: entry.name not in same)
    ]


def _judging(workspace: Workspace, job: Job) -> dict[str, Any]:
    failed = bool(workspace.jobs.outcome(job).error)
    return {"id": job.id, "kind": job.function.partition(":")[2], "failed": failed}
