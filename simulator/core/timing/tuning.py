"""Process settings for a load. They are put back when the last run of this process ends."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_OBJECTS_IN_A_CONVERSATION, _LIVE_WITH_NO_CAP = 100, 5_000
# The longest that an output's thread can keep the interpreter from the event loop. The default is 5 ms.
_SWITCH_INTERVAL = 0.0002

_lock = threading.Lock()
_restore = ExitStack()
# The most live conversations of each run that is going on.
_runs: list[int] = []


@contextmanager
def tuned_for_load(live: int | None = None) -> Iterator[None]:
    """Removes pauses that would be timed as the bot's. `live` is the most conversations at once."""
    live = live or _LIVE_WITH_NO_CAP
    with _lock:
        if not _runs:
            _restore.callback(gc.set_threshold, *gc.get_threshold())
            _restore.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL)
            _restore.enter_context(raised_file_limit())
            _grow_file_table()
            _age_all_objects()
        _runs.append(live)
        # A collection stops every stream, for 100 ms with thousands of conversations, and a turn leaves
        # almost no cycles. So none starts until there are more objects than the live conversations need.
        gc.set_threshold(50_000 + _OBJECTS_IN_A_CONVERSATION * sum(_runs), 20, 100)
    try:
        yield
    finally:
        with _lock:
            _runs.remove(live)
            if not _runs:
                _restore.close()


@contextmanager
def raised_file_limit() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports an infinite hard limit, but refuses a soft limit that high.
    for wanted in (hard, 1_048_576, 61_440, 10_240):
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                break
    try:
        yield
    finally:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def _age_all_objects() -> None:
    """The next collection would otherwise walk all that the imports made, for 0.1 s."""
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()


def _grow_file_table() -> None:
    """Linux doubles the table as sockets open, and stops a threaded process for about 30 ms each time."""
    if sys.platform != "linux":
        return
    import fcntl
    import resource

    highest = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 2**16) - 1
    with suppress(OSError):
        os.close(fcntl.fcntl(0, fcntl.F_DUPFD, highest))
