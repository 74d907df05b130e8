"""Finished files appear by rename, so a reader never meets half of one."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from simulator.core.language import english
from simulator.errors import RunError

Result = TypeVar("Result")

# Windows cannot rename or delete a file that is open: in a reader, a virus scanner or a sync client.
_PAUSES = (0.01, 0.04, 0.15, *[0.2] * 14)


@contextmanager
def atomic_path(path: Path, *, or_beside: bool = False) -> Iterator[Path]:
    """Yields a scratch path to write, which becomes `path` if the block ends well.

    With `or_beside`, it is kept under another name if `path` is in use. That is still an error.
    """
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with patiently(lambda: scratch.open("r+b")) as file:
            os.fsync(file.fileno())
        try:
            patiently(lambda: scratch.replace(path))
        except PermissionError:
            raise _in_use(path, scratch.rename(_free_name(path)) if or_beside else None) from None
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_atomically(path: Path, data: bytes, *, or_beside: bool = False) -> None:
    with atomic_path(path, or_beside=or_beside) as scratch:
        scratch.write_bytes(data)


def delete(path: Path) -> None:
    try:
        patiently(lambda: path.unlink(missing_ok=True))
    except PermissionError:
        raise _in_use(path) from None


def patiently(action: Callable[[], Result]) -> Result:
    """Gives another program three seconds to let go of a file."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def cannot_write(path: Path, error: Exception) -> RunError:
    reason = getattr(error, "strerror", None) or error
    return RunError(
        english(
            "Cannot write {path}: {reason}. Check the free space and the folder's permissions.",
            path=path,
            reason=reason,
        )
    )


def _in_use(path: Path, kept: Path | None = None) -> RunError:
    cause = english(
        "Cannot replace {path}: it is open in another program, such as Excel, or is read-only.", path=path
    )
    fix = (
        english("The new file is saved as {kept}.", kept=kept)
        if kept
        else english("Close it, and try again.")
    )
    return RunError(cause + " " + fix)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in names if not name.exists())
