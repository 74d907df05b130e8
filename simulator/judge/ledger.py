"""Every judgment that was paid for, in a file that is only appended to."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from simulator.records import Spend
from simulator.store.files import cannot_write


class Entry(msgspec.Struct, gc=False):
    key: str  # stands for the conversation, its transcript and the criterion's text
    passed: bool | None
    reason: str
    model: str
    spent: Spend  # by all judging of this run so far, which a kill would else lose


class Ledger:
    """Holds where each key's latest entry stands; the entries themselves stay on disk."""

    def __init__(self, folder: Path) -> None:
        self.spent = Spend()
        self._path = folder / "judgments.ledger"
        self._places: dict[str, int] = {}
        self._decode = msgspec.json.Decoder(Entry).decode
        try:
            # Unbuffered: an entry is safe from `kill -9` once `append` returns.
            self._appending = self._path.open("ab", buffering=0)
            self._reading = self._path.open("rb")
            self._end = self._read_all()
            # A torn last line would swallow the next entry.
            self._appending.truncate(self._end)
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self._reading, self._appending:
            os.fsync(self._appending.fileno())

    def get(self, key: str) -> Entry | None:
        if key not in self._places:
            return None
        self._reading.seek(self._places[key])
        return self._decode(self._reading.readline())

    def append(self, entry: Entry) -> None:
        rest = line = msgspec.json.encode(entry) + b"\n"
        try:
            while rest:
                rest = rest[self._appending.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                self._appending.truncate(self._end)
            raise cannot_write(self._path, error) from None
        self._places[entry.key] = self._end
        self._end += len(line)

    def _read_all(self) -> int:
        """Returns the end of the last whole line."""
        place = 0
        with self._path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    break
                with suppress(ValueError):
                    entry = self._decode(line)
                    self._places[entry.key], self.spent = place, entry.spent
                place += len(line)
        return place
