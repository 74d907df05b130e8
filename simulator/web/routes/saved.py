"""Lists, renames and removes saved bots and models. One is saved when the page connects to it."""

from typing import Any

import msgspec
from aiohttp import web

from simulator.core.language import tr
from simulator.web.pages import FieldErrors, json_response, read_json
from simulator.web.read.adopting import adopt_all
from simulator.web.saved import LONGEST_NAME, Saved
from simulator.web.setup.providers import PROVIDERS, STAND_IN
from simulator.web.setup.reading import form_of
from simulator.web.workspace import Workspace, workspace_of

routes = web.RouteTableDef()
_FIELDS = {
    "bot": ("bot_kind", "bot_url", "bot_key", "bot_model"),
    "model": ("provider", "model_url", "model_name", "model_key", "price_input", "price_output"),
}


class _Change(msgspec.Struct):
    name: str | None = None
    keep: bool = False


@routes.get("/api/saved")
async def list_saved(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    await adopt_all(workspace)
    return json_response(
        {
            "saved": [_described(workspace, one) for one in workspace.saved.all()],
            "providers": {name: known for name, known in PROVIDERS.items() if name != STAND_IN},
        }
    )


@routes.post("/api/saved/{saved}")
async def change(request: web.Request) -> web.Response:
    body, workspace = await read_json(request, _Change), workspace_of(request)
    one = workspace.saved_one(request.match_info["saved"])
    if body.name is not None:
        name = " ".join(body.name.split())[:LONGEST_NAME]
        if not name:
            raise FieldErrors({"saved_name": tr("Give it a name.")})
        if name.casefold() != one.name.casefold() and workspace.saved.is_taken(one.kind, name):
            raise FieldErrors({"saved_name": tr("Another one has this name.")})
        one.name = name
        workspace.saved.provisional.discard(one.id)
    if body.keep:
        workspace.keys.keep_all(one.as_scenario)
    workspace.saved.write()
    return json_response({})


@routes.delete("/api/saved/{saved}")
async def remove(request: web.Request) -> web.Response:
    workspace = workspace_of(request)
    workspace.saved.remove(workspace.saved_one(request.match_info["saved"]))
    return json_response({})


def _described(workspace: Workspace, one: Saved) -> dict[str, Any]:
    form, key = form_of(one.as_scenario), one.key
    return {
        "id": one.id,
        "kind": one.kind,
        "name": one.name,
        "url": one.url,
        "key": key and msgspec.structs.replace(key, on_computer=bool(workspace.keys.on_computer(key.name))),
        "known": bool(key and workspace.keys.get(key.name, key.url)),
        "kept": bool(key and workspace.keys.kept(key.name, key.url)),
        "values": {field: form[field] for field in _FIELDS[one.kind]},
    }
