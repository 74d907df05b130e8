"""Sees a run through in the terminal: its progress, then its summary and exit code."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import typer

from simulator.budget import Budget
from simulator.errors import DoppelsimError, ExitCode
from simulator.host import run_to_end
from simulator.records import UNSETTLED_CAUSES, Progress
from simulator.report import open_run
from simulator.runner.sitting import NO_REPLY, JudgingFailed, Observer
from simulator.scenario.secrets import WITHHELD, endpoints_in
from simulator.store.folder import RunFolder
from simulator.store.run import Run
from simulator.views.capacity import print_capacity
from simulator.views.progress import ProgressView
from simulator.views.summary import print_summary, print_warnings
from simulator.views.text import console, safe


class TerminalObserver(Observer):
    def __init__(self, view: ProgressView) -> None:
        self.view = view
        self.folder: RunFolder | None = None
        self.cautious = True

    def caution(self, text: str) -> None:
        if self.cautious:
            self.view.say(f"Warning: {text}", "yellow")

    def started(self, folder: RunFolder) -> None:
        self.folder = folder

    def progress(self, progress: Progress) -> None:
        self.view.show(progress)


def attend(job: Callable[[TerminalObserver], Coroutine[Any, Any, Run]]) -> tuple[Run, ExitCode]:
    with ProgressView() as view:
        observer = TerminalObserver(view)
        try:
            run = run_to_end(job(observer))
        except KeyboardInterrupt:
            if observer.folder is None:
                raise
            return _interrupted(observer.folder, view), ExitCode.INTERRUPTED
        except JudgingFailed as error:
            view.say(f"Error: {error}", "bold red")
            return error.run, error.exit_code
    return run, run.exit_code


def conclude(run: Run, code: ExitCode, *, resumable: bool = True) -> NoReturn:
    print_run(run, resumable=resumable)
    raise typer.Exit(code)


def print_run(run: Run, *, resumable: bool = True) -> None:
    screen, summary = console(), run.summary
    if summary["capacity"]:
        print_capacity(summary["capacity"], screen)
        if summary["detail"]:
            screen.print(safe(summary["detail"], "bold red"), soft_wrap=True)
    else:
        print_summary(summary, screen)
        print_warnings(summary, console(stderr=True))
        if _phrase_never_came(run):
            hint = "The bot never said a stop phrase. See its last words with `doppelsim show`."
            console(stderr=True).print(hint, style="yellow")
    screen.print(safe(f"Report: {run.files.report_file}"), soft_wrap=True)
    if resumable and not summary["capacity"] and _can_go_on(run):
        screen.print(
            safe(f"To go on: {run.files.resume_command}{_resume_flags(run)}", "bold"), soft_wrap=True
        )


def _interrupted(folder: RunFolder, view: ProgressView) -> Run:
    with suppress(DoppelsimError):
        # Not so after a second Ctrl-C, which asked not to wait for the tables.
        if folder.read_manifest().status != "running":
            return open_run(folder.path)
    view.say(f"Interrupted. To go on: {folder.resume_command}")
    raise KeyboardInterrupt


def _phrase_never_came(run: Run) -> bool:
    counts = [target["termination_counts"] for target in run.summary["targets"].values()]
    ran_on = any(count["max_turns"] or count["loop"] for count in counts)
    return bool(run.scenario.stop.phrases) and ran_on and not any(count["stop_phrase"] for count in counts)


def _can_go_on(run: Run) -> bool:
    counts = [target["termination_counts"] for target in run.summary["targets"].values()]
    unsettled = any(count[cause] for count in counts for cause in UNSETTLED_CAUSES)
    return unsettled or (run.status != "finished" and run.manifest.detail != NO_REPLY)


def _resume_flags(run: Run) -> str:
    needed = []
    for section, endpoint in endpoints_in(run.manifest.scenario):
        values = endpoint | {f"headers.{name}": value for name, value in endpoint.get("headers", {}).items()}
        needed += [f"{section}.{key}=..." for key, value in values.items() if value == WITHHELD]
    if key := Budget(run.scenario.budget, run.manifest.spent).exhausted():
        needed.append(f"{key}=...")
    return "".join(f" --set {change}" for change in needed)
