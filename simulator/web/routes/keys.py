"""Takes the keys that the page's dialog asked for. No route returns one."""

import msgspec
from aiohttp import web

from simulator.core.language import tr
from simulator.web.pages import FieldErrors, json_response, read_json
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()


class _Key(msgspec.Struct):
    name: str
    url: str
    value: str = ""
    use_computers: bool = False


class _Keys(msgspec.Struct):
    keys: list[_Key]
    keep: bool = False


@routes.post("/api/keys")
async def give(request: web.Request) -> web.Response:
    body, store = await read_json(request, _Keys), workspace_of(request).keys
    for place, key in enumerate(body.keys):
        value = key.value.strip() or (key.use_computers and store.on_computer(key.name))
        value = value or store.get(key.name, key.url)
        if not value:
            raise FieldErrors({f"key-{place}": tr("Paste the key here.")})
        store.put(key.name, key.url, value)
        if body.keep:
            store.keep(key.name, key.url)
    return json_response({})
