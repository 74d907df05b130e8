"""Shows a run in the terminal: its progress, then its summary and exit code."""

import os
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import typer

from simulator.analysis.model import Summary
from simulator.cli import exit_at_once
from simulator.cli.printing import say
from simulator.core.endings import RESUMED_CAUSES
from simulator.core.events import Event, SegmentStarted, Subscription
from simulator.core.language import tr, translate
from simulator.core.money.budget import Budget
from simulator.core.timing.eventloop import run_sync
from simulator.errors import DoppelsimError, ExitCode
from simulator.jobs.judging import JudgingFailed, checks_due
from simulator.jobs.report import open_run
from simulator.jobs.retry import LOST, UNUSABLE, offers
from simulator.jobs.run import NO_REPLY
from simulator.outputs.progress import ProgressOutput
from simulator.outputs.stream import Output
from simulator.runner.executor import RunOptions
from simulator.scenario.secrets import withheld_keys
from simulator.store.folder import RunFolder
from simulator.store.run import Run
from simulator.views.capacity import print_capacity
from simulator.views.names import sentences
from simulator.views.progress import ProgressView
from simulator.views.summary import print_summary, print_warnings
from simulator.views.text import console
from simulator.views.verdict import parts_table


class _FolderOutput(Output):
    """Learns the run's folder, which an interrupted job cannot return."""

    subscription = Subscription.to(SegmentStarted)
    folder: RunFolder | None = None

    def write(self, events: Sequence[Event]) -> None:
        self.folder = next(RunFolder(event.folder) for event in events if isinstance(event, SegmentStarted))


def run_in_terminal(
    job: Callable[[RunOptions, ProgressView], Coroutine[Any, Any, Run]],
    options: RunOptions,
    *,
    notices: bool = True,
) -> tuple[Run, ExitCode]:
    """`job` gets the options with our outputs, and the view, to print between lines of progress."""
    with ProgressView() as view:

        def warn(text: str) -> None:
            if notices:
                view.say(tr("Warning: {message}", message=translate(text)), "yellow")

        started = _FolderOutput()
        options = replace(options, outputs=[ProgressOutput(view.show, warn, view.show_scoring), started])
        try:
            run = run_sync(job(options, view), lambda: _give_up(started.folder))
        except KeyboardInterrupt:
            if started.folder is None:
                raise
            return _interrupted(started.folder, view), ExitCode.INTERRUPTED
        except JudgingFailed as error:
            view.say(tr("Error") + f": {translate(str(error))}", "bold red")
            return error.run, error.exit_code
    return run, run.exit_code


def print_and_exit(run: Run, code: ExitCode) -> NoReturn:
    print_run(run)
    raise typer.Exit(code)


def print_run(run: Run) -> None:
    screen, summary = console(), Summary.of(run)
    if summary.capacity:
        print_capacity(summary.capacity, screen)
        screen.print(*map(parts_table, summary.verdict.targets.values()))
        if summary.detail:
            say(translate(summary.detail), "bold red")
    else:
        print_summary(summary, screen)
    print_warnings(summary, console(stderr=True))
    if not summary.capacity and _phrase_never_came(run, summary):
        hint = tr("The bot never said a stop phrase. See its last words with `doppelsim show`.")
        console(stderr=True).print(hint, style="yellow")
    say(tr("Report: {file}", file=run.paths.report_file))
    if not summary.capacity and _can_go_on(run, summary):
        say(_to_go_on(run.paths.resume_command + _resume_flags(run)), "bold")
    else:
        print_offers(run, summary)


def print_offers(run: Run, summary: Summary) -> None:
    counts, command = offers(run, summary), f"{run.paths.resume_command}{_resume_flags(run)} --retry"
    if lost := counts.get(LOST, 0):
        again = f"{command} {LOST}"
        say(tr("To hold again the {n:,} that the outage ended: {command}", n=lost, command=again), "bold")
    if (n := counts.get(UNUSABLE, 0)) > lost:
        again = f"{command} {UNUSABLE}"
        say(tr("To hold again the {n:,} that `export` leaves out: {command}", n=n, command=again), "bold")


def _to_go_on(command: str) -> str:
    return tr("To go on: {command}", command=command)


def _give_up(folder: RunFolder | None) -> NoReturn:
    """For a second Ctrl-C. The journal is safe on disk, and any clean-up could hang or print tracebacks."""
    # Not through the console, which this signal may have interrupted.
    show_cursor = "\x1b[?25h\n" if os.isatty(2) else ""
    said = sentences(tr("Interrupted."), _to_go_on(folder.resume_command) if folder else None)
    with suppress(OSError):
        os.write(2, os.fsencode(f"{show_cursor}{said}\n"))
    exit_at_once()


def _interrupted(folder: RunFolder, view: ProgressView) -> Run:
    with suppress(DoppelsimError):
        # The status is still "running" if the tables could not be written.
        if folder.read_manifest().status != "running":
            return open_run(folder.path)
    view.say(sentences(tr("Interrupted."), _to_go_on(folder.resume_command)))
    raise KeyboardInterrupt


def _phrase_never_came(run: Run, summary: Summary) -> bool:
    counts = [target.termination_counts for target in summary.targets.values()]
    ran_on = any(count["max_turns"] or count["loop"] for count in counts)
    return bool(run.scenario.stop.phrases) and ran_on and not any(count["stop_phrase"] for count in counts)


def _can_go_on(run: Run, summary: Summary) -> bool:
    counts = [target.termination_counts for target in summary.targets.values()]
    unfinished = any(count[cause] for count in counts for cause in RESUMED_CAUSES)
    return (
        unfinished or bool(checks_due(run)) or (run.status != "finished" and run.manifest.detail != NO_REPLY)
    )


def _resume_flags(run: Run) -> str:
    needed = [f"{key}=..." for key in withheld_keys(run.manifest.scenario)]
    if key := Budget(run.scenario.budget, run.manifest.spent).exhausted() or run.manifest.short_of:
        needed.append(f"{key}=...")
    return "".join(f" --set {change}" for change in needed)
