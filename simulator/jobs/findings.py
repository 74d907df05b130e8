"""`findings`: what is wrong with the bot of a stored run."""

from pathlib import Path

from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from simulator.core.timing.eventloop import in_thread
from simulator.jobs.snapshot import open_run_or_snapshot
from simulator.store.run import Run


async def findings_in(path: Path) -> tuple[Run, list[Finding]]:
    """Computed from the tables, so it also works for a run in progress or from an earlier release."""

    def find() -> tuple[Run, list[Finding]]:
        run = open_run_or_snapshot(path)
        return run, findings_of(run)

    return await in_thread(find)
