"""Running the practice bot in a child process, so that its work is not timed as the client's."""

import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from simulator.practice.settings import BotSettings


@contextmanager
def background_bot(settings: BotSettings) -> Iterator[str]:
    """Yield the bot's base URL. It ignores Ctrl-C, so that a run can finish, and ends with this process."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "simulator.practice.child", json.dumps(dataclasses.asdict(settings))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # With -P, this makes the child import what we import, whatever the working directory holds.
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        # Keeps the terminal's Ctrl-C from the child, on POSIX and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    with child:
        try:
            assert child.stdout is not None
            url = child.stdout.readline().decode().strip()
            if not url:
                raise OSError(f"the practice bot did not start (exit code {child.wait()})")
            yield url
        finally:
            child.terminate()
            child.wait()
