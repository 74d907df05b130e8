"""Running one client on one workload: the server on one core, and the client's processes all on another.

CPU is user plus system time of the client's whole process tree, from launch to exit, as the kernel accounts
it. Memory is the peak resident size of its largest process. TTFT error is the first-token time that the
client reports, over every turn, minus the server's set delay. A run counts only if the server served, and the
client timed, exactly the turns asked for. Linux only.
"""

import compileall
import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import trustme

from benchmarks.clients import AIPERF, BARE, PRODUCT, RELEASE, Launch, prepare
from benchmarks.peers import ROOT
from benchmarks.workload import CA_FILE, Workload

Result = TypeVar("Result")

PR_SET_CHILD_SUBREAPER = 36
TIME_LIMIT = 600  # seconds for one run


@dataclass
class Plan:
    # With no other tools, and smaller where the size is not the point.
    is_short: bool = False
    laps: int = 3


PLAN = Plan()


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Measurement:
    turns: int
    seconds: float
    cpu_seconds: float
    peak_mib: float
    error_p50_ms: float
    error_p99_ms: float
    server: dict[str, float]

    @property
    def cpu_ms_a_turn(self) -> float:
        return self.cpu_seconds * 1000 / self.turns


def prepare_machine() -> None:
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("The benchmarks need Linux and two cores.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As an installation does, so that no run is charged for it.
    compileall.compile_dir(ROOT / "simulator", quiet=1)
    # Processes that a client leaves behind then become our children, so their CPU is counted too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def measure(
    client: str, workload: Workload, prepare: Callable[[str, str, Workload, Path], Launch] = prepare
) -> Measurement:
    print(f"{client}: {workload.total_turns:,} turns, {workload.concurrency:,} at once", file=sys.stderr)
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, _start_server(workload, Path(folder), cores[0]) as server:
        assert server.stdout is not None
        try:
            launch = prepare(client, server.stdout.readline().strip(), workload, Path(folder))
            started = time.perf_counter()
            usages = run_to_the_end(client, launch, cores[-1], Path(folder) / "output.log")
            seconds = time.perf_counter() - started
            served, ttft = json.loads(server.communicate()[0]), launch.read_ttft()
        finally:
            server.kill()
    if not served["turns"] == ttft["n"] == workload.total_turns:
        raise RunFailed(
            f"{client} timed {ttft['n']} turns and the server served {served['turns']}, "
            f"not {workload.total_turns}"
        )
    if workload.played and served["model_calls"] != workload.total_turns:
        raise RunFailed(f"{client} made {served['model_calls']} model calls for {workload.total_turns} turns")
    return Measurement(
        turns=workload.total_turns,
        seconds=seconds,
        cpu_seconds=sum(usage.ru_utime + usage.ru_stime for usage in usages),
        peak_mib=max(usage.ru_maxrss for usage in usages) / 1024,
        error_p50_ms=ttft["p50"] - workload.first_token * 1000,
        error_p99_ms=ttft["p99"] - workload.first_token * 1000,
        server=served,
    )


def in_turn(clients: list[str], laps: int, take: Callable[[str], Result]) -> dict[str, list[Result]]:
    """Clients take turns, so that a busy spell of the host falls on all. AIPerf is slow, and runs once."""
    if PLAN.is_short:
        clients = [one for one in clients if one in (BARE, PRODUCT, RELEASE)] or clients
    taken: dict[str, list[Result]] = {client: [] for client in clients}
    for lap in range(laps):
        for client in clients:
            if lap == 0 or client != AIPERF:
                taken[client].append(take(client))
    return taken


def _start_server(workload: Workload, folder: Path, core: int) -> "subprocess.Popen[str]":
    certificate = folder / "server.pem"
    if workload.tls:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / CA_FILE)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.server", workload.to_json(), certificate],
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    )


def run_to_the_end(client: str, launch: Launch, core: int, log: Path) -> list[resource.struct_rusage]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            launch.command,
            cwd=ROOT,
            env={**os.environ, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **launch.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
    exit_notice = os.pidfd_open(process.pid)
    try:
        # A blocking wait: polling would take time from the server's core or the client's.
        in_time = select.select([exit_notice], [], [], TIME_LIMIT)[0]
    finally:
        os.close(exit_notice)
        os.killpg(process.pid, signal.SIGKILL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    usages = [usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-process.pid, 0)[2])
    if process.returncode:
        outcome = f"exited with {process.returncode}" if in_time else f"took over {TIME_LIMIT} s"
        raise RunFailed(f"{client} {outcome}:\n{log.read_text(errors='replace')[-3000:]}")
    return usages
