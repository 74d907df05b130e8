"""How the files of a run grow with the app's graph."""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import web

from benchmarks.tables import aim, table
from simulator.jobs.run import run_scenario


def chain_dsl(length: int) -> dict[str, Any]:
    """Each if-else leads to the next, and the last one to an answer."""

    def node(node_id: str, kind: str, **data: Any) -> dict[str, Any]:
        return {"id": node_id, "data": {"type": kind, "title": node_id, **data}}

    def check(place: int) -> dict[str, Any]:
        word = {
            "variable_selector": ["sys", "query"],
            "comparison_operator": "contains",
            "value": f"w{place}",
        }
        return node(f"check {place}", "if-else", cases=[{"case_id": "true", "conditions": [word]}])

    nodes = [node("start", "start"), *map(check, range(length)), node("answer", "answer")]
    edges = [
        {"source": one["id"], "sourceHandle": "true" if place else "source", "target": nodes[place + 1]["id"]}
        for place, one in enumerate(nodes[:-1])
    ]
    graph = {"nodes": nodes, "edges": edges}
    return {"app": {"name": "chain", "mode": "advanced-chat"}, "workflow": {"graph": graph}}


async def _bot(request: web.Request) -> web.Response:
    if request.method == "GET":
        return web.json_response({"mode": "advanced-chat", "data": []})
    start = {"node_id": "start", "node_type": "start", "title": "start", "status": "succeeded"}
    events = [{"event": "node_finished", "data": start}, {"event": "message", "answer": "hi"}]
    frames = (f"data: {json.dumps(event)}\n\n" for event in (*events, {"event": "message_end"}))
    return web.Response(text="".join(frames), content_type="text/event-stream")


async def sizes(length: int, folder: Path) -> list[int]:
    """The bytes of the DSL, of summary.json and of report.html."""
    (dsl := folder / f"{length}.json").write_text(json.dumps(chain_dsl(length)), "utf-8")
    await (runner := web.ServerRunner(web.Server(_bot))).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        target = {"url": f"http://127.0.0.1:{runner.addresses[0][1]}/v1", "api_key": "any", "dsl": str(dsl)}
        await run_scenario(
            {"target": target, "personas": [{"script": ["hello"]}]}, run := folder / str(length)
        )
    finally:
        await runner.cleanup()
    return [file.stat().st_size for file in (dsl, run / "summary.json", run / "report.html")]


def chains(quick: bool) -> None:
    """One turn that reaches only the start of a chain of if-else nodes. The peer is the DSL's own size."""
    lengths = (20, 40) if quick else (50, 500, 998)
    with TemporaryDirectory() as scratch:
        found = [asyncio.run(sizes(length, Path(scratch))) for length in lengths]
    ratios = [summary / dsl for dsl, summary, _ in found]
    lines = [
        [f"{length:,}", *(f"{size / 1e6:.2f}" for size in row), f"{ratio:.1f}"]
        for length, row, ratio in zip(lengths, found, ratios, strict=True)
    ]
    heads = ("If-else nodes", "DSL", "summary.json", "report.html", "Summary, times the DSL")
    table("MB for a chain of if-else nodes", heads, lines)
    aim("The summary's ratio to the DSL, longest chain over shortest", ratios[-1] / ratios[0], 1.2)
