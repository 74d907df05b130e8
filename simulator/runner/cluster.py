"""`--dask`: a task for each slice. Rows come back through a Dask queue; orders go out in a variable."""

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

from simulator import clock
from simulator.engine.floor import Halt, Pulse
from simulator.errors import InputError, RunError
from simulator.host import run_to_end
from simulator.network import certificates_in
from simulator.records import Meter
from simulator.runner.watch import Watch
from simulator.runner.worker import PULSE, Job, Order, work
from simulator.store.journal import JournalWriter
from simulator.version import __version__

try:
    import distributed
except ImportError:
    raise InputError(
        '--dask needs the extra `cluster`: in the checkout, run pip install ".[cluster]".'
    ) from None

_CONNECT_TIMEOUT = 10.0
_START_TIMEOUT = 60.0
# Either side gives the other up after this long without a word.
_SILENCE = 10.0


class _Parcel(msgspec.Struct):
    """From a worker; its first one says that it is ready."""

    worker: int
    lines: list[bytes] = []
    pulses: list[Pulse] = []
    last: bool = False


class _Orders(msgspec.Struct):
    beat: int
    begun: bool
    by_worker: list[Order]


class Cluster:
    def __init__(self, client: Any, addresses: list[str]) -> None:
        self._client, self.addresses = client, addresses

    async def run(self, jobs: Sequence[Job], journal: Path, watch: Watch) -> None:
        name = f"doppelsim-{jobs[0].user_prefix}-{jobs[0].part.segment}"
        with ExitStack() as stack:
            writers = [
                stack.enter_context(JournalWriter(journal, j.part.segment, j.part.worker)) for j in jobs
            ]
            try:
                async with asyncio.timeout(None) as silence:
                    await self._supervise(name, jobs, writers, watch, silence)
            except OSError:
                raise RunError(
                    "The Dask scheduler stopped answering. Finished conversations are kept."
                ) from None

    async def _supervise(
        self,
        name: str,
        jobs: Sequence[Job],
        writers: list[JournalWriter],
        watch: Watch,
        silence: asyncio.Timeout,
    ) -> None:
        client, loop = self._client, asyncio.get_running_loop()
        parcels = await distributed.Queue(name, client=client)
        orders = distributed.Variable(name, client=client)
        tasks = {
            number: client.submit(
                _work_once, _portable(job), name, __version__, key=f"{name}-{number}", workers=[address]
            )
            for number, (job, address) in enumerate(zip(jobs, self.addresses, strict=False))
        }
        waiting, beat = set(tasks), 0
        given_up_at = dict.fromkeys(tasks, clock.now() + _START_TIMEOUT)
        while tasks:
            silence.reschedule(loop.time() + _SILENCE)
            beat += 1
            by_worker = [watch.order_for(number) for number in range(len(jobs))]
            await orders.set(msgspec.msgpack.encode(_Orders(beat, not waiting, by_worker)))
            await asyncio.sleep(PULSE)
            # Asked before the queue is read, so that a slice's last rows are in before it is called lost.
            present = await client.nthreads()
            failed = {number for number, task in tasks.items() if task.status == "error"}
            for packed in await parcels.get(batch=True):
                parcel = msgspec.msgpack.decode(packed, type=_Parcel)
                waiting.discard(parcel.worker)
                given_up_at[parcel.worker] = clock.now() + _SILENCE
                _store(parcel, writers[parcel.worker], watch)
                if parcel.last:
                    tasks.pop(parcel.worker, None)
            for number, task in list(tasks.items()):
                if (
                    number in failed
                    or self.addresses[number] not in present
                    or clock.now() > given_up_at[number]
                ):
                    why = f"failed ({await task.exception()!r})" if number in failed else "was lost"
                    detail = f"The slice on Dask worker {self.addresses[number]} {why}."
                    watch.halt("failed", jobs[0].setup.redactor.detail(detail))
                    waiting.discard(number)
                    await tasks.pop(number).cancel()
        orders.delete()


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


def _store(parcel: _Parcel, writer: JournalWriter, watch: Watch) -> None:
    try:
        writer.append(b"".join(parcel.lines))
        if parcel.pulses:
            writer.note(parcel.pulses[-1].meter)
    except RunError as error:
        watch.halt("failed", str(error))
    for pulse in parcel.pulses:
        watch.take(pulse)


def _portable(job: Job) -> Job:
    """Certificates travel as text, since workers share no disk with this machine."""

    def carried(endpoint: Any) -> Any:
        has_file = endpoint and endpoint.ca_file
        return (
            endpoint.model_copy(update={"ca_file": certificates_in(endpoint.ca_file)})
            if has_file
            else endpoint
        )

    targets = {name: carried(target) for name, target in job.setup.targets.items()}
    return replace(job, setup=replace(job.setup, targets=targets, llm=carried(job.setup.llm)))


def _work_once(job: Job, name: str, version: str) -> None:
    """Runs on a Dask worker."""
    if version != __version__:
        raise RunError(f"it has doppelsim {__version__}, not {version}")
    # Dask reruns a task whose worker was lost, which would repeat its conversations.
    claim = distributed.Event(f"{name}-{job.part.worker}", client=distributed.get_client())
    if claim.is_set():
        raise RunError("it was lost once, and is not run again")
    claim.set()
    courier = _Courier(name, job.part.worker)
    carrying = threading.Thread(target=courier.carry, daemon=True)

    async def ready() -> Order:
        carrying.start()
        courier.begun.wait()
        return courier.order

    try:
        run_to_end(work(job, courier, courier.exchange, ready))
    finally:
        courier.outbox.put(None)
    carrying.join()


class _Courier:
    """Does the talking to Dask in a thread, so that the engine's loop never waits for the network."""

    def __init__(self, name: str, worker: int) -> None:
        client = distributed.get_client()
        self._parcels, self._orders = distributed.Queue(name, client), distributed.Variable(name, client)
        self._worker = worker
        self._beat, self._heard_at = 0, clock.now()
        self.outbox: queue.SimpleQueue[bytes | Pulse | None] = queue.SimpleQueue()
        self.order, self.begun = Order(), threading.Event()

    def append(self, lines: bytes) -> None:
        self.outbox.put(lines)

    def note(self, meter: Meter) -> None:
        """Nothing to do: each pulse carries the meter."""

    def exchange(self, pulse: Pulse) -> Order:
        self.outbox.put(pulse)
        return self.order if clock.now() - self._heard_at < _SILENCE else Order(Halt("interrupted"))

    def carry(self) -> None:
        try:
            while clock.now() - self._heard_at < _SILENCE and not self._send():
                orders = msgspec.msgpack.decode(self._orders.get(timeout=_SILENCE), type=_Orders)
                if orders.beat != self._beat:
                    self._beat, self._heard_at = orders.beat, clock.now()
                self.order = orders.by_worker[self._worker]
                if orders.begun:
                    self.begun.set()
        finally:
            # With no way left to report, the slice must not go on sending.
            self.order = Order(Halt("interrupted"))
            self.begun.set()

    def _send(self) -> bool:
        """Sends what has gathered, at most some twenty times a second. True once the slice has ended."""
        time.sleep(PULSE / 2)
        items = [self.outbox.get() for _ in range(self.outbox.qsize())]
        lines = [item for item in items if isinstance(item, bytes)]
        parcel = _Parcel(
            self._worker, lines, [item for item in items if isinstance(item, Pulse)], None in items
        )
        self._parcels.put(msgspec.msgpack.encode(parcel))
        return parcel.last
