"""The real command, in a process of its own."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from typing import NamedTuple

from tests.support.dify import KEY


class Ended(NamedTuple):
    code: int
    out: str
    err: str


def write_scenario(folder, scenario):
    """Writes the key as a variable, which `started` sets."""
    path = folder / "scenario.json"
    path.write_text(json.dumps(scenario).replace(KEY, "${DIFY_API_KEY}"))
    return path


@asynccontextmanager
async def started(*arguments, env=None, **options):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "DIFY_"))
    }
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "simulator", *map(str, arguments)),
        env=inherited | {"DIFY_API_KEY": KEY} | (env or {}),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        **options,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def ended(process):
    out, err = await process.communicate()
    assert b"Traceback" not in err, err.decode()
    return Ended(process.returncode, out.decode(), err.decode())


async def doppelsim(*arguments, **options):
    async with started(*arguments, **options) as process:
        return await ended(process)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
