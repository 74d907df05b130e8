"""What the shortest run costs, beside the libraries that any run has to import."""

import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.clients import PRODUCT, RELEASE, Launch
from benchmarks.measure import measure, run_to_the_end
from benchmarks.tables import aim, ratio, table, times
from benchmarks.workload import Workload

IMPORTS = "import aiohttp, polars, pydantic, rich, typer, uvloop"


def one_turn(quick: bool) -> None:
    """CPU for a whole run of one turn, the report included. The middle of five laps, after one to warm up."""
    laps = [{name: _seconds(name) for name in (IMPORTS, PRODUCT, RELEASE)} for _ in range(2 if quick else 6)]
    middle = {name: median(lap[name] for lap in laps[1:]) for name in laps[0]}
    rows = [[name, f"{seconds:.2f}", times(seconds, middle[IMPORTS])] for name, seconds in middle.items()]
    table("A run of one turn", ["Command", "CPU s", "Ratio"], rows)
    aim("Against the imports", ratio(middle[PRODUCT], middle[IMPORTS]), 2)


def _seconds(name: str) -> float:
    if name != IMPORTS:
        return measure(name, Workload(1, 1, turns=1)).cpu_seconds
    with TemporaryDirectory() as folder:
        launch, core = Launch([sys.executable, "-c", IMPORTS], dict), max(os.sched_getaffinity(0))
        (usage,) = run_to_the_end("The imports", launch, core, Path(folder, "output.log"))
    return usage.ru_utime + usage.ru_stime
