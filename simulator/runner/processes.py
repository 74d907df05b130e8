"""`--workers`: a child process for each shard. Each writes its own journal file, and reports over a pipe."""

import asyncio
import gc
import multiprocessing
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from pickle import PicklingError

from simulator.core.language import english
from simulator.core.language.stored import decode_whole
from simulator.core.timing.eventloop import run_sync, signal_handler
from simulator.engine.state import Halt, WorkerUpdate
from simulator.errors import DoppelsimError, RunError
from simulator.runner.monitor import Monitor
from simulator.runner.worker import WorkerCommand, WorkerTask, run_worker
from simulator.store.journal import JournalWriter
from simulator.store.json_lines import encode_line

_POLL = 0.03
_READY, _DONE = "ready", "done"


@dataclass
class _Child:
    number: int
    process: BaseProcess
    pipe: Connection
    ready: bool = False
    ended: bool = False

    def send(self, message: object) -> None:
        # A dead child is noticed when its pipe is read.
        with suppress(OSError):
            self.pipe.send(message)


async def run_in_processes(tasks: Sequence[WorkerTask], journal: Path, monitor: Monitor) -> None:
    children: list[_Child] = []
    try:
        for task in tasks:
            children.append(_spawn(task.shard.worker, journal))
        for child, task in zip(children, tasks, strict=True):
            try:
                await asyncio.to_thread(child.send, task)
            except (PicklingError, TypeError, AttributeError) as error:
                raise RunError(
                    english("Workers need a target and persona that can be pickled: {error}", error=error)
                ) from None
        begun = False
        while not all(child.ended for child in children):
            await asyncio.sleep(_POLL)
            for child in children:
                _listen(child, monitor)
            if not begun and all(child.ready or child.ended for child in children):
                begun = True
                for child in children:
                    child.send(monitor.command_for(child.number))
    finally:
        for child in children:
            child.pipe.close()
        for child in children:
            await asyncio.to_thread(child.process.join)


def _spawn(number: int, journal: Path) -> _Child:
    # Forking a process that has threads and an event loop is unsafe, and Windows cannot.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child_main, args=(theirs, journal), daemon=True)
    # The child inherits this, so that Ctrl-C reaches it only as the parent's command.
    with signal_handler(signal.SIG_IGN, signal.SIGINT):
        process.start()
    theirs.close()
    return _Child(number, process, ours)


def _listen(child: _Child, monitor: Monitor) -> None:
    try:
        while not child.ended and child.pipe.poll():
            message = child.pipe.recv()
            if isinstance(message, bytes):
                child.send(monitor.receive(decode_whole(message, WorkerUpdate)))
            elif isinstance(message, Halt):
                monitor.halt(*message)
            child.ready |= message == _READY
            child.ended = message == _DONE
    except (EOFError, OSError):
        child.ended = True
        monitor.lose_worker(
            english("Worker {number} died. Its finished conversations are kept.", number=child.number)
        )


def _child_main(pipe: Connection, journal: Path) -> None:
    with suppress(EOFError, OSError):
        task: WorkerTask = pipe.recv()
        try:
            run_sync(_run_in_child(pipe, task, journal))
        except KeyboardInterrupt:
            pipe.send(Halt("failed", english("Worker {worker} was told to stop.", worker=task.shard.worker)))
        except DoppelsimError as error:
            pipe.send(Halt("failed", str(error)))
        pipe.send(_DONE)
    # The parent waits for this process, whose last collections would find nothing that matters.
    gc.freeze()


async def _run_in_child(pipe: Connection, task: WorkerTask, journal: Path) -> None:
    command = WorkerCommand()
    # A large update fills the pipe, and the event loop must not wait for the parent to read it.
    sender = ThreadPoolExecutor(1)

    def send_update(update: WorkerUpdate) -> WorkerCommand:
        nonlocal command
        sender.submit(pipe.send, encode_line(update))
        try:
            while pipe.poll():
                command = pipe.recv()
        except (EOFError, OSError):
            # The parent is gone, so this worker has to stop itself.
            command = WorkerCommand(Halt("interrupted"))
        return command

    async def ready() -> WorkerCommand:
        pipe.send(_READY)
        first: WorkerCommand = pipe.recv()
        return first

    with sender, JournalWriter(journal, task.shard.segment, task.shard.worker) as writer:
        await run_worker(task, writer, send_update, ready)
