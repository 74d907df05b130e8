"""A run folder and its manifest, run.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from filelock import FileLock, Timeout

from simulator.core.language import about, english
from simulator.core.language.stored import encode_apart
from simulator.core.records import Spend
from simulator.core.shell import command_line
from simulator.errors import FolderInUse, InputError, bad_input
from simulator.store.files import cannot_write, patiently, write_atomically
from simulator.store.sentences import keep_sentences, read_sentences

Shape = TypeVar("Shape")
FORMAT_VERSION = 1
# Every run has these. It may lack the other tables.
TABLES = ("conversations", "turns", "nodes")

# "running" is also what a killed run is left with.
Status = Literal["running", "finished", "interrupted", "aborted", "budget", "failed"]


class Segment(msgspec.Struct):
    """One continuous part of a run: the first start, a resume, or a step of `capacity`."""

    started_at: datetime
    workers: int = 1
    position: float = 0.0
    model: Spend = Spend()
    bot: Spend = Spend()
    cut_off: int = 0  # requests that ended before the bot said what they used
    held_seconds: float = 0.0  # for how long the budget made conversations wait
    # By target and cause: earlier endings that this segment's conversations replaced.
    retried: dict[str, dict[str, int]] = {}
    # By target: its stalled requests that were cancelled. A resume notes them, since it replaces their rows.
    stalled: dict[str, int] = {}
    # By target: the proxy that the preflight found in the path.
    proxies: dict[str, str] = {}
    # The targets for which `connections: auto` meant `per_request`.
    per_request: list[str] = []


class Retry(msgspec.Struct):
    """A `resume --retry` that has not finished."""

    # By cause: rows from before this segment are held again.
    before_segment: dict[str, int]
    after_finish: bool = False
    # Single rows that are held again: each one's conversation, target and segment.
    rows: list[tuple[int, str, int]] = []


class Manifest(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    tool_version: str
    run: str
    status: Status = "running"
    detail: str | None = None  # why the run stopped early
    short_of: str | None = None  # the key of the budget to raise before it can go on
    targets: list[str]
    planned: int | None  # conversations for each target; None where the duration decides
    plan_id: str  # equal for two runs whose conversation n is the same person
    scenario: dict[str, Any]  # without secrets
    source: str | None = None  # the scenario file
    shared_host: bool = False  # two targets are on one host
    segments: list[Segment] = []
    rewording_spent: Spend = Spend()
    judge_spent: Spend = Spend()
    # Of the last `judge`: its `llm`, where that is not the scenario's, and its --scenario file.
    judge_llm: dict[str, Any] | None = None
    judge_source: str | None = None
    # Of a retest: the real logs that its messages come from.
    real_logs: str | None = None
    # The model servers to which the user has allowed real users' messages to go.
    logs_allowed_for: list[str] = []
    # A process was killed or lost, so its last calls were not counted.
    spending_lost: bool = False
    retry: Retry | None = None
    capacity: dict[str, Any] | None = None

    @property
    def spent(self) -> Spend:
        outside = self.rewording_spent + self.judge_spent
        return sum((segment.model + segment.bot for segment in self.segments), outside)


class _Version(msgspec.Struct):
    format_version: int


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "run.json"
        self.summary_file = path / "summary.json"
        self.report_file = path / "report.html"
        # The personas of a persona file or a replay, as the run read them.
        self.persona_file = path / "personas.json"
        self.ledger_file = path / "judgments.ledger"
        self.retest_file = path / "retest.json"
        self.journal = path / "journal"

    @property
    def resume_command(self) -> str:
        return command_line("resume", self.path)

    def table_file(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    def read_manifest(self) -> Manifest:
        read_sentences(self.path)
        try:
            data = patiently(self.manifest_file.read_bytes)
            version = msgspec.json.decode(data, type=_Version).format_version
            if version > FORMAT_VERSION:
                raise bad_input(
                    "{path} has format version {version}, which is newer than this doppelsim "
                    "reads ({format_version}). Upgrade doppelsim.",
                    path=self.path,
                    version=version,
                    format_version=FORMAT_VERSION,
                )
            return msgspec.json.decode(data, type=Manifest)
        except PermissionError:
            problem = english("cannot be read. Close the program that has it open, or check its permissions.")
            raise InputError(about(self.manifest_file, problem)) from None
        except OSError:
            raise bad_input(
                "{path} is not a run folder: it has no run.json. Check the path.", path=self.path
            ) from None
        except msgspec.DecodeError as error:
            raise bad_input(
                "{manifest_file} is damaged ({error}). Restore it from a copy.",
                manifest_file=self.manifest_file,
                error=error,
            ) from None

    def create(self, manifest: Manifest) -> None:
        self.refuse_if_used()
        try:
            self.journal.mkdir(exist_ok=True)
        except OSError as error:
            raise cannot_write(self.journal, error) from None
        self.write_manifest(manifest)

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self.manifest_file, manifest)

    def refuse_if_used(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise bad_input("--out {path} is a file. Name a folder.", path=self.path)
        ours = (self.manifest_file, self.summary_file, self.report_file, self.persona_file)
        for file in (*ours, *map(self.table_file, TABLES), *self.journal.glob("*")):
            if file.exists():
                raise bad_input(
                    "{path} already holds a run's {name}, which is never overwritten. Choose "
                    "another --out, or finish that run with: {resume_command}",
                    path=self.path,
                    name=file.name,
                    resume_command=self.resume_command,
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, so a killed run leaves none behind."""
        lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise FolderInUse(
                english("{path} is in use by another doppelsim process. Let that end first.", path=self.path)
            ) from None
        except OSError as error:
            raise cannot_write(self.path, error) from None
        try:
            yield
        finally:
            lock.release()


def read_json(path: Path, shape: type[Shape], if_damaged: str) -> Shape | None:
    """None for a file that this run does not have."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise InputError(if_damaged) from None


def write_json(path: Path, value: object) -> None:
    data, sentences = encode_apart(value)
    keep_sentences(path.parent, sentences)
    write_atomically(path, msgspec.json.format(data, indent=2) + b"\n")
