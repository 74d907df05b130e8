"""How quickly the web app shows a large run, and a folder of many.

Run it as `python -m benchmarks.reading`. Each request goes to a server that has not seen the run, and then
again. Times are the CPU seconds of the server and the client, with all their threads. The peer is polars
reading the run's `turns` table, which a search cannot do without.
"""

import argparse
import asyncio
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from benchmarks.findings import EXPECTED, WHOLE, large_rows, support_run
from benchmarks.tables import aim, table
from simulator.jobs.report import open_run, write_report
from simulator.web.server import serving

_FILTERS = (
    *("", "search=返品", "search=ｶｰﾄﾞ 返金 30日 確認", "search=e", "search=nowhere", "search=%2399999"),
    *("failure=any", "node=0", "label=none", "order=slowest", "order=failures"),
)


async def seconds(folder: Path, path: str) -> list[float]:
    laps = []
    async with serving(folder) as server:
        headers = {"Authorization": f"token {server.access.token}"}
        async with aiohttp.ClientSession(server.origin, headers=headers, raise_for_status=True) as client:
            for _ in range(2):
                start = time.process_time()
                await (await client.get(path)).read()
                laps.append(time.process_time() - start)
    return laps


async def measure(run_folder: Path, many: Path) -> None:
    run, name = open_run(run_folder), run_folder.name
    start = time.process_time()
    run.scan("turns").collect()
    peer = time.process_time() - start
    paths = [f"/runs/{name}", *(f"/api/runs/{name}/transcripts?{query}" for query in _FILTERS)]
    times = {path: await seconds(run_folder.parent, path) for path in paths}
    searches = [laps for path, laps in times.items() if "search=" in path]
    slowest = max(first for path, (first, _) in times.items() if "search=" not in path)
    # The page asks for this by itself, so that a finding's conversations are ready before the click.
    path = f"/api/runs/{name}/findings"
    times |= {path: await seconds(run_folder.parent, path), "/runs": await seconds(many, "/runs")}
    lines = [
        [path, f"{first:.2f}", f"{first / peer:.1f}", f"{again:.2f}"]
        for path, (first, again) in times.items()
    ]
    table("CPU seconds of a request", ("Request", "First", "Times the peer", "Again"), lines)
    aim("The slowest first page, filter or order", slowest, 1, " s")
    aim("The slowest search that also reads the texts", max(first for first, _ in searches), 1, " s")
    aim("The slowest later search", max(again for _, again in searches), 1, " s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=500, help="for the list")
    parser.add_argument("--run", type=Path, help="a stored run to use in place of a simulated one")
    options = parser.parse_args()
    bugs = [bug if bug in WHOLE else f"{bug}=5%" for bug in EXPECTED]
    with TemporaryDirectory() as scratch:

        def simulated(folder: str, count: int) -> Path:
            return write_report(
                support_run(f"{scratch}/{folder}", large_rows(count, bugs), "ja", bugs)
            ).folder

        small = simulated("many/0", 100)
        for number in range(1, options.runs):
            shutil.copytree(small, small.with_name(str(number)), ignore=shutil.ignore_patterns("*.html"))
        asyncio.run(measure(options.run or simulated("one/large", options.conversations), small.parent))


if __name__ == "__main__":
    main()
