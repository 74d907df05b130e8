"""Deletes a run's folder, and nothing outside it."""

import shutil

from simulator.errors import FolderInUse, bad_input
from simulator.web.workspace import Workspace


def delete_run(workspace: Workspace, name: str) -> None:
    folder = workspace.run_folder(name)
    # The folder's path has its links followed.
    if folder.path.parent != workspace.folder or folder.path.name != name:
        raise bad_input("This is a link to another folder. Delete it in your file manager.")
    in_progress = bad_input("This run is in progress. Stop it before you delete it.")
    if name in workspace.jobs.active():
        raise in_progress
    if any(not file.parent.is_symlink() for file in folder.path.glob("*/run.json")):
        raise bad_input("This folder holds other runs too. Delete it in your file manager.")
    try:
        with folder.locked():
            # run.json goes last, so that a folder that is half deleted is still listed.
            for path in sorted(folder.path.iterdir(), key=lambda path: path == folder.manifest_file):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                elif path.name != ".lock":
                    path.unlink()
    except FolderInUse:
        raise in_progress from None
    # Windows cannot delete the lock's file while it is held.
    shutil.rmtree(folder.path)
