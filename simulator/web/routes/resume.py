"""The button that resumes a run."""

import msgspec
from aiohttp import web

from simulator.jobs.judging import checks_asked
from simulator.jobs.retry import offers
from simulator.practice.variables import is_practice
from simulator.scenario.model import Scenario
from simulator.store.real_logs import real_logs_of
from simulator.store.run import row_count
from simulator.web.consent import need_consent
from simulator.web.keys import keys_named_in
from simulator.web.pages import job_started, json_response, read_json
from simulator.web.read.library import OpenedRun, with_run
from simulator.web.read.run_page import own_model
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.key_checks import working_keys
from simulator.web.tasks.runs import resume
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()


class _Resume(msgspec.Struct):
    budget: dict[str, float | str] = {}  # a new cap, by `usd` or `tokens`
    retry: list[str] = []


@routes.get("/api/runs/{run}/keys")
async def keys_of_run(request: web.Request) -> web.Response:
    """Their names and URLs, so that a wrong key can be replaced."""
    workspace, name = workspace_of(request), request.match_info["run"]
    return json_response(keys_named_in(workspace.run_folder(name).read_manifest().scenario, name))


@routes.get("/api/runs/{run}/retries")
async def retries_of_run(request: web.Request) -> web.Response:
    """What is worth holding again, by the name that `retry` takes."""

    def count(opened: OpenedRun) -> dict[str, int]:
        return offers(opened.run, opened.summary) | {"total": row_count(opened.run, "conversations")}

    return json_response(await with_run(request, count))


@routes.post("/api/runs/{run}/resume")
async def resume_run(request: web.Request) -> web.Response:
    workspace, name = workspace_of(request), request.match_info["run"]
    body = await read_json(request, _Resume)
    manifest = workspace.run_folder(name).read_manifest()
    scenario = manifest.scenario
    reader = Reader(Form({unit: str(cap) for unit, cap in body.budget.items()}))
    budget = reader.caps()
    reader.finish()
    # Criteria that `judge` began are finished too, whether or not the scenario asks for them.
    if (llm := own_model(manifest)) and (
        scenario.get("judge") or checks_asked(Scenario.model_validate(scenario))
    ):
        need_consent(request, real_logs_of(manifest), llm, manifest.logs_allowed_for)
    keys = await working_keys(workspace, scenario, name)
    # Two tabs that press the button watch the same job.
    job = workspace.jobs.active().get(name) or workspace.jobs.start(
        resume,
        {"budget": budget, "retry": body.retry},
        keys,
        title=scenario.get("name") or name,
        run=name,
        practice=is_practice(scenario),
        # The paths are those that the run began with, which the command line does not limit.
        confined=False,
    )
    return job_started(job)
