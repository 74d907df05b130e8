"""Two runs side by side."""

from typing import Any

import msgspec
from aiohttp import web

from simulator.analysis.compare.model import ChangedReplies, DifferingEndings
from simulator.analysis.compare.result import compare_runs
from simulator.analysis.model import Comparison
from simulator.core.timing.eventloop import in_thread
from simulator.views.compare import by_pair
from simulator.web.pages import json_response, page
from simulator.web.read.library import OpenedRun, checked_folder, library_of, with_run
from simulator.web.read.listing import entry_of, result_of
from simulator.web.read.run_page import others_to_compare
from simulator.web.workspace import workspace_of

routes = web.RouteTableDef()
_BY_PAIR = ("comparisons", "nodes", "moved_personas", "moved_nodes", "findings", "broken", "questions")


@routes.get("/api/runs/{run}/others")
async def others(request: web.Request) -> web.Response:
    workspace, name = workspace_of(request), request.match_info["run"]
    return json_response(await in_thread(lambda: others_to_compare(workspace, name)))


@routes.get("/runs/{run}/compare/{baseline}")
async def compare(request: web.Request) -> web.Response:
    workspace, names = workspace_of(request), [request.match_info[key] for key in ("baseline", "run")]
    folder = checked_folder(workspace, names[0])

    def render(new: OpenedRun) -> web.Response:
        old = library_of(workspace).open(folder)
        result = compare_runs(old.run, new.run, findings=old.summary.findings)
        for name, opened in zip(names, (old, new), strict=True):
            # A page names a run without its whole path.
            result.warnings = [
                msgspec.structs.replace(item, message=item.message.replace(str(opened.run.folder), name))
                for item in result.warnings
            ]
        entries = [entry_of(workspace, name) for name in names]
        for entry, opened in zip(entries, (old, new), strict=True):
            entry.result = result_of(opened.summary)
        pairs = {pair: _of_pair(result, pair) for pair in by_pair(result.comparisons)}
        return page(
            request, "compare.html", result=result, pairs=pairs, entries=entries, every_number=range(2**62)
        )

    return await with_run(request, render)


def _of_pair(result: Comparison, pair: tuple[str, str]) -> Comparison:
    """The report's part shows one baseline, and two runs with several targets have one for each."""
    own: dict[str, Any] = {
        name: [row for row in getattr(result, name) if (row.baseline, row.candidate) == pair]
        for name in _BY_PAIR
    }
    if len(own["comparisons"]) < len(result.comparisons):
        # These are counted over all pairs together.
        own |= {"differing_endings": DifferingEndings(0, []), "changed_replies": ChangedReplies()}
    return msgspec.structs.replace(result, **own)
