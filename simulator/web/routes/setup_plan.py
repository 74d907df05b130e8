"""What the form would run, the questions in a sheet, and what a run suggests for the form."""

from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import tr
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError
from simulator.scenario.confinement import confined
from simulator.scenario.template import placeholders
from simulator.web.pages import FieldErrors, json_response, read_json
from simulator.web.setup.building import Builder
from simulator.web.setup.form import Form, Offer, api_behind_page, api_url
from simulator.web.setup.mistakes import in_form_words
from simulator.web.setup.offers import offers_of
from simulator.web.setup.plan import plan_line, unseen
from simulator.web.setup.practice import practice_example
from simulator.web.setup.question_rows import rows_in, sheet_of
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()


class _Sheet(msgspec.Struct):
    form: Form
    path: str


@routes.post("/api/setup/plan")
async def plan(request: web.Request) -> web.Response:
    form = await read_json(request, Form)
    offers = [
        Offer(field, url, tr("Its API is at {url}", url=url))
        for field in ("bot_url", "bot2_url")
        if (url := api_behind_page(api_url(form[field])))
    ]

    def planned() -> dict[str, Any]:
        builder = Builder(form, workspace_of(request))
        scenario = builder.draft()
        return {"line": plan_line(builder, scenario), "unseen": unseen(builder, scenario), "offers": offers}

    return json_response(await in_thread(planned))


@routes.post("/api/setup/sheet")
async def sheet(request: web.Request) -> web.Response:
    """The rows of a question sheet in the folder."""
    body, workspace = await read_json(request, _Sheet), workspace_of(request)
    encoding = Builder(body.form, workspace).data.get("encoding")
    used = set(placeholders([body.form.inputs, body.form.inputs2]))
    try:
        with confined(workspace.folder, {}):
            rows = await in_thread(lambda: rows_in(workspace.path(body.path), encoding, used))
    except InputError as error:
        raise FieldErrors({"questions": in_form_words(str(error))}) from None
    return json_response({"rows": rows})


@routes.post("/api/setup/sheet.xlsx")
async def download_sheet(request: web.Request) -> web.Response:
    rows = (await read_json(request, Form)).questions
    return web.Response(body=await in_thread(lambda: sheet_of(rows)), content_type="application/octet-stream")


@routes.post("/api/setup/example")
async def example(request: web.Request) -> web.Response:
    builder = Builder(await read_json(request, Form), workspace_of(request))
    return json_response(practice_example(builder.practice_app, builder.data["language"]))


@routes.get("/api/runs/{run}/offers")
async def offers(request: web.Request) -> web.Response:
    folder = workspace_of(request).run_folder(request.match_info["run"])
    return json_response(await in_thread(lambda: offers_of(folder)))
