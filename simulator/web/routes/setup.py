"""The page of a new test, and the checks behind its fields."""

from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import current_language, translate
from simulator.core.masking.redaction import Redactor
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.init_draft import draft_for
from simulator.practice.knowledge.documents import LIBRARIES
from simulator.practice.support.bugs import CLOSING_PHRASES
from simulator.scenario.confinement import confined
from simulator.scenario.template import placeholders
from simulator.scenario.values import as_text
from simulator.targets.dify.app import App, FormField
from simulator.web.pages import json_response, page, read_json
from simulator.web.saved import saved_from
from simulator.web.setup.building import Builder
from simulator.web.setup.fields import FILES, OF_SCENARIO, OF_SEARCH, WAYS_TO_ASK, of_bot, of_model
from simulator.web.setup.form import Form, api_url
from simulator.web.setup.persona_rows import examples
from simulator.web.setup.practice import practice_app
from simulator.web.setup.probing import ask_bot, ask_model, listed_models
from simulator.web.setup.providers import PROVIDERS, STAND_IN, price_of
from simulator.web.setup.purposes import PURPOSES
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()


@routes.get("/")
async def new_test(request: web.Request) -> web.Response:
    prices = await in_thread(lambda: {name: price_of(one.url, one.model) for name, one in PROVIDERS.items()})
    fields = OF_SCENARIO | OF_SEARCH | of_model("") | of_bot("bot", "dify") | of_bot("bot2", "dify")
    data = {
        "providers": PROVIDERS,
        "prices": prices,
        "defaults": {name: purpose.defaults for name, purpose in PURPOSES.items()},
        "examples": examples(),
        "largest_upload": request.client_max_size,
        "folder": str(workspace_of(request).folder),
        "practice_phrase": CLOSING_PHRASES[current_language()],
        "practice_knowledge": LIBRARIES[current_language()].name,
        "files": {name: translate(fields[name].label) for name in FILES},
    }
    running = list(workspace_of(request).jobs.active().values())
    return page(
        request,
        "setup.html",
        data=data,
        providers=PROVIDERS,
        purposes=PURPOSES,
        running=running,
        described=fields,
        ways_to_ask=WAYS_TO_ASK,
    )


@routes.post("/api/setup/{bot:bot2?}")
async def connect(request: web.Request) -> web.Response:
    workspace, bot = workspace_of(request), request.match_info["bot"]
    builder = Builder(await read_json(request, Form), workspace)
    if builder.is_practice:
        return json_response(
            _described(practice_app(builder.practice_app, builder.data["language"]), Redactor())
        )
    target = builder.target(bot)
    builder.finish()
    variables = workspace.keys.for_scenario({"target": target}).variables
    with confined(workspace.folder, variables):
        described = _described(await ask_bot(target, bot), Redactor(variables.values()))
    new = msgspec.structs.replace(saved_from("bot", target), app=described["name"] or "")
    return json_response(described | {"saved": workspace.saved.add(new).id})


@routes.post("/api/setup/model")
async def test_model(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    builder = Builder(await read_json(request, Form), workspace)
    llm = builder.model()
    builder.finish()
    if builder.form["provider"] == STAND_IN:
        return json_response({})
    with confined(workspace.folder, workspace.keys.for_scenario({"llm": llm}).variables):
        await ask_model(llm)
    return json_response({"saved": workspace.saved.add(saved_from("model", llm)).id})


@routes.post("/api/setup/models")
async def list_models(request: web.Request) -> web.Response:
    form, workspace = await read_json(request, Form), workspace_of(request)
    form.values["model_name"] = "any"
    builder = Builder(form, workspace)
    llm = builder.model()
    builder.finish()
    with confined(workspace.folder, workspace.keys.for_scenario({"llm": llm}).variables):
        names = await listed_models(llm)
    url = llm.get("url") or ""
    return json_response(await in_thread(lambda: [{"name": n, "price": price_of(url, n)} for n in names]))


@routes.post("/api/setup/price")
async def price(request: web.Request) -> web.Response:
    form = await read_json(request, Form)
    return json_response({"price": price_of(api_url(form["model_url"]), form["model_name"])})


def _described(app: App, redactor: Redactor) -> Any:
    draft = draft_for(app)
    fields = [
        {
            "variable": field.variable,
            "label": field.label if isinstance(field.label, str) and field.label else field.variable,
            "kind": field.kind,
            "required": bool(field.required),
            "options": [option for option in field.options or () if isinstance(option, str) and option],
            "suggested": _suggested(field, value),
        }
        for field, value in draft.inputs
    ]
    described = {
        "name": app.name,
        "opening": app.opening_statement,
        "type": "dify-workflow" if app.mode == "workflow" else "",
        "has_versions": app.mode in ("advanced-chat", "workflow"),
        "query_input": draft.query_input,
        "fields": fields,
        "population": draft.population,
    }
    return msgspec.json.decode(redactor.text(msgspec.json.encode(described).decode()))


def _suggested(field: FormField, value: Any) -> str:
    """Each conversation gets one option of a select, and a number of its own for a required text."""
    if field.kind == "select":
        return str(as_text(value))
    if field.required and "person_number" in placeholders(value):
        return "{{ person_number }}"
    return str(as_text(field.default)) if isinstance(field.default, str | int | float) else ""
