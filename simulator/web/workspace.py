"""The folder that the web app serves, with its keys and its jobs."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from aiohttp import web

from simulator.errors import InputError
from simulator.scenario.confinement import inside
from simulator.store.folder import RunFolder
from simulator.web.keys import KeyStore
from simulator.web.processes import Jobs
from simulator.web.saved import Saved, SavedStore


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.keys = KeyStore(self.folder)
        self.saved = SavedStore(self.folder, self.keys)
        # The set-ups and runs whose bots have been saved, with the time of each file.
        self.adopted: set[tuple[Path, int]] = set()
        self.jobs = Jobs(self.folder)

    def path(self, relative: str) -> Path:
        """Every path from a request goes through here. Raises InputError for one that leaves the folder."""
        return inside(self.folder, relative)

    def run_folder(self, name: str) -> RunFolder:
        folder = RunFolder(self.path(name))
        if folder.path == self.folder or not folder.manifest_file.is_file():
            raise web.HTTPNotFound
        return folder

    def store(self, name: str, content: bytes) -> str:
        """Each content has its own folder, so a new upload never changes an earlier run or set-up."""
        with self.stored_if_read(name, content) as path:
            return path

    @contextmanager
    def stored_if_read(self, name: str, content: bytes) -> Iterator[str]:
        """A file that is refused is removed again, unless it was there before: set-ups may use it."""
        path = f"uploads/{hashlib.sha256(content).hexdigest()[:8]}/{name}"
        file = self.path(path)
        if is_new := not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        try:
            yield path
        except InputError:
            if is_new:
                file.unlink(missing_ok=True)
            raise

    def saved_one(self, saved_id: str) -> Saved:
        if one := self.saved.get(saved_id):
            return one
        raise web.HTTPNotFound

    def new_run_name(self, title: str) -> str:
        """A job makes its folder only after the preflight, so the names of jobs are taken too."""
        base = f"{file_stem(title) or 'run'}-{datetime.now():%Y%m%d-%H%M%S}"
        taken = {job.run for job in self.jobs.all()}
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        return next(name for name in names if name not in taken and not (self.folder / name).exists())


WORKSPACE = web.AppKey("workspace", Workspace)


def workspace_of(request: web.Request) -> Workspace:
    return request.app[WORKSPACE]


def file_stem(text: str) -> str:
    """A name that every system takes for a file. Windows keeps some, such as `con`, for devices."""
    stem = re.sub(r"[^\w-]+", "-", text)[:60].strip("-")
    return f"{stem}-1" if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", stem) else stem
