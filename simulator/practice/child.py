"""The program behind `background_bot`: print the URL, then serve until standard input closes."""

import asyncio
import signal
import sys

import msgspec

from simulator.core.timing.eventloop import new_loop
from simulator.core.timing.tuning import tuned_for_load
from simulator.practice.server import serving
from simulator.practice.settings import BotSettings


async def serve_while_parent_lives(settings: BotSettings) -> None:
    async with serving(settings) as url:
        print(url, flush=True)
        # The system closes the pipe however the parent ends.
        await asyncio.to_thread(sys.stdin.buffer.read)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings = msgspec.json.decode(sys.argv[1], type=BotSettings)
    with tuned_for_load(), asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(serve_while_parent_lives(settings))


if __name__ == "__main__":
    main()
