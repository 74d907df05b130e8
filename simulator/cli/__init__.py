"""The command line. This file imports next to nothing, so that Ctrl-C is handled from the start."""

import atexit
import gc
import os
import sys
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import NoReturn

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # A shell starts a background job with Ctrl-C ignored, and that stays.
    if getsignal(SIGINT) is default_int_handler:
        signal(SIGINT, _interrupt)
    # With the default, collections take a quarter of the time of the imports, and find next to nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        from simulator.cli.commands import run_command

        run_command()
    except KeyboardInterrupt:
        exit_at_once()
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            from simulator.core.timing.eventloop import has_abandoned_work

            if has_abandoned_work():
                exit_at_once()
        raise
    finally:
        # The last collections, as the process ends, would take 0.2 s.
        atexit.register(gc.freeze)


def _interrupt(_: int, frame: "FrameType | None") -> None:
    """An import can swallow a KeyboardInterrupt, or turn it into another error. So can the exit."""
    in_command = False
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        in_command |= frame.f_code is main.__code__
        frame = frame.f_back
    if frame or not in_command:
        exit_at_once()
    raise KeyboardInterrupt


def exit_at_once() -> "NoReturn":
    """Skips the interpreter's clean-up, which would wait for a thread that is still building tables."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(_INTERRUPTED)
