"""Whether a run holds the words of real users."""

from contextlib import suppress
from pathlib import Path

from simulator.errors import InputError
from simulator.store.folder import Manifest, RunFolder


def real_logs_of(manifest: Manifest) -> str | None:
    """The logs that its messages come from, directly or through other runs."""
    return manifest.real_logs or real_logs_in(manifest.scenario.get("replay"))


def real_logs_in(replay: str | None) -> str | None:
    """Only a run folder can tell that its people were simulated. A file is taken to be real."""
    with suppress(InputError, RecursionError):
        return replay and real_logs_of(RunFolder(Path(replay)).read_manifest())
    return replay
