"""A file of JSON lines that is only appended to, so that a crash can damage its last line at most."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from simulator.core.language.stored import encode_whole
from simulator.store.files import cannot_write

Record = TypeVar("Record")


def encode_line(record: msgspec.Struct) -> bytes:
    return encode_whole(record) + b"\n"


def read_log(path: Path, decode: Callable[[bytes], Record]) -> Iterator[tuple[int, Record]]:
    """Each whole, valid line, with its offset in the file."""
    offset = 0
    with path.open("rb") as file:
        for line in file:
            if not line.endswith(b"\n"):
                return
            with suppress(ValueError):
                yield offset, decode(line)
            offset += len(line)


class AppendLog:
    """Unbuffered: a line is with the operating system, safe from `kill -9`, once `append` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = path.open("ab", buffering=0)
            with path.open("rb") as earlier:
                self._end = sum(len(line) for line in earlier if line.endswith(b"\n"))
            # The next line would be joined to an unfinished one, and both would be lost.
            self._file.truncate(self._end)
        except OSError as error:
            raise cannot_write(path, error) from None

    def append(self, lines: bytes) -> int:
        """Returns their offset in the file."""
        offset, rest = self._end, lines
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(offset)
            raise cannot_write(self.path, error) from None
        self._end += len(lines)
        return offset

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self._file:
            os.fsync(self._file.fileno())
