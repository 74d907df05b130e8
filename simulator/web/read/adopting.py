"""Saves the bots and models that the folder's runs and set-ups name, whoever made those."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from simulator.core.timing.eventloop import in_thread
from simulator.errors import DoppelsimError
from simulator.scenario.loading import scenario_data
from simulator.scenario.model import Scenario
from simulator.scenario.secrets import without_secrets
from simulator.scenario.validation import validate
from simulator.store.folder import RunFolder
from simulator.web.setup.files import saved_files
from simulator.web.workspace import Workspace


async def adopt_all(workspace: Workspace) -> None:
    for scenario in await in_thread(lambda: list(_unread(workspace))):
        workspace.saved.adopt(scenario)


def _unread(workspace: Workspace) -> Iterator[dict[str, Any]]:
    """Set-ups come first, as people have named those."""
    for path in (*saved_files(workspace.folder)[::-1], *sorted(workspace.folder.glob("[!.]*/run.json"))):
        with suppress(DoppelsimError, OSError):
            if (version := (path, path.stat().st_mtime_ns)) not in workspace.adopted:
                is_run = path.parent != workspace.folder
                data = RunFolder(path.parent).read_manifest().scenario if is_run else scenario_data(path)
                yield without_secrets(validate(Scenario, data, path.name))
                workspace.adopted.add(version)
