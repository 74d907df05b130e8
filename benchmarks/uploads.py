"""The `uploads` benchmark. Run as a module, it is the server, which prints its URL."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from aiohttp import web

from benchmarks.clients import Launch
from benchmarks.measure import RunFailed, run_to_the_end
from benchmarks.peers import ROOT
from benchmarks.tables import aim, table, times

IMAGE_BYTES = 5_000_000
_DIFY_REPLY = {"event": "message", "answer": "ok", "conversation_id": "c", "id": "f"}
_REPLY = _DIFY_REPLY | {"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}
_COUNT = (
    "import simulator, sys; run = simulator.load(sys.argv[1]); "
    "print(run.turns['error'].null_count(), run.files['bytes'].sum())"
)


def uploads(quick: bool) -> None:
    """Peak memory for 1,000 conversations at once that each send a 5 MB image, against the same with none.

    Each takes two turns. The server reads no body until all have begun to send, so that every send buffer is
    full at the same time. A run counts only if every turn succeeded and every image was recorded.
    """
    count = 20 if quick else 1000
    peaks = {kind: [_peak_mib(kind, count, size) for size in (0, IMAGE_BYTES)] for kind in ("dify", "openai")}
    table(
        f"{count:,} conversations with a 5 MB image",
        ["Target", "Peak MiB with no image", "With the image", "Ratio"],
        [[kind, f"{bare:.0f}", f"{peak:.0f}", times(peak, bare)] for kind, (bare, peak) in peaks.items()],
    )
    for kind, (_, peak) in peaks.items():
        aim(f"Peak memory of {kind}", peak, 500, " MiB")


def _peak_mib(kind: str, count: int, size: int) -> float:
    command = [sys.executable, "-m", "benchmarks.uploads", str(count)]
    server = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    with server, tempfile.TemporaryDirectory() as scratch:
        assert server.stdout is not None
        folder = Path(scratch)
        try:
            scenario = _write_scenario(folder, kind, server.stdout.readline().strip(), count, size)
            launch = Launch(
                [sys.executable, "-m", "simulator", "run", scenario, "--out", folder / "run"], dict
            )
            usages = run_to_the_end(kind, launch, max(os.sched_getaffinity(0)), folder / "output.log")
        finally:
            server.kill()
        # In another process, since a child's peak starts at this one's size.
        counted = subprocess.check_output([sys.executable, "-c", _COUNT, folder / "run"], text=True).split()
    if counted != [str(2 * count), str(size * count)]:
        raise RunFailed(f"{kind} had {counted[0]} good turns and sent {counted[1]} bytes of files")
    return max(usage.ru_maxrss for usage in usages) / 1024


def _write_scenario(folder: Path, kind: str, url: str, count: int, size: int) -> Path:
    (folder / "photo.jpg").write_bytes(random.Random(0).randbytes(size))
    scenario = {
        "target": {"type": kind, "url": url, "api_key": "app-benchmark", "stream": False, "timeout": 500}
        | ({"model": "benchmark"} if kind == "openai" else {}),
        "personas": [{"script": [{"say": "look", "files": ["photo.jpg"] if size else []}, "thanks"]}],
        "load": {"conversations": count, "concurrency": count},
    }
    (folder / "scenario.json").write_text(json.dumps(scenario))
    return folder / "scenario.json"


async def _serve(count: int) -> None:
    begun, all_begun = 0, asyncio.Event()

    async def answer(request: web.Request) -> web.Response:
        nonlocal begun
        if request.method == "GET":
            return web.json_response({"mode": "chat", "file_upload": {"enabled": True}})
        begun += 1
        if begun == count:
            all_begun.set()
        await all_begun.wait()
        while await request.content.readany():
            pass
        return web.json_response(_REPLY)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
