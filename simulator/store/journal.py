"""The journal: one line for each finished conversation, and one file for each segment and worker.

A file is only ever appended to, by the process that made it, so a crash can tear its last line at most.
"""

import json
import os
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import msgspec

from simulator.records import UNSETTLED_CAUSES, Conversation, Meter
from simulator.store.files import cannot_write

_encoder = msgspec.json.Encoder()
_OFFSET_BITS = 44


def encode_line(record: Conversation | Meter) -> bytes:
    try:
        return _encoder.encode(record) + b"\n"
    except UnicodeEncodeError:
        # Half a surrogate pair, which JSON can carry and UTF-8 cannot.
        return json.dumps(msgspec.to_builtins(record), ensure_ascii=False).encode(errors="replace") + b"\n"


class JournalWriter:
    """Unbuffered: a line is with the operating system, safe from `kill -9`, once `append` returns."""

    def __init__(self, journal: Path, segment: int, worker: int) -> None:
        self._path = journal / f"{segment:04}-{worker:04}.jsonl"
        self._torn = False
        try:
            self._conversations = self._path.open("xb", buffering=0)
            self._meters = self._path.with_suffix(".meter").open("xb", buffering=0)
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def append(self, lines: bytes) -> None:
        self._write(self._conversations.fileno(), lines)

    def note(self, meter: Meter) -> None:
        self._write(self._meters.fileno(), encode_line(meter))

    def _write(self, descriptor: int, data: bytes) -> None:
        # Anything written after a failed write would be glued to its torn line.
        if self._torn:
            return
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        except OSError as error:
            self._torn = True
            raise cannot_write(self._path, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in (self._conversations, self._meters):
            with suppress(OSError), file:
                os.fsync(file.fileno())


class _Head(msgspec.Struct, gc=False):
    conversation: int
    target: str
    termination: str


class JournalIndex:
    """Where the latest line of each (conversation, target) stands, in a few bytes for each."""

    def __init__(self, journal: Path, targets: Sequence[str], segment: int | None = None) -> None:
        self._files = sorted(journal.glob("*.jsonl" if segment is None else f"{segment:04}-*.jsonl"))
        self._places = array("q")
        # By slot, which is conversation * len(targets) + the target's index: 1 where no resume is due.
        self.settled = bytearray()
        index_of = {name: index for index, name in enumerate(targets)}
        for place, head in self._heads():
            slot = head.conversation * len(targets) + index_of[head.target]
            if (missing := slot + 1 - len(self._places)) > 0:
                self._places.extend([-1] * missing)
                self.settled.extend(bytes(missing))
            self._places[slot] = place
            self.settled[slot] = head.termination not in UNSETTLED_CAUSES

    @property
    def unsettled(self) -> int:
        """Conversations whose latest row is one that `resume` replaces."""
        return len(self._places) - self._places.count(-1) - self.settled.count(1)

    def lines(self) -> Iterator[bytes]:
        """In the order of conversation, then target."""
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")) for path in self._files]
            for place in self._places:
                if place >= 0:
                    file = files[place >> _OFFSET_BITS]
                    file.seek(place & (2**_OFFSET_BITS - 1))
                    yield file.readline()

    def _heads(self) -> Iterator[tuple[int, _Head]]:
        decode = msgspec.json.Decoder(_Head).decode
        for number, path in enumerate(self._files):
            place = number << _OFFSET_BITS
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValueError):
                        if line.endswith(b"\n"):
                            yield place, decode(line)
                    place += len(line)


def last_meters(journal: Path, segment: int) -> list[Meter]:
    """The last whole reading of each worker."""
    meters = []
    for path in journal.glob(f"{segment:04}-*.meter"):
        for line in reversed(path.read_bytes().splitlines()):
            with suppress(ValueError):
                meters.append(msgspec.json.decode(line, type=Meter))
                break
    return meters
