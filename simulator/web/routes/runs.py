"""The list of runs, and deleting one."""

import math
from typing import Any

from aiohttp import web

from simulator.analysis.transcripts.folded import folded, search_terms
from simulator.core.language import translate
from simulator.core.timing.eventloop import in_thread
from simulator.web.pages import json_response, page
from simulator.web.read.deleting import delete_run
from simulator.web.read.library import UNREADABLE
from simulator.web.read.listing import Entry, entries_of, work_out_result
from simulator.web.read.trends import Trend, known_trend, work_out_trend
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()
_PAGE = 40


@routes.get("/runs")
async def list_runs(request: web.Request) -> web.Response:
    workspace, search = workspace_of(request), request.query.get("q", "")
    entries, terms = await in_thread(lambda: entries_of(workspace)), search_terms(search)
    found = [entry for entry in entries if all(term in _words(entry) for term in terms)]
    pages = max(math.ceil(len(found) / _PAGE), 1)
    number = next((n for n in range(1, pages + 1) if str(n) == request.query.get("page")), 1)
    shown = found[(number - 1) * _PAGE : number * _PAGE]
    rows = [(entry, known_trend(workspace, entry)) for entry in shown]
    values: dict[str, Any] = {"total": len(entries), "found": len(found), "number": number, "pages": pages}
    return page(request, "runs.html", rows=rows, search=search, folder=workspace.folder, **values)


@routes.get("/api/runs/{run}/entry")
async def whole_entry(request: web.Request) -> web.Response:
    """A row of the list, with what takes time to work out. The page asks for those that are in view."""
    entry, trend = await in_thread(lambda: _completed(workspace_of(request), request.match_info["run"]))
    return json_response({"html": page(request, "run_entry.html", entry=entry, trend=trend).text})


@routes.delete("/api/runs/{run}")
async def delete(request: web.Request) -> web.Response:
    await in_thread(lambda: delete_run(workspace_of(request), request.match_info["run"]))
    return json_response({})


def _words(entry: Entry) -> str:
    result = (entry.result.headline, entry.result.reason) if entry.result else ()
    return folded("\n".join([entry.name, entry.title, entry.status[0], *entry.kinds, *result]))


def _completed(workspace: Workspace, name: str) -> tuple[Entry, Trend | None]:
    entry = next((entry for entry in entries_of(workspace) if entry.name == name), None)
    if not entry:
        raise web.HTTPNotFound
    try:
        work_out_result(workspace, entry)
    except UNREADABLE as error:
        entry.state = "damaged"
        entry.problem = translate(str(error)).replace(str(workspace.folder / name), name)
    return entry, work_out_trend(workspace, entry) if entry.has_trend else None
