"""The process of one job. Its argument is the job's folder, and its keys come on standard input."""

import asyncio
import gc
import sys
import traceback
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import msgspec

from simulator.core.language import english, plain, set_language
from simulator.core.language.stored import encode_whole
from simulator.core.masking.redaction import Redactor
from simulator.core.timing.eventloop import run_sync
from simulator.errors import DoppelsimError
from simulator.outputs.live import LiveOutput
from simulator.scenario.confinement import confined
from simulator.store.files import write_atomically
from simulator.web.keys import JobKeys
from simulator.web.processes import Job, JobFolder, Outcome
from simulator.web.tasks import JobContext

_STOP_POLL_SECONDS = 0.25
_LOCK_SECONDS = 10.0
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


async def _work(folder: JobFolder, job: Job, keys: JobKeys, redactor: Redactor) -> object:
    module, _, name = job.function.partition(":")
    function, workspace = getattr(import_module(module), name), folder.path.parents[1]
    with ExitStack() as stack, confined(workspace if job.confined else None, keys.variables):
        live = LiveOutput(folder.live_file, redactor)
        context = JobContext(workspace, job, live, keys.overrides, keys.variables, stack, folder.live_file)
        work = asyncio.create_task(function(context, **job.arguments))
        try:
            while not (work.done() or folder.stop_file.exists()):
                await asyncio.wait([work], timeout=_STOP_POLL_SECONDS)
        finally:
            work.cancel()
            await asyncio.wait([work])
        return work.result()


def _outcome(folder: JobFolder) -> Outcome:
    job, keys = folder.read_job(), msgspec.json.decode(sys.stdin.buffer.read() or b"{}", type=JobKeys)
    set_language(job.language)
    redactor = Redactor([*keys.variables.values(), *keys.overrides.values()])
    try:
        result = run_sync(_work(folder, job, keys, redactor))
        return Outcome("done", msgspec.to_builtins(result, enc_hook=plain))
    except KeyboardInterrupt:
        return Outcome("stopped")
    except (DoppelsimError, OSError) as error:
        return Outcome("failed", error=redactor.text(str(error)))
    except Exception:
        print(redactor.text(traceback.format_exc()), file=sys.stderr)
        return Outcome(
            "failed", error=english("This is a bug in doppelsim. Finished conversations are on disk.")
        )


def main() -> None:
    # Collections during the job's imports, and as the process ends, would be a third of a short job.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    folder = JobFolder(Path(sys.argv[1]))
    with folder.lock(_LOCK_SECONDS):
        folder.started_file.touch()
        write_atomically(folder.outcome_file, encode_whole(_outcome(folder)))
    gc.freeze()


if __name__ == "__main__":
    main()
