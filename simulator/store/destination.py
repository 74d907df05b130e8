"""Finds out, before the work that would fill an output file, that it cannot or must not be written."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from simulator.errors import InputError, bad_input
from simulator.scenario.files.documents import read_document


def check_destination(path: Path) -> None:
    """Makes the file's folder if it is missing."""
    try:
        if path.exists() and not path.is_file():
            raise bad_input("--out {path}: is a folder or a device. Name a file.", path=path)
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise bad_input(
            "--out {path}: cannot be written ({strerror}). Choose another place.",
            path=path,
            strerror=error.strerror,
        ) from None


def refuse_to_replace(path: Path, inputs: Iterable[Path]) -> None:
    """What a user wrote cannot be made again. An input that is a folder stands for the files in it."""
    if not path.is_file():
        return
    for source in inputs:
        # A text that only looks like a path may be too long for one.
        with suppress(OSError, ValueError):
            if source.samefile(path) or (source.is_dir() and source.samefile(path.resolve().parent)):
                raise bad_input(
                    "--out {path}: is an input, which would be lost. Choose another name, or add --force.",
                    path=path,
                )
    if _is_written_by_hand(path):
        raise bad_input(
            "--out {path}: is a scenario or other settings, which would be lost. Choose another name, "
            "or add --force.",
            path=path,
        )


def _is_written_by_hand(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in (".yaml", ".yml") or path.name == ".env"
    try:
        data = read_document(path)
    except InputError:
        return False
    return isinstance(data, dict) and ("target" in data or "targets" in data)
