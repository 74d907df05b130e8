"""How each client is started on a workload, and where it leaves the first-token times it measured."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.peers import aiperf_tokenizer, peer_programs, release_source
from benchmarks.workload import API_KEY, CA_FILE, PERSONA, Workload, model_url

PRODUCT = "doppelsim"
TWO_WORKERS = "doppelsim, 2 workers"
RELEASE = "doppelsim, last release"
BARE = "bare loop"
BARE_OPENAI = "bare loop, openai package"
LOCUST = "Locust"
AIPERF = "AIPerf"


@dataclass(frozen=True)
class Launch:
    command: list[str | Path]
    read_ttft: Callable[[], dict[str, float]]  # n, and p50 and p99 in milliseconds
    environment: dict[str, str] = field(default_factory=dict)


def prepare(client: str, url: str, workload: Workload, folder: Path) -> Launch:
    if client in (BARE, BARE_OPENAI):
        way = ["openai"] if client == BARE_OPENAI else []
        return _script(Path(sys.executable), "benchmarks.bare_client", url, workload, folder, *way)
    if client == LOCUST:
        return _script(peer_programs("locust") / "python", "benchmarks.locust_client", url, workload, folder)
    if client == AIPERF:
        return _aiperf(url, workload, folder)
    launch = _product(url, workload, folder, ["--workers", "2"] if client == TWO_WORKERS else [])
    if client == RELEASE:
        launch.environment.update(PYTHONPATH=str(release_source()), PYTHONSAFEPATH="1")
    return launch


def _script(python: Path, module: str, url: str, workload: Workload, folder: Path, *more: str) -> Launch:
    result = folder / "ttft.json"
    return Launch([python, "-m", module, url, workload.to_json(), result, *more], lambda: _read(result))


def _product(url: str, workload: Workload, folder: Path, options: list[str]) -> Launch:
    """The real command, so the journal, the Parquet files, the summary and the report are all measured."""
    load = {
        "conversations": workload.conversations,
        "concurrency": workload.concurrency,
        "think_time": workload.think,
    }
    access = {"api_key": API_KEY} | ({"ca_file": CA_FILE} if workload.tls else {})
    scenario: dict[str, Any] = {
        "name": "benchmark",
        "target": {"url": url, **access},
        "personas": [{"name": "scripted", "script": workload.script}],
        "stop": {"repeats": 0},
        "load": load | ({"ramp_up": workload.ramp} if workload.ramp else {}),
    }
    if workload.played:
        scenario["llm"] = {"url": model_url(url), "model": "benchmark", **access}
        scenario["personas"], scenario["stop"]["max_turns"] = [PERSONA], workload.turns
    if workload.chatflow:
        from simulator.practice.dsl import write_dsl
        from simulator.practice.support.dsl import support_dsl

        write_dsl(folder / "app.yml", support_dsl("en"))
        scenario["target"]["dsl"] = "app.yml"
    scenario_file, run = folder / "scenario.json", folder / "run"
    scenario_file.write_text(json.dumps(scenario))
    return Launch(
        [sys.executable, "-m", "simulator", "run", scenario_file, "--out", run, *options],
        lambda: _read(run / "summary.json")["targets"]["default"]["ttft_ms"],
    )


def _aiperf(url: str, workload: Workload, folder: Path) -> Launch:
    """It does not support Dify, so it gets OpenAI streams. Its cheapest settings: short single-turn prompts,
    the server's token counts, no telemetry, no display and no per-request export."""
    options = {
        "--model": "benchmark",
        "--url": url.removesuffix("/v1"),
        "--endpoint-type": "chat",
        "--tokenizer": aiperf_tokenizer(),
        "--concurrency": workload.concurrency,
        "--request-count": workload.total_turns,
        "--isl": 16,
        "--ui": "none",
        "--export-level": "summary",
        "--artifact-dir": folder / "aiperf",
    }
    command: list[str | Path] = [peer_programs("aiperf") / "aiperf", "profile"]
    command += ["--streaming", "--use-server-token-count", "--no-gpu-telemetry", "--no-server-metrics"]
    command += [str(word) for option in options.items() for word in option]

    def read_ttft() -> dict[str, float]:
        export = _read(folder / "aiperf" / "profile_export_aiperf.json")
        return {**export["time_to_first_token"], "n": export["request_count"]["avg"]}

    # In offline mode it refuses a tokenizer folder, so any look-up on the model hub is kept on loopback.
    offline = {"HF_ENDPOINT": url, "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    return Launch(command, read_ttft, offline)


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
