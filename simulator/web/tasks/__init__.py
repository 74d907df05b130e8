"""What runs in the process of a job: async functions of a `JobContext` and JSON arguments."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulator.core.timing import clock
from simulator.errors import DoppelsimError
from simulator.outputs.live import LiveOutput, LiveState
from simulator.practice.variables import practice_variables
from simulator.runner.executor import RunOptions
from simulator.store.folder import write_json
from simulator.web.processes import Job

_PROGRESS_SECONDS = 0.4


@dataclass(repr=False)
class JobContext:
    folder: Path  # the web app's folder, which is also the working directory
    job: Job
    live: LiveOutput
    overrides: dict[str, str]  # the keys that a stored run lacks
    _variables: dict[str, str]
    _stack: ExitStack
    _live_file: Path
    _reported_at: float = 0.0

    @property
    def options(self) -> RunOptions:
        """With these, the job's page shows the run as it goes."""
        return RunOptions("auto", outputs=[self.live])

    @property
    def run_folder(self) -> Path:
        return self.folder / str(self.job.run)

    def report_progress(self, done: int, total: int) -> None:
        """For a job that holds no conversations."""
        if clock.now() - self._reported_at >= _PROGRESS_SECONDS or done == total:
            self._reported_at = clock.now()
            # Windows refuses while the server reads the file.
            with suppress(DoppelsimError):
                write_json(self._live_file, LiveState(done=done, planned=total))

    def start_practice(self, scenario: dict[str, Any]) -> None:
        """Starts the practice bots that the scenario names, if any. They end with this process."""
        self._variables |= self._stack.enter_context(practice_variables(scenario))
