"""The recorded support chatflow of tests/data/support-v1, served again."""

import json
from pathlib import Path

from aiohttp import web

from tests.support.dify import frame, streaming

FOLDER = Path(__file__).parents[1] / "data" / "support-v1"
DSL = FOLDER / "app.yml"
INPUTS = {"plan": "{{ plan }}", "years": 3, "customer_name": "山田"}
# By name: the request, then its events.
STREAMS = {
    path.stem: [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    for path in sorted(FOLDER.glob("*.jsonl"))
}


def personas(names=STREAMS):
    """For each stream, a persona of that name who sends its request. Use with `inputs: INPUTS`."""
    return [
        {
            "name": name,
            "attributes": {"plan": STREAMS[name][0]["inputs"]["plan"]},
            "script": [STREAMS[name][0]["query"]],
        }
        for name in names
    ]


async def recorded_support(request):
    """A handler that answers with the stream that was recorded for the same message and plan."""
    if request.path.endswith("/info"):
        return web.json_response({"name": "サポート v1"})
    if request.path.endswith("/parameters"):
        return web.json_response(json.loads((FOLDER / "parameters.json").read_text("utf-8")))
    if request.method == "GET":
        return web.json_response({"data": []})
    body = await request.json()
    for sent, *events in STREAMS.values():
        if (sent["query"], sent["inputs"]["plan"]) == (body["query"], body["inputs"]["plan"]):
            same = {"conversation_id": body["conversation_id"]} if body["conversation_id"] else {}
            return await streaming(*(frame(**event | same) for event in events))(request)
    raise web.HTTPNotFound
