"""The page of a job while it runs, and its stop button."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from aiohttp import web

from simulator.core.endings import FAULT_OF, RESUMED_CAUSES
from simulator.core.language import translate
from simulator.core.language.stored import decode_whole
from simulator.core.metrics import ENDINGS, LOWER
from simulator.core.records import Spend
from simulator.errors import InputError
from simulator.jobs.run import NO_REPLY
from simulator.outputs.live import LiveState
from simulator.practice.variables import has_stand_in
from simulator.scenario.secrets import endpoints_in
from simulator.store.folder import Manifest, RunFolder
from simulator.web.pages import json_response, page
from simulator.web.processes import Job
from simulator.web.read.listing import entry_of
from simulator.web.setup.mistakes import in_form_words
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()


@routes.get("/jobs/{job}")
async def watch(request: web.Request) -> web.Response:
    job = _job(request)
    manifest = _manifest(workspace_of(request), job)
    scenario = job.arguments.get("scenario") or (manifest.scenario if manifest else {})
    data = {
        "job": job.id,
        "run": job.run,
        "endings": {cause: [translate(ending.label), _tone(cause)] for cause, ending in ENDINGS.items()},
        "cost": None if has_stand_in(scenario) else "whole" if _is_priced(scenario) else "part",
        "only_questions": bool(scenario.get("questions") and not scenario.get("personas")),
        "several": len(scenario.get("targets") or ()) > 1,
    }
    results = job.then or f"/runs/{quote(job.run or '', safe='')}"
    return page(request, "watch.html", job=job, data=data, results=results, stand_in=has_stand_in(scenario))


@routes.get("/api/jobs/{job}")
async def state(request: web.Request) -> web.Response:
    job, workspace, live = _job(request), workspace_of(request), None
    outcome = workspace.jobs.outcome(job)
    with suppress(OSError, ValueError):
        live = decode_whole(workspace.jobs.folder(job).live_file.read_bytes(), LiveState)
        live.notices = list(map(in_form_words, live.notices))
        for shown in live.conversations:
            shown.detail = translate(shown.detail) or None
            for turn in shown.turns:
                turn.detail = translate(turn.detail) or None
    is_over, manifest = outcome.status not in ("running", "stopping"), _manifest(workspace, job)
    successor = workspace.jobs.active().get(job.run or "") if is_over else None
    return json_response(
        {
            "status": outcome.status,
            "result": outcome.result,
            "error": in_form_words(outcome.error or ""),
            "live": live,
            "seconds_left": live and _seconds_left(live),
            "spent_earlier": _spent_earlier(manifest, job),
            "run": manifest and _of_run(manifest, live),
            "verdict": _verdict(workspace, job) if manifest and outcome.status == "done" else None,
            "successor": successor and successor.id,
        }
    )


@routes.post("/api/jobs/{job}/stop")
async def stop(request: web.Request) -> web.Response:
    workspace_of(request).jobs.stop(_job(request))
    return json_response({})


def _job(request: web.Request) -> Job:
    if job := workspace_of(request).jobs.get(request.match_info["job"]):
        return job
    raise web.HTTPNotFound


def _manifest(workspace: Workspace, job: Job) -> Manifest | None:
    with suppress(InputError):
        return RunFolder(workspace.path(job.run)).read_manifest() if job.run else None
    return None


def _verdict(workspace: Workspace, job: Job) -> dict[str, object] | None:
    """As the list of runs says it."""
    result = entry_of(workspace, str(job.run)).result
    if result is None:
        return None
    lines = [line._asdict() | {"tone": line.tone} for line in result.lines]
    return {"tone": result.tone, "headline": result.headline, "lines": lines}


def _is_priced(scenario: dict[str, Any]) -> bool:
    """A Dify app reports its own cost."""
    models = (part for _, part in endpoints_in(scenario) if "model" in part or part.get("type") == "http")
    return all(model.get("price") for model in models)


def _of_run(manifest: Manifest, live: LiveState | None) -> dict[str, Any]:
    has_gaps = bool(live and RESUMED_CAUSES & live.endings.keys() and live.planned)
    is_unfinished = manifest.status != "finished" or has_gaps
    return {
        "status": manifest.status,
        "detail": in_form_words(manifest.detail or ""),
        "resumable": is_unfinished and not manifest.capacity and manifest.detail != NO_REPLY,
        "budget": manifest.scenario.get("budget") or {},
        "spent": manifest.spent,
        "is_search": manifest.capacity is not None,
        "steps": [
            (step["concurrency"], step["passed"]) for step in (manifest.capacity or {}).get("steps", ())
        ],
    }


def _spent_earlier(manifest: Manifest | None, job: Job) -> Spend:
    """Before this job resumed the run."""
    segments = manifest.segments if manifest else []
    earlier = (part for part in segments if part.started_at.timestamp() < job.started_at)
    return sum((part.model + part.bot for part in earlier), Spend())


def _seconds_left(live: LiveState) -> float | None:
    left = [max(live.duration - live.segment_elapsed, 0)] if live.duration else []
    if live.planned and live.requests_per_conversation and live.requests:
        # By requests, so that conversations which are under way count as partly done.
        expected = (live.planned - live.done_earlier) * live.requests_per_conversation
        left.append(max(expected - live.requests, 0) * live.elapsed / live.requests)
    return min(left, default=None)


def _tone(cause: str) -> str:
    if FAULT_OF[cause]:
        return "bad" if FAULT_OF[cause] == "bot" else ""
    return "warn" if ENDINGS[cause].good == LOWER else "good"
