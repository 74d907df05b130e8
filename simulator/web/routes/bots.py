"""The list of bots and models, each bot's page, and its button that runs a check again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import web

from simulator.core.timing.eventloop import in_thread
from simulator.jobs.judging import checks_asked
from simulator.scenario.model import Scenario
from simulator.store.real_logs import real_logs_of
from simulator.web.consent import need_consent
from simulator.web.pages import json_response, page
from simulator.web.read.adopting import adopt_all
from simulator.web.read.finding_states import follow
from simulator.web.read.history import Check, Visit, checks_in, runs_of, visit_of
from simulator.web.read.library import UNREADABLE
from simulator.web.read.listing import Entry, entries_of
from simulator.web.read.sparks import sparks_of
from simulator.web.read.trends import work_out_trend
from simulator.web.routes.start import start_run
from simulator.web.saved import Saved
from simulator.web.setup.again import scenario_again
from simulator.web.setup.key_checks import working_keys
from simulator.web.tasks import runs
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()
_CHARTED, _LISTED = 20, 8


@routes.get("/bots")
async def list_bots(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    await adopt_all(workspace)
    bots = workspace.saved.all("bot")

    def latest() -> list[list[tuple[Check, Entry, Visit]]]:
        entries = entries_of(workspace)
        return [_latest(workspace, checks_in(runs_of(bot, entries))) for bot in bots]

    rows = list(zip(bots, await in_thread(latest), strict=True))
    models = workspace.saved.all("model")
    return page(request, "bots.html", bots=rows, models=models, keys=workspace.keys)


@routes.get("/bots/{saved}")
async def home(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    await adopt_all(workspace)
    bot = workspace.saved_one(request.match_info["saved"])
    values = await in_thread(lambda: _home(workspace, bot, request.query.get("check")))
    return page(request, "bot.html", bot=bot, keys=workspace.keys, **values)


@routes.post("/api/runs/{run}/again")
async def check_again(request: web.Request) -> web.Response:
    workspace, name = workspace_of(request), request.match_info["run"]
    folder = workspace.run_folder(name)
    manifest = folder.read_manifest()
    scenario, notes = await in_thread(lambda: scenario_again(workspace, folder))
    settings = Scenario.model_validate(scenario)
    if settings.judge_llm and checks_asked(settings):
        llm = settings.judge_llm.model_dump(exclude_none=True)
        need_consent(request, real_logs_of(manifest), llm, manifest.logs_allowed_for)
    keys = await working_keys(workspace, scenario, name)
    # The title ties the new run to the check. Two tabs that press the button watch the same job.
    scenario["name"] = scenario.get("name") or name
    same = (job for job in workspace.jobs.active().values() if job.arguments.get("scenario") == scenario)
    job = next(same, None) or start_run(workspace, scenario, keys, None, own_cap=runs.has_own_cap(folder))
    return json_response({"job": job.id, "notes": notes})


def _home(workspace: Workspace, bot: Saved, asked: str | None) -> dict[str, Any]:
    entries = runs_of(bot, entries_of(workspace))
    latest = _latest(workspace, checks_in(entries))
    values = {
        "checks": latest,
        "check": None,
        "runs": entries[:_LISTED],
        "job": next((entry.job for entry in entries if entry.job and entry.is_live), None),
    }
    if not latest:
        return values
    check, last, _ = next((row for row in latest if row[0].id == asked), latest[0])
    visits = list(_visits(workspace, sorted(check.runs + check.retests, key=lambda entry: entry.started)))
    whole = [(entry, visit) for entry, visit in visits if not entry.is_retest]
    earlier = [entry for entry, _ in whole[-2::-1] if entry.state == "finished"]
    has_trend = last.state == "finished" and earlier
    return values | {
        "check": check,
        "last": last,
        "trend": work_out_trend(workspace, replace(last, earlier=earlier)) if has_trend else None,
        "sparks": sparks_of(whole[-_CHARTED:]),
        "findings": follow(visits),
    }


def _latest(workspace: Workspace, checks: list[Check]) -> list[tuple[Check, Entry, Visit]]:
    lasts = (next(_visits(workspace, check.runs[::-1]), None) for check in checks)
    return [(check, *last) for check, last in zip(checks, lasts, strict=True) if last]


def _visits(workspace: Workspace, entries: list[Entry]) -> Iterator[tuple[Entry, Visit]]:
    """The list of results says why a run cannot be read."""
    for entry in entries:
        with suppress(*UNREADABLE):
            yield entry, visit_of(workspace, entry)
