"""The journal: one line for each finished conversation, and one file for each segment and worker."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import msgspec

from simulator.core.endings import BOT_OUTCOMES, CAUSES, RESUMED_CAUSES
from simulator.core.records import Checkpoint, Spend
from simulator.store.folder import Manifest, RunFolder
from simulator.store.json_lines import AppendLog, encode_line, read_log

_OFFSET_BITS = 44
_CAUSE_NUMBERS = {cause: number for number, cause in enumerate(CAUSES)}


class JournalWriter:
    def __init__(self, journal: Path, segment: int, worker: int) -> None:
        path = journal / f"{segment:04}-{worker:04}.jsonl"
        self._files = ExitStack()
        self._conversations = self._files.enter_context(AppendLog(path))
        self._checkpoints = self._files.enter_context(AppendLog(path.with_suffix(".meter")))

    def append(self, lines: bytes) -> None:
        self._conversations.append(lines)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._checkpoints.append(encode_line(checkpoint))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()


class Head(msgspec.Struct, gc=False):
    conversation: int
    target: str
    termination: str
    segment: int
    measured: bool
    turns: int = 0


_decode_head = msgspec.json.Decoder(Head).decode


class JournalIndex:
    """Where the latest line of each (conversation, target) is, in a few bytes for each.

    A retry replaces a result only with another result. If it is cut short, the earlier line stands.
    """

    def __init__(self, journal: Path, targets: Sequence[str], segment: int | None = None) -> None:
        self._files = sorted(journal.glob("*.jsonl" if segment is None else f"{segment:04}-*.jsonl"))
        self._places = array("q")
        # By slot, which is conversation * len(targets) + the target's index: 1 where no resume is due.
        self.completed = bytearray()
        # By segment: how many results of each (target, cause) it replaced.
        self._retried: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        causes = bytearray()
        index_of = {name: index for index, name in enumerate(targets)}
        for place, head in self._heads():
            slot = head.conversation * len(targets) + index_of[head.target]
            if (missing := slot + 1 - len(self._places)) > 0:
                self._places.extend([-1] * missing)
                self.completed.extend(bytes(missing))
                causes.extend(bytes(missing))
            if self.completed[slot]:
                if head.termination not in BOT_OUTCOMES:
                    continue
                self._retried[head.segment][head.target, CAUSES[causes[slot]]] += 1
            causes[slot] = _CAUSE_NUMBERS[head.termination]
            self._places[slot] = place
            self.completed[slot] = head.termination not in RESUMED_CAUSES

    @property
    def unfinished(self) -> int:
        """Conversations whose latest row is one that `resume` replaces."""
        return len(self._places) - self._places.count(-1) - self.completed.count(1)

    def count_retries(self, manifest: Manifest) -> None:
        """Segments from before the journal was restored keep the counts that they have."""
        for number, counts in self._retried.items():
            # A reader of a live run can hold a manifest from before the segment began.
            for segment in manifest.segments[number : number + 1]:
                segment.retried = {}
                for (target, cause), count in sorted(counts.items()):
                    segment.retried.setdefault(target, {})[cause] = count

    def heads(self) -> Iterator[tuple[int, Head]]:
        """The slot and the first fields of each line that stands."""
        slots = (slot for slot, place in enumerate(self._places) if place >= 0)
        return zip(slots, map(_decode_head, self.lines()), strict=True)

    def lines(self) -> Iterator[bytes]:
        """In the order of conversation, then target."""
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")) for path in self._files]
            for place in self._places:
                if place >= 0:
                    file = files[place >> _OFFSET_BITS]
                    file.seek(place & (2**_OFFSET_BITS - 1))
                    yield file.readline()

    def _heads(self) -> Iterator[tuple[int, Head]]:
        for number, path in enumerate(self._files):
            for offset, head in read_log(path, _decode_head):
                yield (number << _OFFSET_BITS) + offset, head


def read_checkpoints(folder: RunFolder, manifest: Manifest) -> None:
    """Takes each segment's position and spending from the journal, which knows them even after a kill."""
    for number, segment in enumerate(manifest.segments):
        if checkpoints := _last_checkpoints(folder.journal, number):
            segment.position = max(checkpoint.position for checkpoint in checkpoints)
            segment.model = sum((checkpoint.model for checkpoint in checkpoints), Spend())
            segment.bot = sum((checkpoint.bot for checkpoint in checkpoints), Spend())
            segment.cut_off = sum(checkpoint.cut_off for checkpoint in checkpoints)
            segment.held_seconds = max(checkpoint.held_seconds for checkpoint in checkpoints)


def _last_checkpoints(journal: Path, segment: int) -> list[Checkpoint]:
    """The last whole checkpoint of each worker."""
    checkpoints = []
    for path in journal.glob(f"{segment:04}-*.meter"):
        for line in reversed(path.read_bytes().splitlines()):
            with suppress(ValueError):
                checkpoints.append(msgspec.json.decode(line, type=Checkpoint))
                break
    return checkpoints
