"""Runs a command, then prints CPU seconds: of findings, of the passes that they share, and of the process.

The search for cross-talk and for replies with no answer runs once, for `goodput` and the findings together.
"""

import atexit
import time
from collections.abc import Callable
from typing import Any

from simulator.analysis import cross_talk, summary
from simulator.analysis.figures import no_answers
from simulator.cli import main
from simulator.store.run import Run

spent = {"findings": 0.0, "shared": 0.0}


def timed(function: Callable[..., Any], part: str) -> Callable[..., Any]:
    def call(run: Run, *arguments: Any) -> Any:
        _ = run.scenario  # every report reads it
        began, counted = time.process_time(), sum(spent.values())
        result = function(run, *arguments)
        spent[part] += time.process_time() - began - (sum(spent.values()) - counted)
        return result

    return call


if __name__ == "__main__":
    for module, name, part in (
        (summary, "findings_of", "findings"),
        (summary, "node_error_rate", "findings"),
        (cross_talk, "foreign_values", "shared"),
        (no_answers, "_refusals", "shared"),
    ):
        setattr(module, name, timed(getattr(module, name), part))
    atexit.register(lambda: print(*spent.values(), time.process_time()))
    main()
