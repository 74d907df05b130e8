"""Opens the folder's runs without changing them, and keeps the last few in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

import polars as pl
from aiohttp import web

from simulator.analysis.model import Summary
from simulator.analysis.summary import summarise
from simulator.core.language import current_language, english, remember
from simulator.core.language.stored import Packed, encode_apart, unpacked
from simulator.core.timing.eventloop import in_thread
from simulator.errors import DoppelsimError, FolderInUse, InputError, bad_input
from simulator.jobs.snapshot import Snapshot
from simulator.store.folder import TABLES, Manifest, RunFolder
from simulator.store.run import Run
from simulator.store.sentences import read_sentences
from simulator.views.html.served import ServedTranscripts
from simulator.web.workspace import Workspace, workspace_of

Result = TypeVar("Result")
Stamp = tuple[tuple[str, int, int], ...]
State = Literal["running", "killed", "finished", "interrupted", "aborted", "budget", "failed"]
# A run of 100,000 conversations holds about 200 MB once it has been searched.
_KEPT_RUNS = 3
UNREADABLE = (DoppelsimError, OSError, pl.exceptions.PolarsError)
_trying_a_lock = threading.Lock()


class OpenedRun:
    """A run as it was when this was made."""

    def __init__(self, folder: RunFolder, stamp: Stamp) -> None:
        manifest = folder.read_manifest()
        self.stamp, self.state = stamp, state_of(folder, manifest)
        has_tables = all(folder.table_file(name).exists() for name in TABLES)
        is_in_journal = folder.journal.exists() and (manifest.status == "running" or not has_tables)
        self.run = Snapshot(folder) if is_in_journal else Run(folder, manifest)
        if self.state == "killed":
            self.run.manifest.status = "interrupted"
            self.run.manifest.detail = english("The run was killed, or its disk was full.")

    @cached_property
    def summary(self) -> Summary:
        stored = self.state not in ("running", "killed") and stored_summary(self.run)
        return stored or summarise(self.run)

    @cached_property
    def sentences(self) -> list[Packed]:
        """An earlier release kept none, so they are made again. Its summary itself stays as it is."""
        is_kept = read_sentences(self.run.folder) or self.state in ("running", "killed")
        return [] if is_kept else encode_apart(summarise(self.run))[1]

    @cached_property
    def transcripts(self) -> ServedTranscripts:
        return ServedTranscripts(self.run, self.summary)


class Library:
    def __init__(self) -> None:
        self._opened: OrderedDict[Path, OpenedRun] = OrderedDict()
        self._lock = threading.Lock()
        # What the list has worked out, by what it is and its run.
        self._facts: dict[tuple[str, Path], tuple[object, Any]] = {}

    def open(self, folder: RunFolder, *, latest: bool = False) -> OpenedRun:
        """Only with `latest` is a run in progress read again, so that a page and its list stay in step."""
        stamp, opened = stamp_of(folder), self._opened.get(folder.path)
        if not opened or opened.stamp != stamp or (latest and opened.state == "running"):
            opened = OpenedRun(folder, stamp)
        if current_language() != "en":
            remember(map(unpacked, opened.sentences))
        with self._lock:
            self._opened[folder.path] = opened
            self._opened.move_to_end(folder.path)
            while len(self._opened) > _KEPT_RUNS:
                self._opened.popitem(last=False)
        return opened

    def peek(self, folder: RunFolder) -> OpenedRun:
        """For the list, which must not push the runs that are being read out of memory."""
        stamp, opened = stamp_of(folder), self._opened.get(folder.path)
        return opened if opened and opened.stamp == stamp else OpenedRun(folder, stamp)

    def recall(self, kind: str, folder: RunFolder, version: object) -> Any:
        known, value = self._facts.get((kind, folder.path), (None, None))
        return value if known == version else None

    def remember(self, kind: str, folder: RunFolder, version: object, value: Result) -> Result:
        self._facts[kind, folder.path] = version, value
        return value


_libraries: WeakKeyDictionary[Workspace, Library] = WeakKeyDictionary()


def library_of(workspace: Workspace) -> Library:
    return _libraries.setdefault(workspace, Library())


def checked_folder(workspace: Workspace, name: str) -> RunFolder:
    """Raises InputError if it, or a link in it, leads out of the web app's folder."""
    folder = workspace.run_folder(name)
    for path in filter(Path.is_symlink, folder.path.iterdir()):
        workspace.path(str(path.relative_to(workspace.folder)))
    return folder


async def with_run(
    request: web.Request, work: Callable[[OpenedRun], Result], *, latest: bool = False
) -> Result:
    """Does the work in a thread, on the run that the address names."""
    workspace = workspace_of(request)
    folder, library = checked_folder(workspace, request.match_info["run"]), library_of(workspace)
    try:
        return await in_thread(lambda: work(library.open(folder, latest=latest)))
    except pl.exceptions.PolarsError as error:
        raise bad_input(
            "A table of this run cannot be read ({reason}).", reason=str(error).partition("\n")[0][:200]
        ) from None


def stored_summary(run: Run) -> Summary | None:
    """None if it is missing or damaged, or if the release that wrote it gave no verdict."""
    try:
        summary = Summary.of(run)
    except (OSError, InputError):
        return None
    return summary if summary.targets else None


def state_of(folder: RunFolder, manifest: Manifest) -> State:
    if manifest.status != "running":
        return manifest.status
    try:
        # Two threads that tried at once would take each other for the run.
        with _trying_a_lock, folder.locked():
            # It may have ended since the manifest was read.
            status = folder.read_manifest().status
            return "killed" if status == "running" else status
    except FolderInUse:
        return "running"


def stamp_of(folder: RunFolder) -> Stamp:
    """Changes whenever a job has written to the run. Labels are always read anew."""
    stamp = []
    for file in (folder.manifest_file, folder.summary_file, folder.table_file("judgments")):
        try:
            facts = file.stat()
        except FileNotFoundError:
            continue
        stamp.append((file.name, facts.st_mtime_ns, facts.st_size))
    return tuple(stamp)
