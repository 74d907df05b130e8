"""Styles and scripts: the web app's own, the report's, and the chart library."""

from importlib.resources import files
from pathlib import Path

from aiohttp import web

from simulator.views.html.messages import script_messages
from simulator.views.html.page import CHART_LIBRARY

routes = web.RouteTableDef()
_OWN = Path(__file__).parents[1] / "static"
_REPORT = Path(str(files("simulator.views.html") / "assets"))
# Windows takes these from its registry, where they can be wrong.
_TYPES = {"js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8", "svg": "image/svg+xml"}
_NAME = r"{name:[a-z_-]+\.(?:js|css|svg)}"


@routes.get("/static/messages.js")
async def messages(_: web.Request) -> web.Response:
    """Defines `tr` and `trPlural` for every other script."""
    scripts = (file.read_text("utf-8") for folder in (_OWN, _REPORT) for file in folder.glob("*.js"))
    return web.Response(text=script_messages(*scripts), content_type="text/javascript")


@routes.get("/static/echarts.js")
async def chart_library(_: web.Request) -> web.FileResponse:
    return _file(_REPORT / CHART_LIBRARY)


@routes.get(f"/static/{{of:(?:report/)?}}{_NAME}")
async def asset(request: web.Request) -> web.FileResponse:
    return _file((_REPORT if request.match_info["of"] else _OWN) / request.match_info["name"])


def _file(path: Path) -> web.FileResponse:
    return web.FileResponse(
        path, headers={"Content-Type": _TYPES[path.suffix[1:]], "Cache-Control": "no-cache"}
    )
