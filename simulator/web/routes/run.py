"""A run's page: its report over all its transcripts, with labels and downloads."""

import asyncio
import re
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import msgspec
import polars as pl
from aiohttp import web

from simulator.analysis.figures.labelled import labelled
from simulator.core.timing.eventloop import finish_before_cancelling
from simulator.errors import bad_input
from simulator.store.labels import set_label
from simulator.views.html import Extension, render_report
from simulator.views.labelled import label_sentences
from simulator.views.names import sentences
from simulator.web.pages import TEMPLATES, json_response, read_json
from simulator.web.read.downloads import SUFFIXES, write_download
from simulator.web.read.library import OpenedRun, with_run
from simulator.web.read.run_page import page_context
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()
LONGEST_NOTE = 2000
_PAGE_SIZE, _CHUNK = 20, 2**20


class _Label(msgspec.Struct):
    """A field that is left out stays as it is, so that one tab does not undo another's change."""

    conversation: int
    target: str
    segment: int
    passed: bool | msgspec.UnsetType | None = msgspec.UNSET
    note: str | msgspec.UnsetType = msgspec.UNSET


@routes.get("/runs/{run}")
async def run_page(request: web.Request) -> web.Response:
    workspace, name = workspace_of(request), request.match_info["run"]
    if (job := workspace.jobs.active().get(name)) and not (workspace.path(name) / "run.json").exists():
        raise web.HTTPFound(f"/jobs/{job.id}")

    def render(opened: OpenedRun) -> bytes:
        summary = msgspec.structs.replace(opened.summary, labels=labelled(opened.run))
        context = page_context(workspace, name, opened) | {"request": request, "longest_note": LONGEST_NOTE}
        return render_report(opened.run, summary, Extension(TEMPLATES / "run.html", context))

    body = await with_run(request, render, latest=True)
    return web.Response(body=body, content_type="text/html", charset="utf-8")


@routes.get("/api/runs/{run}/transcripts")
async def transcripts(request: web.Request) -> web.Response:
    after = int(text) if re.fullmatch("[0-9]{1,18}", text := request.query.get("after", "")) else None
    return json_response(
        await with_run(request, lambda opened: opened.transcripts.page(request.query, _PAGE_SIZE, after))
    )


@routes.get("/api/runs/{run}/findings")
async def count_behind_findings(request: web.Request) -> web.Response:
    """The page asks as soon as it is open, so that the answer is ready when a finding is clicked."""
    behind = await with_run(request, lambda opened: opened.transcripts.behind_findings())
    return json_response(dict(behind.group_by("finding").agg(pl.col("id").n_unique()).iter_rows()))


@routes.post("/api/runs/{run}/labels")
async def label(request: web.Request) -> web.Response:
    body = await read_json(request, _Label)
    changes: dict[str, Any] = {} if body.passed is msgspec.UNSET else {"passed": body.passed}
    if body.note is not msgspec.UNSET:
        if len(body.note) > LONGEST_NOTE:
            raise bad_input("A note can have {n:,} characters at most.", n=LONGEST_NOTE)
        changes["note"] = body.note.strip() or None

    def store(opened: OpenedRun) -> dict[str, Any]:
        _refuse_if_replaced(opened, body)
        stored = set_label(opened.run, body.conversation, body.target, **changes)
        return {"label": stored, "summary": sentences(*label_sentences(labelled(opened.run)))}

    return json_response(await with_run(request, store))


@routes.get(f"/api/runs/{{run}}/download/{{kind:{'|'.join(SUFFIXES)}}}")
async def download(request: web.Request) -> web.StreamResponse:
    kind, cancelled = request.match_info["kind"], threading.Event()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        writing = with_run(
            request, lambda opened: write_download(opened, kind, request.query, Path(scratch), cancelled)
        )
        watcher = asyncio.create_task(_note_leaving(request, cancelled))
        try:
            file, message = await finish_before_cancelling(writing, cancelled.set)
        finally:
            watcher.cancel()
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Length": str(file.stat().st_size),
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name)}",
            "X-Message": quote(message),
        }
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        with file.open("rb") as source:
            while chunk := source.read(_CHUNK):
                await response.write(chunk)
    return response


async def _note_leaving(request: web.Request, cancelled: threading.Event) -> None:
    """A large export takes a while, and is of no use once the reader has cancelled it."""
    while request.transport:
        await asyncio.sleep(0.2)
    cancelled.set()


def _refuse_if_replaced(opened: OpenedRun, body: _Label) -> None:
    if not 0 <= body.conversation < 2**62:
        raise web.HTTPNotFound
    ours = opened.run.scan("conversations").filter(conversation=body.conversation, target=body.target)
    if any(segment != body.segment for segment in ours.select("segment").collect().to_series()):
        raise bad_input("A resume has replaced this conversation. Reload the page to read the new one.")
    if opened.state == "running" and body.segment < len(opened.run.manifest.segments) - 1:
        raise bad_input("The run may hold this conversation again. Label it when the run has ended.")
