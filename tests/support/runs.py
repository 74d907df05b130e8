"""Run folders made from rows, for tests of what reads them."""

from datetime import UTC, datetime

from simulator.core.endings import BOT_FAILURES, FAULT_OF
from simulator.core.records import Conversation, Turn
from simulator.store.folder import Manifest, RunFolder, Segment
from simulator.store.json_lines import encode_line
from simulator.store.run import Run
from simulator.store.tables import write_tables

START = datetime(2026, 1, 1, tzinfo=UTC)
START_US = int(START.timestamp() * 1e6)


def turn(number=1, at=0.0, **fields):
    """A request sent `at` seconds into the run; a good one unless `error` is given."""
    values = {"attempt": 1, "measured": True, "user_message": f"message {number}", "in_flight": 1}
    values |= {"latency_ms": 100.0, "late_ms": 0.0, "throttled_ms": 0.0, "persona_ms": 0.0, "lag_ms": 0.0}
    if not fields.get("error"):
        values |= {"bot_message": f"reply {number}", "ttft_ms": 50.0, "http_status": 200, "chunks": 2}
    return Turn(turn=number, sent_at=START_US + int(at * 1e6), **values | fields)


def conversation(number, requests, **fields):
    failure = requests[-1].error if requests and requests[-1].error in BOT_FAILURES else None
    values = {"target": "default", "persona": "someone", "attributes": "{}", "worker": 0, "segment": 0}
    values |= {"stage": None, "measured": True, "started_at": requests[0].sent_at if requests else START_US}
    values |= {"termination": failure or "stop_phrase", "duration_ms": 1000.0} | fields
    return Conversation(
        conversation=number,
        requests=requests,
        turns=sum(request.error is None for request in requests),
        fault=FAULT_OF[values["termination"]],
        **values,
    )


def stored_run(path, conversations, scenario=None, **manifest_fields):
    """Writes run.json and the tables. `report.write_report` adds the summary and the page."""
    conversations = sorted(conversations, key=lambda row: row.conversation)
    targets = list(dict.fromkeys(row.target for row in conversations)) or ["default"]
    bot = {"url": "http://127.0.0.1:9/v1", "api_key": "${DIFY_API_KEY}"}
    stored = {"target": bot} if targets == ["default"] else {"targets": dict.fromkeys(targets, bot)}
    stored |= {"personas": [{"script": ["hello"]}], "stop": {"phrases": ["bye"]}} | (scenario or {})
    fields = {"tool_version": "0", "run": path.name, "status": "finished", "targets": targets}
    fields |= {"planned": len(conversations) // len(targets), "plan_id": "plan", "segments": [Segment(START)]}
    manifest = Manifest(scenario=stored, **fields | manifest_fields)
    folder = RunFolder(path)
    path.mkdir(parents=True, exist_ok=True)
    write_tables(folder, manifest.run, map(encode_line, conversations))
    folder.write_manifest(manifest)
    return Run(folder, manifest)
