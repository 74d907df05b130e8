"""Saves and opens set-ups, takes uploads, and has personas written."""

from datetime import datetime

import msgspec
from aiohttp import web

from simulator.core.language import tr, translate
from simulator.core.timing.eventloop import in_thread
from simulator.errors import InputError, bad_input
from simulator.practice.variables import BOT, is_practice
from simulator.scenario.confinement import confined
from simulator.scenario.files.documents import parse_json
from simulator.scenario.loading import load_scenario
from simulator.scenario.log_columns import LogColumnNames
from simulator.scenario.questions import KNOWLEDGE_KEY, MOST_WRITTEN
from simulator.scenario.validation import validate
from simulator.scenario.values import plain
from simulator.web.pages import FieldErrors, json_response, read_json
from simulator.web.setup import files
from simulator.web.setup.building import Builder
from simulator.web.setup.form import Form, Reader
from simulator.web.setup.mistakes import beside_fields, in_form_words
from simulator.web.setup.persona_rows import MOST_ROWS
from simulator.web.setup.purposes import search_of
from simulator.web.setup.uploads import aimed_personas, take_upload
from simulator.web.tasks.personas import write_personas
from simulator.web.tasks.questions import write_questions
from simulator.web.wording import naming_keys
from simulator.web.workspace import file_stem, workspace_of

routes = web.RouteTableDef()


class _Save(msgspec.Struct):
    form: Form
    name: str | None = None  # without it, the form is only checked
    keep_keys: bool = False
    replace: bool = False


class _Open(msgspec.Struct):
    file: str = ""
    run: str = ""
    unreached: bool = False


class _Write(msgspec.Struct):
    form: Form
    brief: str = ""
    count: str = ""
    logs: str = ""


class _Questions(msgspec.Struct):
    form: Form
    count: str = ""
    documents: list[str] = []  # uploads of the kind `input`
    knowledge: str = ""  # or a knowledge base on the bot's Dify
    knowledge_key: str = ""


@routes.get("/api/setups")
async def saved(request: web.Request) -> web.Response:
    paths = await in_thread(lambda: files.saved_files(workspace_of(request).folder))
    return json_response(
        [
            {"file": path.name, "saved": f"{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d %H:%M}"}
            for path in paths
        ]
    )


@routes.post("/api/setup/save")
async def save(request: web.Request) -> web.Response:
    body, workspace = await read_json(request, _Save), workspace_of(request)
    if body.name:
        body.form.values["name"] = body.name
    builder = Builder(body.form, workspace)
    search = search_of(builder) if body.form["purpose"] == "capacity" else None
    scenario = builder.scenario()
    with confined(workspace.folder, {}), beside_fields(scenario):
        load_scenario(scenario, path=workspace.folder / "scenario")
    if body.name is None:
        return json_response({"name": scenario["name"]})
    if not file_stem(body.name):
        raise FieldErrors({"save_name": tr("Give it a name.")})
    path = workspace.path(f"{file_stem(body.name)}.yaml")
    if path.exists() and not body.replace:
        return json_response({"file": path.name, "exists": True})
    if body.keep_keys:
        workspace.keys.keep_all(scenario)
    files.save(path, scenario, search, body.form["app_name"])
    workspace.saved.adopt(scenario)
    return json_response({"file": path.name})


@routes.post("/api/setup/open")
async def open_setup(request: web.Request) -> web.Response:
    body, workspace = await read_json(request, _Open), workspace_of(request)
    if not body.run:
        with naming_keys():
            return json_response({"form": files.open_file(workspace, body.file)})
    form, notes = files.open_run(workspace, body.run)
    if not body.unreached or notes:
        return json_response({"form": form, "notes": notes})
    if not form["dsl"]:
        raise bad_input("To aim at branches, add the app's DSL file and run the test again.")
    try:
        aimed = await aimed_personas(workspace, form["dsl"], workspace.run_folder(body.run).path)
    except InputError as error:
        return json_response({"form": form, "notes": [translate(str(error))]})
    return json_response({"form": form, **aimed})


@routes.post("/api/setup/upload")
async def upload(request: web.Request) -> web.Response:
    workspace, name, kind = (
        workspace_of(request),
        request.query.get("name", ""),
        request.query.get("kind", ""),
    )
    columns = validate(LogColumnNames, parse_json(request.query.get("columns", "{}"), "columns"), "columns")
    try:
        with confined(workspace.folder, {}):
            return json_response(await take_upload(workspace, name, await request.read(), kind, columns))
    except InputError as error:
        if name.endswith(files.SUFFIXES):
            with naming_keys():
                raise
        raise InputError(in_form_words(str(error))) from None


@routes.post("/api/setup/write")
async def write(request: web.Request) -> web.Response:
    body, workspace = await read_json(request, _Write), workspace_of(request)
    asked, builder = Reader(Form({"count": body.count, "brief": body.brief})), Builder(body.form, workspace)
    dsl = "" if body.logs or builder.is_practice else body.form["dsl"]
    count = asked.number("count", 1, MOST_ROWS)
    if not (dsl or body.logs):
        asked.text("brief", tr("Say who the people are."))
    asked.finish()
    scenario = {"llm": builder.model(), "language": builder.data.get("language")}
    scenario["log_columns"] = builder.log_columns()
    builder.finish()
    paths = {name: path and str(workspace.path(path)) for name, path in (("dsl", dsl), ("logs", body.logs))}
    job = workspace.jobs.start(
        write_personas,
        {"scenario": scenario, "brief": body.brief, "count": count, **paths},
        workspace.keys.for_scenario(scenario),
        title=tr("Personas"),
        practice=is_practice(scenario),
    )
    return json_response({"job": job.id})


@routes.post("/api/setup/questions")
async def questions(request: web.Request) -> web.Response:
    body, workspace = await read_json(request, _Questions), workspace_of(request)
    typed = {"count": body.count, "knowledge": body.knowledge, "knowledge_key": plain(body.knowledge_key)}
    asked, builder = Reader(Form(typed)), Builder(body.form, workspace)
    count, knowledge = asked.number("count", 1, MOST_WRITTEN), ""
    scenario = {"llm": builder.model(), "language": builder.data.get("language")}
    if not body.documents:
        knowledge = asked.text("knowledge", tr("Add documents, or name a knowledge base."))
        url = BOT if builder.is_practice else builder.url("bot_url")
        missing = tr("Enter the knowledge key, which starts with dataset-.")
        if key := "dataset-practice" if builder.is_practice else asked.text("knowledge_key", missing):
            variable = workspace.keys.add(KNOWLEDGE_KEY, url, key)
            scenario["target"] = {"url": url, "api_key": f"${{{variable}}}"}
    asked.finish()
    builder.finish()
    documents = [str(workspace.path(path)) for path in body.documents]
    job = workspace.jobs.start(
        write_questions,
        {"scenario": scenario, "count": count, "documents": documents, "knowledge": knowledge},
        workspace.keys.for_scenario(scenario),
        title=tr("Questions"),
        practice=is_practice(scenario),
    )
    return json_response({"job": job.id})
