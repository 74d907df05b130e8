"""Stored runs in the web app's folder."""

import re
from datetime import timedelta
from html import unescape

from simulator.jobs.report import write_report
from simulator.store.folder import Segment
from simulator.store.json_lines import encode_line
from tests.support.runs import START, conversation, stored_run, turn


def add_run(server, name, rows=None, scenario=None, day=0, **manifest):
    rows = [conversation(n, [turn(at=n)]) for n in range(3)] if rows is None else rows
    segments = [Segment(START + timedelta(days=day))]
    return write_report(
        stored_run(server.workspace.folder / name, rows, scenario, segments=segments, **manifest)
    )


def add_unfinished_run(server, name, rows):
    """As a kill leaves it: a journal and no tables."""
    run = stored_run(server.workspace.folder / name, rows, status="running", planned=2 * len(rows))
    for table in run.folder.glob("*.parquet"):
        table.unlink()
    run.paths.journal.mkdir()
    (run.paths.journal / "0000-0000.jsonl").write_bytes(b"".join(map(encode_line, rows)))
    return run


def words_of(html):
    visible = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", html)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", visible)).split())


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
