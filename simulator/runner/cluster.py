"""`--dask`: a task for each shard. Rows come back through a Dask queue; commands go out in a variable."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.language import english, plain
from simulator.core.language.stored import decode_whole
from simulator.core.net.tls import certificates_in
from simulator.core.timing import clock
from simulator.engine.state import WorkerUpdate
from simulator.errors import RunError, bad_input
from simulator.runner.cluster_keys import (
    is_in_clear,
    masked_again,
    unset_among,
    variables_of,
    with_references,
)
from simulator.runner.monitor import Monitor
from simulator.runner.setup import Setup
from simulator.runner.worker import UPDATE_INTERVAL, WorkerTask
from simulator.store.journal import JournalWriter
from simulator.version import __version__

try:
    import distributed

    from simulator.runner.cluster_worker import (
        HEARTBEAT_TIMEOUT,
        Batch,
        Commands,
        Names,
        remove_from_scheduler,
        work_once,
    )
except ImportError:
    raise bad_input(
        '--dask needs the extra `cluster`: in the checkout, run pip install ".[cluster]".'
    ) from None

_CONNECT_TIMEOUT = 10.0
_START_TIMEOUT = 60.0
_CLOSE_TIMEOUT = 3.0


class Cluster:
    def __init__(self, client: Any, addresses: list[str]) -> None:
        self._client, self.addresses = client, addresses
        self._in_clear = is_in_clear([client.scheduler.address, *addresses])

    async def check_keys(self, setup: Setup) -> None:
        """Raises InputError if a worker would lack one."""
        if not (self._in_clear and (variables := variables_of(with_references(setup)))):
            return
        try:
            unset = await self._client.run(unset_among, variables, workers=self.addresses)
        except Exception as error:
            raise RunError(
                english(
                    "--dask: the workers did not answer ({error}). Check their doppelsim.", error=repr(error)
                )
            ) from None
        for address, names in unset.items():
            if names:
                raise bad_input(
                    "--dask: {names} is not set on the worker {address}. Keys do not cross the network "
                    "in clear, so set it in each worker's environment or .env, or use tls://.",
                    names=", ".join(names),
                    address=address,
                )

    async def run(self, tasks: Sequence[WorkerTask], journal: Path, monitor: Monitor) -> None:
        names = Names(f"doppelsim-{tasks[0].user_prefix}-{tasks[0].shard.segment}", len(tasks))
        with ExitStack() as stack:
            writers = [
                stack.enter_context(JournalWriter(journal, task.shard.segment, task.shard.worker))
                for task in tasks
            ]
            try:
                async with asyncio.timeout(HEARTBEAT_TIMEOUT) as silence:
                    await self._supervise(names, tasks, writers, monitor, silence)
            except (Exception, asyncio.CancelledError) as error:
                # Dask reports a lost scheduler in many ways, a CancelledError among them.
                lost = isinstance(error, OSError) or self._client.status != "running"
                if not lost or ((task := asyncio.current_task()) and task.cancelling()):
                    raise
                monitor.lose_worker(
                    english("The Dask scheduler stopped answering. Finished conversations are kept.")
                )
                return
        with suppress(Exception):
            async with asyncio.timeout(HEARTBEAT_TIMEOUT):
                await self._client.run_on_scheduler(remove_from_scheduler, names, True)

    async def _supervise(
        self,
        names: Names,
        tasks: Sequence[WorkerTask],
        writers: list[JournalWriter],
        monitor: Monitor,
        silence: asyncio.Timeout,
    ) -> None:
        client, loop = self._client, asyncio.get_running_loop()
        batches = await distributed.Queue(names.shared, client=client)
        commands = distributed.Variable(names.shared, client=client)
        futures = {
            number: client.submit(
                work_once,
                _portable(task, self._in_clear),
                names,
                __version__,
                self._in_clear,
                key=names.of_shard(number),
                workers=[address],
            )
            for number, (task, address) in enumerate(zip(tasks, self.addresses, strict=False))
        }
        # Kept to the end: a worker takes the release of its task to mean that this client is gone.
        held = list(futures.values())
        waiting, heartbeat = set(futures), 0
        given_up_at = dict.fromkeys(futures, clock.now() + _START_TIMEOUT)
        while futures:
            silence.reschedule(loop.time() + HEARTBEAT_TIMEOUT)
            heartbeat += 1
            by_worker = [monitor.command_for(number) for number in range(len(tasks))]
            await commands.set(
                msgspec.msgpack.encode(Commands(heartbeat, not waiting, by_worker), enc_hook=plain)
            )
            await asyncio.sleep(UPDATE_INTERVAL)
            # Asked before the queue is read, so that a shard's last rows are in before it is called lost.
            present = await client.nthreads()
            failed = {number for number, future in futures.items() if future.status == "error"}
            for packed in await batches.get(batch=True):
                batch = msgspec.msgpack.decode(packed, type=Batch)
                waiting.discard(batch.worker)
                given_up_at[batch.worker] = clock.now() + HEARTBEAT_TIMEOUT
                if self._in_clear:
                    for lines in (batch.lines, batch.updates):
                        lines[:] = (masked_again(line, tasks[0].setup.redactor) for line in lines)
                _store(batch, writers[batch.worker], monitor)
                if batch.last:
                    futures.pop(batch.worker, None)
            for number, future in list(futures.items()):
                if (
                    number in failed
                    or self.addresses[number] not in present
                    or clock.now() > given_up_at[number]
                ):
                    address = self.addresses[number]
                    detail = (
                        english(
                            "The shard on Dask worker {address} failed ({error}).",
                            address=address,
                            error=repr(await future.exception()),
                        )
                        if number in failed
                        else english("The shard on Dask worker {address} was lost.", address=address)
                    )
                    monitor.lose_worker(tasks[0].setup.redactor.detail(detail))
                    waiting.discard(number)
                    await futures.pop(number).cancel()
        await client.cancel(held)


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Cluster]:
    with _without_dask_logs():
        client = await _connect(address)
        try:
            try:
                addresses = sorted(await client.nthreads())
            except OSError:
                raise RunError(
                    english("--dask: the scheduler at {address} stopped answering.", address=address)
                ) from None
            if not addresses:
                raise RunError(
                    english(
                        "--dask: the cluster has no worker. Start one with `dask worker {address}`.",
                        address=address,
                    )
                )
            yield Cluster(client, addresses)
        finally:
            # A client whose scheduler is gone can fail in any way while it closes.
            with suppress(Exception):
                await asyncio.wait_for(client.close(), _CLOSE_TIMEOUT)


async def _connect(address: str) -> Any:
    if address.startswith(("tls://", "wss://")):
        _check_certificates(address)
    try:
        return await distributed.Client(
            address, asynchronous=True, timeout=_CONNECT_TIMEOUT, set_as_default=False
        )
    except (OSError, ValueError):
        raise RunError(
            english(
                "--dask: no scheduler answers at {address}. Start one with `dask scheduler`.", address=address
            )
        ) from None
    except Exception as error:
        raise RunError(
            english("--dask: cannot connect to {address}: {error}", address=address, error=error)
        ) from None


def _check_certificates(address: str) -> None:
    advice = english(
        "Name the files in DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY."
    )
    try:
        context = distributed.Security().get_connection_args("client")["ssl_context"]
    except (OSError, ValueError) as error:
        raise bad_input(
            "--dask {address}: its certificates cannot be read ({error}). {advice}",
            address=address,
            error=error,
            advice=advice,
        ) from None
    if context is None:
        raise bad_input("--dask {address}: TLS needs certificates. {advice}", address=address, advice=advice)


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs a traceback for each call that meets a lost scheduler. The run says that once."""
    logger = logging.getLogger("distributed")
    loggers = [logger, *(logger.getChild(name) for name in ("client", "core", "comm"))]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def _store(batch: Batch, writer: JournalWriter, monitor: Monitor) -> None:
    updates = [decode_whole(update, WorkerUpdate) for update in batch.updates]
    try:
        writer.append(b"".join(batch.lines))
        if updates:
            writer.save_checkpoint(updates[-1].checkpoint)
    except RunError as error:
        monitor.halt("failed", str(error))
    for update in updates:
        monitor.receive(update)


def _portable(task: WorkerTask, in_clear: bool) -> WorkerTask:
    """Certificates travel as text, since workers share no disk with this machine."""

    def with_pem_text(endpoint: Any) -> Any:
        has_file = endpoint and endpoint.ca_file
        return (
            endpoint.model_copy(update={"ca_file": certificates_in(endpoint.ca_file)})
            if has_file
            else endpoint
        )

    setup = task.setup
    setup = with_references(setup) if in_clear else replace(setup, redactor=setup.redactor.without_unused())
    targets = {name: with_pem_text(target) for name, target in setup.targets.items()}
    return replace(task, setup=replace(setup, targets=targets, llm=with_pem_text(setup.llm)))
