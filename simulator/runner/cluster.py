"""`--dask`: a task for each shard. Rows come back through a Dask queue; commands go out in a variable."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simulator.core import clock
from simulator.core.eventloop import run_sync
from simulator.core.network import certificates_in
from simulator.core.records import Checkpoint
from simulator.engine.state import Halt, WorkerUpdate
from simulator.errors import InputError, RunError
from simulator.runner.monitor import Monitor
from simulator.runner.worker import UPDATE_INTERVAL, WorkerCommand, WorkerTask, run_worker
from simulator.store.journal import JournalWriter
from simulator.store.log import encode_line
from simulator.version import __version__

try:
    import distributed
except ImportError:
    raise InputError(
        '--dask needs the extra `cluster`: in the checkout, run pip install ".[cluster]".'
    ) from None

_CONNECT_TIMEOUT = 10.0
_START_TIMEOUT = 60.0
# Either side takes the other for lost after this long without a message.
_HEARTBEAT_TIMEOUT = 10.0


class _Batch(msgspec.Struct):
    """From a worker; its first one says that it is ready."""

    worker: int
    lines: list[bytes] = []
    updates: list[bytes] = []  # as JSON, which can carry any text that a bot sent
    last: bool = False


class _Commands(msgspec.Struct):
    heartbeat: int
    begun: bool
    by_worker: list[WorkerCommand]


class Cluster:
    def __init__(self, client: Any, addresses: list[str]) -> None:
        self._client, self.addresses = client, addresses

    async def run(self, tasks: Sequence[WorkerTask], journal: Path, monitor: Monitor) -> None:
        name = f"doppelsim-{tasks[0].user_prefix}-{tasks[0].shard.segment}"
        with ExitStack() as stack:
            writers = [
                stack.enter_context(JournalWriter(journal, j.shard.segment, j.shard.worker)) for j in tasks
            ]
            try:
                async with asyncio.timeout(None) as silence:
                    await self._supervise(name, tasks, writers, monitor, silence)
            except OSError:
                raise RunError(
                    "The Dask scheduler stopped answering. Finished conversations are kept."
                ) from None

    async def _supervise(
        self,
        name: str,
        tasks: Sequence[WorkerTask],
        writers: list[JournalWriter],
        monitor: Monitor,
        silence: asyncio.Timeout,
    ) -> None:
        client, loop = self._client, asyncio.get_running_loop()
        batches = await distributed.Queue(name, client=client)
        commands = distributed.Variable(name, client=client)
        futures = {
            number: client.submit(
                _work_once, _portable(task), name, __version__, key=f"{name}-{number}", workers=[address]
            )
            for number, (task, address) in enumerate(zip(tasks, self.addresses, strict=False))
        }
        waiting, heartbeat = set(futures), 0
        given_up_at = dict.fromkeys(futures, clock.now() + _START_TIMEOUT)
        while futures:
            silence.reschedule(loop.time() + _HEARTBEAT_TIMEOUT)
            heartbeat += 1
            by_worker = [monitor.command_for(number) for number in range(len(tasks))]
            await commands.set(msgspec.msgpack.encode(_Commands(heartbeat, not waiting, by_worker)))
            await asyncio.sleep(UPDATE_INTERVAL)
            # Asked before the queue is read, so that a shard's last rows are in before it is called lost.
            present = await client.nthreads()
            failed = {number for number, future in futures.items() if future.status == "error"}
            for packed in await batches.get(batch=True):
                batch = msgspec.msgpack.decode(packed, type=_Batch)
                waiting.discard(batch.worker)
                given_up_at[batch.worker] = clock.now() + _HEARTBEAT_TIMEOUT
                _store(batch, writers[batch.worker], monitor)
                if batch.last:
                    futures.pop(batch.worker, None)
            for number, future in list(futures.items()):
                if (
                    number in failed
                    or self.addresses[number] not in present
                    or clock.now() > given_up_at[number]
                ):
                    why = f"failed ({await future.exception()!r})" if number in failed else "was lost"
                    detail = f"The shard on Dask worker {self.addresses[number]} {why}."
                    monitor.halt("failed", tasks[0].setup.redactor.detail(detail))
                    waiting.discard(number)
                    await futures.pop(number).cancel()
        commands.delete()


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Cluster]:
    try:
        client = await distributed.Client(
            address, asynchronous=True, timeout=_CONNECT_TIMEOUT, set_as_default=False
        )
    except (OSError, ValueError):
        raise RunError(
            f"--dask: no scheduler answers at {address}. Start one with `dask scheduler`."
        ) from None
    try:
        addresses = sorted(await client.nthreads())
        if not addresses:
            raise RunError(f"--dask: the cluster has no worker. Start one with `dask worker {address}`.")
        yield Cluster(client, addresses)
    finally:
        with suppress(OSError):
            await asyncio.wait_for(client.close(), _CONNECT_TIMEOUT)


def _store(batch: _Batch, writer: JournalWriter, monitor: Monitor) -> None:
    updates = [msgspec.json.decode(update, type=WorkerUpdate) for update in batch.updates]
    try:
        writer.append(b"".join(batch.lines))
        if updates:
            writer.save_checkpoint(updates[-1].checkpoint)
    except RunError as error:
        monitor.halt("failed", str(error))
    for update in updates:
        monitor.receive(update)


def _portable(task: WorkerTask) -> WorkerTask:
    """Certificates travel as text, since workers share no disk with this machine."""

    def with_pem_text(endpoint: Any) -> Any:
        has_file = endpoint and endpoint.ca_file
        return (
            endpoint.model_copy(update={"ca_file": certificates_in(endpoint.ca_file)})
            if has_file
            else endpoint
        )

    targets = {name: with_pem_text(target) for name, target in task.setup.targets.items()}
    return replace(task, setup=replace(task.setup, targets=targets, llm=with_pem_text(task.setup.llm)))


def _work_once(task: WorkerTask, name: str, version: str) -> None:
    """Runs on a Dask worker."""
    if version != __version__:
        raise RunError(f"it has doppelsim {__version__}, not {version}")
    # Dask reruns a task whose worker was lost, which would repeat its conversations.
    claim = distributed.Event(f"{name}-{task.shard.worker}", client=distributed.get_client())
    if claim.is_set():
        raise RunError("it was lost once, and is not run again")
    claim.set()
    channel = _DaskChannel(name, task.shard.worker)
    communicating = threading.Thread(target=channel.communicate, daemon=True)

    async def ready() -> WorkerCommand:
        communicating.start()
        channel.begun.wait()
        return channel.command

    try:
        run_sync(run_worker(task, channel, channel.send_update, ready))
    finally:
        channel.outbox.put(None)
    communicating.join()


class _DaskChannel:
    """Talks to Dask in a thread, so that the engine's loop never waits for the network."""

    def __init__(self, name: str, worker: int) -> None:
        client = distributed.get_client()
        self._batches, self._commands = distributed.Queue(name, client), distributed.Variable(name, client)
        self._worker = worker
        self._heartbeat, self._heard_at = 0, clock.now()
        self.outbox: queue.SimpleQueue[bytes | WorkerUpdate | None] = queue.SimpleQueue()
        self.command, self.begun = WorkerCommand(), threading.Event()

    def append(self, lines: bytes) -> None:
        self.outbox.put(lines)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Nothing to do: each update carries the checkpoint."""

    def send_update(self, update: WorkerUpdate) -> WorkerCommand:
        self.outbox.put(update)
        return (
            self.command
            if clock.now() - self._heard_at < _HEARTBEAT_TIMEOUT
            else WorkerCommand(Halt("interrupted"))
        )

    def communicate(self) -> None:
        try:
            while clock.now() - self._heard_at < _HEARTBEAT_TIMEOUT and not self._send():
                commands = msgspec.msgpack.decode(
                    self._commands.get(timeout=_HEARTBEAT_TIMEOUT), type=_Commands
                )
                if commands.heartbeat != self._heartbeat:
                    self._heartbeat, self._heard_at = commands.heartbeat, clock.now()
                self.command = commands.by_worker[self._worker]
                if commands.begun:
                    self.begun.set()
        finally:
            # With no way left to report, the shard must not go on sending.
            self.command = WorkerCommand(Halt("interrupted"))
            self.begun.set()

    def _send(self) -> bool:
        """Sends what has gathered, at most some twenty times a second. True once the shard has ended."""
        time.sleep(UPDATE_INTERVAL / 2)
        items = [self.outbox.get() for _ in range(self.outbox.qsize())]
        lines = [item for item in items if isinstance(item, bytes)]
        batch = _Batch(
            self._worker,
            lines,
            [encode_line(item) for item in items if isinstance(item, WorkerUpdate)],
            None in items,
        )
        self._batches.put(msgspec.msgpack.encode(batch))
        return batch.last
