"""Peak memory at the end of a very large run, without the hours of its load."""

import json
import os
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clients import Launch
from benchmarks.measure import RunFailed, run_to_the_end
from benchmarks.tables import aim, ratio, table, times
from benchmarks.workload import Workload
from simulator.store.journal import JournalWriter
from simulator.store.json_lines import encode_line
from tests.support.runs import START_US, conversation, stored_run, turn

_TURNS, _AT_ONCE, _TURN_US = 10, 200, 40_000


def end_of_run(quick: bool) -> None:
    """Peak memory for 50,000, 500,000 and 5,000,000 turns, from a journal like that of `scale`.

    Opening the run builds the tables, the findings, the summary and the page, as the end of a run does.
    The load itself is left out, and with it the engine's memory, which `scale` covers. It needs 5 GB of disk.
    """
    sizes = (1_000, 10_000, 20_000) if quick else (50_000, 500_000, 5_000_000)
    runs = {size: peak_and_seconds(size) for size in sizes}
    small, middle, large = (peak for peak, _ in runs.values())
    table(
        "The end of a run",
        ["Turns", "Peak MiB", "Ratio", "CPU s"],
        [
            [f"{size:,}", f"{peak:.0f}", times(peak, small), f"{cpu:.0f}"]
            for size, (peak, cpu) in runs.items()
        ],
    )
    aim("Peak memory of ten times the turns", ratio(middle, small), 1.5)
    aim("Peak memory of the largest", large, 1024, " MiB")


def peak_and_seconds(turns: int) -> tuple[float, float]:
    with TemporaryDirectory() as scratch:
        write_killed_run(folder := Path(scratch, "run"), turns // _TURNS)
        command = "import simulator, sys; simulator.load(sys.argv[1])"
        launch = Launch([sys.executable, "-c", command, folder], dict)
        (usage,) = run_to_the_end("The report", launch, max(os.sched_getaffinity(0)), Path(scratch, "log"))
        counted = json.loads((folder / "summary.json").read_bytes())["targets"]["default"]["requests"]
    if counted != turns:
        raise RunFailed(f"The summary has {counted} requests, not {turns}")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def write_killed_run(folder: Path, conversations: int) -> None:
    """Every reply, id, timing and amount differs, so that none is cheaper to hold than a real one."""
    script, chance = Workload(1, 1, _TURNS).script, random.Random(0).random
    requests = [turn(n, user_message=text, bot_currency="USD") for n, text in enumerate(script, 1)]
    row = conversation(0, requests, termination="script_end")
    scenario = {"personas": [{"name": row.persona, "script": script}], "stop": {"repeats": 0}}
    run = stored_run(folder, [row], scenario, status="running", planned=conversations)
    run.paths.journal.mkdir()
    with JournalWriter(run.paths.journal, 0, 0) as journal:
        for number in range(conversations):
            row.conversation, row.remote_id = number, f"00000000-0000-4000-8000-{number:012}"
            row.started_at = START_US + number * _TURNS * _TURN_US // _AT_ONCE
            for place, one in enumerate(requests):
                count, noise = number * _TURNS + place, int(chance() * 5000) / 1000
                one.bot_message = f"Q{count:012}: Thank you for that answer, and now may"
                one.message_id = f"00000000-0000-4000-9000-{count:012}"
                one.sent_at, one.in_flight = row.started_at + place * _TURN_US, min(number + 1, _AT_ONCE)
                one.ttft_ms, one.latency_ms, one.max_gap_ms = 20 + noise, 30 + noise, noise
                one.connect_ms = one.late_ms = one.lag_ms = one.persona_ms = noise / 10
                one.bot_tokens = one.bot_completion_tokens = one.chunks = 20 + count % 7
                one.bot_cost = noise / 1e5
            journal.append(encode_line(row))
