"""A shard's side of `--dask`: it runs on a Dask worker, and talks to the client through the scheduler."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import distributed
import msgspec

from simulator.core.language import english
from simulator.core.records import Checkpoint
from simulator.core.timing import clock
from simulator.core.timing.eventloop import run_sync
from simulator.engine.state import Halt, WorkerUpdate
from simulator.errors import RunError
from simulator.runner.cluster_keys import resolved_here
from simulator.runner.worker import UPDATE_INTERVAL, WorkerCommand, WorkerTask, run_worker
from simulator.store.json_lines import encode_line
from simulator.version import __version__

# Either side takes the other for lost after this long without a message.
HEARTBEAT_TIMEOUT = 10.0
_STOP = WorkerCommand(Halt("interrupted"))


class Batch(msgspec.Struct):
    """From a worker; its first one says that it is ready."""

    worker: int
    lines: list[bytes] = []
    updates: list[bytes] = []  # as JSON, which can carry any text that a bot sent
    last: bool = False


class Commands(msgspec.Struct):
    heartbeat: int
    begun: bool
    by_worker: list[WorkerCommand]


class Names(NamedTuple):
    """What one segment keeps on the scheduler."""

    shared: str  # the queue of batches, and the variable of commands
    workers: int

    def of_shard(self, worker: int) -> str:
        """The key of its task, and the event that says that it has started."""
        return f"{self.shared}-{worker}"


def remove_from_scheduler(names: Names, by_client: bool, dask_scheduler: Any) -> None:
    """Runs on the scheduler. For a worker, it does nothing while the client still waits for a shard.

    `Queue.close` is not enough: Dask counts a queue's users, and one that was killed never closes it.
    """
    for worker in range(0 if by_client else names.workers):
        if (task := dask_scheduler.tasks.get(names.of_shard(worker))) and task.who_wants:
            return
    queues, events = dask_scheduler.extensions["queues"], dask_scheduler.extensions["events"]
    while names.shared in queues.queues:
        queues.release(name=names.shared)
    dask_scheduler.extensions["variables"].variables.pop(names.shared, None)
    for worker in range(names.workers):
        events.event_clear(name=names.of_shard(worker))


def work_once(task: WorkerTask, names: Names, version: str, reads_keys: bool) -> None:
    if version != __version__:
        raise RunError(english("it has doppelsim {version}, not {ours}", version=__version__, ours=version))
    if reads_keys:
        task = replace(task, setup=resolved_here(task.setup))
    client = distributed.get_client()
    # Dask reruns a task whose worker was lost, which would repeat its conversations.
    claim = distributed.Event(names.of_shard(task.shard.worker), client=client)
    if claim.is_set():
        raise RunError(english("it was lost once, and is not run again"))
    claim.set()
    channel = _Channel(client, names, task.shard.worker)
    communicating = threading.Thread(target=channel.communicate, daemon=True)

    async def ready() -> WorkerCommand:
        communicating.start()
        channel.begun.wait()
        return channel.command

    try:
        run_sync(run_worker(task, channel, channel.send_update, ready))
    finally:
        channel.outbox.put(None)
        if communicating.ident:
            communicating.join()
        # A client that is gone cannot clean up.
        with suppress(Exception):
            if channel.abandoned():
                client.run_on_scheduler(remove_from_scheduler, names, False)


class _Channel:
    """Talks to Dask in a thread, so that the engine's loop never waits for the network."""

    def __init__(self, client: Any, names: Names, worker: int) -> None:
        self._batches = distributed.Queue(names.shared, client)
        self._commands = distributed.Variable(names.shared, client)
        self._worker = worker
        self._dask_task = distributed.get_worker().state.tasks[names.of_shard(worker)]
        self._heartbeat, self._heard_at = 0, clock.now()
        self.outbox: queue.SimpleQueue[bytes | WorkerUpdate | None] = queue.SimpleQueue()
        self.command, self.begun = WorkerCommand(), threading.Event()

    def append(self, lines: bytes) -> None:
        self.outbox.put(lines)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Nothing to do: each update carries the checkpoint."""

    def send_update(self, update: WorkerUpdate) -> WorkerCommand:
        self.outbox.put(update)
        return _STOP if self.abandoned() else self.command

    def abandoned(self) -> bool:
        """The scheduler cancels a client's tasks as soon as that client's connection closes."""
        return self._dask_task.state == "cancelled" or clock.now() - self._heard_at > HEARTBEAT_TIMEOUT

    def communicate(self) -> None:
        try:
            # Whatever Dask raises, the client sees this shard as lost.
            with suppress(Exception):
                while not self.abandoned() and not self._send():
                    self._receive()
        finally:
            # With no way left to report, the shard must not go on sending.
            self.command = _STOP
            self.begun.set()

    def _receive(self) -> None:
        commands = msgspec.msgpack.decode(self._commands.get(timeout=HEARTBEAT_TIMEOUT), type=Commands)
        if commands.heartbeat != self._heartbeat:
            self._heartbeat, self._heard_at = commands.heartbeat, clock.now()
        self.command = commands.by_worker[self._worker]
        if commands.begun:
            self.begun.set()

    def _send(self) -> bool:
        """Sends what has gathered, at most some twenty times a second. True once the shard has ended."""
        time.sleep(UPDATE_INTERVAL / 2)
        items = [self.outbox.get() for _ in range(self.outbox.qsize())]
        lines = [item for item in items if isinstance(item, bytes)]
        updates = [encode_line(item) for item in items if isinstance(item, WorkerUpdate)]
        batch = Batch(self._worker, lines, updates, None in items)
        self._batches.put(msgspec.msgpack.encode(batch))
        return batch.last
