"""The page of a job while it runs, and its buttons."""

from contextlib import suppress

import msgspec
from aiohttp import web

from simulator.core.language import translate
from simulator.web.pages import json_response, page
from simulator.web.processes import Job
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()


@routes.get("/jobs/{job}")
async def watch(request: web.Request) -> web.Response:
    return page(request, "watch.html", job=_job(request))


@routes.get("/api/jobs/{job}")
async def state(request: web.Request) -> web.Response:
    job, jobs, live = _job(request), workspace_of(request).jobs, None
    outcome = jobs.outcome(job)
    with suppress(OSError, ValueError):
        live = msgspec.json.decode(jobs.folder(job).live_file.read_bytes())
    return json_response(
        {"status": outcome.status, "result": outcome.result, "error": translate(outcome.error), "live": live}
    )


@routes.post("/api/jobs/{job}/stop")
async def stop(request: web.Request) -> web.Response:
    workspace_of(request).jobs.stop(_job(request))
    return json_response({})


def _job(request: web.Request) -> Job:
    if job := workspace_of(request).jobs.get(request.match_info["job"]):
        return job
    raise web.HTTPNotFound
