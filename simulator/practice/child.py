"""The program behind `background_bot`: print the URL, then serve until standard input closes."""

import asyncio
import json
import signal
import sys
from contextlib import suppress

from simulator.practice.server import serving
from simulator.practice.settings import BotSettings

WANTED_OPEN_FILES = (65_536, 10_240)  # macOS may allow only the second


async def serve_while_parent_lives(settings: BotSettings) -> None:
    async with serving(settings) as url:
        print(url, flush=True)
        # The system closes the pipe however the parent ends.
        await asyncio.to_thread(sys.stdin.buffer.read)


def raise_open_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in WANTED_OPEN_FILES:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):
                if 0 <= soft < allowed:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise_open_file_limit()
    fields = json.loads(sys.argv[1])
    settings = BotSettings(**{**fields, "faults": tuple(fields["faults"])})
    try:
        import uvloop
    except ImportError:
        asyncio.run(serve_while_parent_lives(settings))
    else:
        uvloop.run(serve_while_parent_lives(settings))


if __name__ == "__main__":
    main()
