"""Starts each job as a process of its own. The two sides share only files, so a job outlives the server."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock, Timeout

from simulator.core.language import current_language, english
from simulator.core.language.stored import decode_whole
from simulator.store.folder import write_json
from simulator.web.keys import JobKeys

# A process that a killed server started has this long to take its lock.
_START_SECONDS = 30.0
_KEPT_SECONDS = 7 * 24 * 3600
Status = Literal["running", "stopping", "done", "failed", "stopped", "lost"]


class Job(msgspec.Struct, kw_only=True):
    id: str
    function: str  # module:name
    arguments: dict[str, Any]
    title: str
    language: str
    started_at: float
    run: str | None = None  # the name of the run folder that it writes to
    then: str | None = None  # the page with its results, where that is not the run's
    practice: bool = False  # whether it uses the practice bot or the stand-in model
    confined: bool = True


class Outcome(msgspec.Struct):
    status: Status
    result: Any = None
    error: str | None = None  # `english` text


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job_file = path / "job.json"
        self.live_file = path / "live.json"
        self.outcome_file = path / "outcome.json"
        self.stop_file = path / "stop"
        self.started_file = path / "started"
        self.log_file = path / "errors.log"

    def read_job(self) -> Job:
        return msgspec.json.decode(self.job_file.read_bytes(), type=Job)

    def lock(self, timeout: float) -> FileLock:
        """The job holds it while it lives, and the system frees it however the job ends."""
        return FileLock(self.path / "lock", timeout=timeout)


class Jobs:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._root = workspace / ".jobs"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        for job in self.all():
            if time.time() - job.started_at > _KEPT_SECONDS and not self.is_active(job):
                shutil.rmtree(self.folder(job).path, ignore_errors=True)

    def start(
        self,
        function: Callable[..., Awaitable[object]],
        arguments: dict[str, Any],
        keys: JobKeys,
        *,
        title: str,
        **details: Any,
    ) -> Job:
        """Calls `function(context, **arguments)` in a new process. `details` are other fields of Job.

        The arguments are written to disk. The keys are not: they go through a pipe.
        """
        job = Job(
            id=secrets.token_hex(8),
            function=f"{function.__module__}:{function.__name__}",
            arguments=arguments,
            title=title,
            language=current_language(),
            started_at=time.time(),
            **details,
        )
        folder = self.folder(job)
        folder.path.mkdir(parents=True)
        write_json(folder.job_file, job)
        with folder.log_file.open("wb") as log:
            process = self.processes[job.id] = subprocess.Popen(
                [sys.executable, "-P", "-m", "simulator.web.child", str(folder.path)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._workspace,
                # With -P, this makes the child import what we import, whatever the folder holds.
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                # Keeps the terminal's Ctrl-C and its closing from the job, on POSIX and on Windows.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        threading.Thread(target=process.communicate, args=[msgspec.json.encode(keys)], daemon=True).start()
        return job

    def folder(self, job: Job) -> JobFolder:
        return JobFolder(self._root / job.id)

    def get(self, job_id: str) -> Job | None:
        if re.fullmatch("[0-9a-f]{16}", job_id):
            with suppress(OSError, ValueError):
                return JobFolder(self._root / job_id).read_job()
        return None

    def all(self) -> list[Job]:
        """The newest first."""
        jobs = filter(None, (self.get(path.name) for path in self._root.glob("*")))
        return sorted(jobs, key=lambda job: -job.started_at)

    def active(self) -> dict[str, Job]:
        """By the name of the run that each is writing to."""
        return {job.run: job for job in self.all() if job.run and self.is_active(job)}

    def is_active(self, job: Job) -> bool:
        return self.outcome(job).status in ("running", "stopping")

    def outcome(self, job: Job) -> Outcome:
        folder = self.folder(job)
        if not folder.outcome_file.exists() and self._is_alive(job):
            return Outcome("stopping" if folder.stop_file.exists() else "running")
        try:
            return decode_whole(folder.outcome_file.read_bytes(), Outcome)
        except (OSError, ValueError):
            return Outcome("lost", error=english("The process ended before its work was done."))

    def stop(self, job: Job) -> None:
        self.folder(job).stop_file.touch()

    def _is_alive(self, job: Job) -> bool:
        folder = self.folder(job)
        if process := self.processes.get(job.id):
            return process.returncode is None
        if not folder.started_file.exists():
            return time.time() - job.started_at < _START_SECONDS
        try:
            with folder.lock(0):
                return False
        except Timeout:
            return True
