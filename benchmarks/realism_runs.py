"""The runs that the realism benchmark scores: of described personas, and of personas from logs."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from benchmarks.corpora import Dialogue, said_by

MAX_TOKENS, MAX_WRITING_TOKENS = 80, 120
# From the `history`, the `message` and the `name` of the persona to a reply.
Bot = Callable[[dict[str, Any]], str]


class Arm(NamedTuple):
    name: str
    # A persona file, or with `from_logs` the logs to write one from.
    source: Path
    from_logs: bool = False
    # The source tree to run, if it is not this one.
    code: Path | None = None


def played_run(arm: Arm, known: list[Dialogue], llm: dict[str, Any], count: int, folder: Path) -> Path:
    """Has the personas talk to the corpus's bot lines. What `folder` already has is kept."""
    people, run, file = (folder / f"{arm.name}{end}" for end in ("-people.yaml", "", ".json"))
    with served(_in_order(known)) as target:
        scenario = {
            "language": "en",
            "target": target,
            "llm": llm | {"params": {"max_tokens": MAX_WRITING_TOKENS}},
            "personas": people.name if arm.from_logs else str(arm.source.resolve()),
            "stop": {"max_turns": median_low(len(said_by("user", one)) for one in known)},
            "load": {"conversations": count, "concurrency": llm["concurrency"], "think_time": 0},
        }
        file.write_text(json.dumps(scenario))
        if arm.from_logs and not people.exists():
            personas_from(arm.source, arm.code, count, file, people)
        if not run.exists():
            doppelsim(arm.code, "run", file, "--set", f"llm.params.max_tokens={MAX_TOKENS}", "--out", run)
    return run


def personas_from(logs: Path, code: Path | None, count: int, scenario: Path, out: Path) -> None:
    # 0.1.0 does not ask before it sends logs to a model, and has no --yes.
    options = ("--count", count, "--scenario", scenario, "--out", out, *(() if code else ("--yes",)))
    doppelsim(code, "personas", "--from-logs", logs, *options)


def doppelsim(code: Path | None, *arguments: object) -> None:
    environment = os.environ | {"PYTHONPATH": str(code or Path(__file__).parents[1])}
    command = [sys.executable, "-P", "-m", "simulator", *map(str, arguments)]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=False)


def _in_order(dialogues: list[Dialogue]) -> Bot:
    """Gives each persona the bot's lines of one real dialogue, in order."""
    scripts: dict[str, list[str]] = {}

    def reply(asked: dict[str, Any]) -> str:
        unused = dialogues[-1 - len(scripts) % len(dialogues)]
        lines = scripts.setdefault(asked["name"], said_by("assistant", unused))
        return lines[len(asked["history"]) // 2 % len(lines)]

    return reply


@contextmanager
def served(bot: Bot) -> Iterator[dict[str, Any]]:
    """The scenario's `target` for this bot."""

    one_at_a_time = threading.Lock()

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with one_at_a_time:
                body = json.dumps({"answer": bot(asked)}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "type": "http",
                "url": f"http://127.0.0.1:{server.server_port}/",
                "stream": False,
                "body": {"history": "{{ history }}", "message": "{{ message }}", "name": "{{ name }}"},
                "answer": "answer",
            }
        finally:
            server.shutdown()
