"""Runs a command, then prints the CPU seconds that findings took, and those of the whole process."""

import atexit
import time
from collections.abc import Callable
from typing import Any

from simulator.analysis import summary
from simulator.cli import main
from simulator.store.run import Run

spent: list[float] = []


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(run: Run, *arguments: Any) -> Any:
        _ = run.scenario  # every report reads it
        began = time.process_time()
        result = function(run, *arguments)
        spent.append(time.process_time() - began)
        return result

    return call


if __name__ == "__main__":
    for name in ("findings_of", "node_error_rate"):
        setattr(summary, name, timed(getattr(summary, name)))
    atexit.register(lambda: print(sum(spent), time.process_time()))
    main()
