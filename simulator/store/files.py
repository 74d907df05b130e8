"""Finished files appear by rename, so a reader never meets half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simulator.core.language import english
from simulator.errors import RunError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write, which becomes `path` if the block ends well."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def cannot_write(path: Path, error: Exception) -> RunError:
    reason = getattr(error, "strerror", None) or error
    return RunError(
        english(
            "Cannot write {path}: {reason}. Check the free space and the folder's permissions.",
            path=path,
            reason=reason,
        )
    )
