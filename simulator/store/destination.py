"""Finds out that an output file cannot be written before the work that would fill it."""

from pathlib import Path
from tempfile import TemporaryFile

from simulator.core.language import english
from simulator.errors import InputError


def check_destination(path: Path) -> None:
    """Makes the file's folder if it is missing."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(english("--out {path}: is a folder or a device. Name a file.", path=path))
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            english(
                "--out {path}: cannot be written ({strerror}). Choose another place.",
                path=path,
                strerror=error.strerror,
            )
        ) from None
