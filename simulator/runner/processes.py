"""`--workers`: a child process for each slice. Each writes its own journal file, and reports over a pipe."""

import asyncio
import multiprocessing
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from pickle import PicklingError

from simulator.engine.floor import Halt, Pulse
from simulator.errors import DoppelsimError, RunError
from simulator.host import handling, run_to_end
from simulator.runner.watch import Watch
from simulator.runner.worker import Job, Order, work
from simulator.store.journal import JournalWriter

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


async def run_in_processes(jobs: Sequence[Job], journal: Path, watch: Watch) -> None:
    children: list[_Child] = []
    try:
        for job in jobs:
            children.append(_spawn(job.part.worker, journal))
        for child, job in zip(children, jobs, strict=True):
            try:
                await asyncio.to_thread(child.send, job)
            except (PicklingError, TypeError, AttributeError) as error:
                raise RunError(f"Workers need a target and persona that can be pickled: {error}") from None
        begun = False
        while not all(child.ended for child in children):
            await asyncio.sleep(_POLL)
            for child in children:
                _listen(child, watch)
            if not begun and all(child.ready or child.ended for child in children):
                begun = True
                for child in children:
                    child.send(watch.order_for(child.number))
    finally:
        for child in children:
            child.pipe.close()
        for child in children:
            await asyncio.to_thread(child.process.join)


def _spawn(number: int, journal: Path) -> _Child:
    # Forking a process that has threads and an event loop is unsafe, and Windows cannot.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, journal), daemon=True)
    # The child inherits this, so that Ctrl-C reaches it only as the parent's order.
    with handling(signal.SIG_IGN, signal.SIGINT):
        process.start()
    theirs.close()
    return _Child(number, process, ours)


def _listen(child: _Child, watch: Watch) -> None:
    try:
        while not child.ended and child.pipe.poll():
            message = child.pipe.recv()
            if isinstance(message, Pulse):
                child.send(watch.take(message))
            elif isinstance(message, Halt):
                watch.halt(*message)
            child.ready |= message == _READY
            child.ended = message == _DONE
    except (EOFError, OSError):
        child.ended = True
        watch.halt("failed", f"Worker {child.number} died. Its finished conversations are kept.")


def _serve(pipe: Connection, journal: Path) -> None:
    with suppress(EOFError, OSError):
        job: Job = pipe.recv()
        try:
            run_to_end(_work_for(pipe, job, journal))
        except KeyboardInterrupt:
            pipe.send(Halt("failed", f"Worker {job.part.worker} was told to stop."))
        except DoppelsimError as error:
            pipe.send(Halt("failed", str(error)))
        pipe.send(_DONE)


async def _work_for(pipe: Connection, job: Job, journal: Path) -> None:
    order = Order()

    def exchange(pulse: Pulse) -> Order:
        nonlocal order
        try:
            pipe.send(pulse)
            while pipe.poll():
                order = pipe.recv()
        except (EOFError, OSError):
            # The parent is gone, and nobody is left to stop this worker but itself.
            order = Order(Halt("interrupted"))
        return order

    async def ready() -> Order:
        pipe.send(_READY)
        first: Order = pipe.recv()
        return first

    with JournalWriter(journal, job.part.segment, job.part.worker) as writer:
        await work(job, writer, exchange, ready)
