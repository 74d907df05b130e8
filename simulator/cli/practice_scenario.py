"""Lets the commands run a scenario that the web app saved for the practice bot."""

import atexit
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from simulator.errors import InputError


def start_practice(scenario: Path | None = None, run: Path | None = None) -> None:
    """Starts the practice bots that the scenario names, if any. They end with this process."""
    file = run / "run.json" if run else scenario
    # The job reports a file that cannot be read. A pipe can be read only once.
    with suppress(InputError, OSError):
        if not (file and file.is_file()):
            return
        with file.open("rb") as opened:
            if b"${PRACTICE_" not in opened.read(2**20):
                return
        from simulator.practice.variables import practice_variables
        from simulator.scenario.loading import load_scenario
        from simulator.store.folder import RunFolder

        data = RunFolder(run).read_manifest().scenario if run else load_scenario(file).as_data()
        atexit.register((bots := ExitStack()).close)
        os.environ.update(bots.enter_context(practice_variables(data)))
