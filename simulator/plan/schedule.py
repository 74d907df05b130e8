"""The order in which conversations start, and which worker takes each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from random import Random
from typing import NamedTuple

from simulator.scenario.load_settings import LoadSettings


class Start(NamedTuple):
    """One conversation number, begun on these targets at the same moment."""

    number: int
    targets: tuple[str, ...]
    # In a closed loop, a block begins when the one before has ended.
    block: int = 0


@dataclass(frozen=True)
class Shard:
    """One worker's part of a segment."""

    worker: int = 0
    workers: int = 1
    segment: int = 0
    # What earlier segments completed; see JournalIndex.completed.
    completed: bytes = b""
    # Seconds of a timed closed loop that earlier segments covered.
    position: float = 0.0
    # (conversation, target) of retries that replace a measured row. A warm-up must not hide their result.
    always_measured: frozenset[tuple[int, str]] = frozenset()
    # For a step of `capacity`: its number, and its first conversation's.
    step: int | None = None
    first_number: int = 0


class Schedule:
    """The semaphore is a fixed number of slots, divided among the workers. Each runs one Start at a time."""

    def __init__(
        self, load: LoadSettings, targets: Sequence[str], conversations: int | None, shard: Shard
    ) -> None:
        self._load, self._targets, self._conversations, self.shard = (
            load,
            tuple(targets),
            conversations,
            shard,
        )
        peak = load.peak_concurrency
        self.alternating = load.order == "alternate" and len(targets) > 1
        self.slot_width = (
            len(targets) if not self.alternating and (peak is None or peak >= len(targets)) else 1
        )
        self.slots = None if peak is None else peak // self.slot_width
        self.own_slots = range(shard.worker, self.slots or shard.workers, shard.workers)
        self.share = len(self.own_slots) / (self.slots or shard.workers)
        # Numbers below this were begun by an earlier segment, and must run even when the time is up.
        self.begun_earlier = -(-len(shard.completed) // len(targets))

    def everything(self) -> Iterator[tuple[Start, bool]]:
        """Each Start, without the targets on which it is completed, and whether this worker runs it."""
        owners, width = self._owners(), len(self._targets)
        for start in self._in_order():
            if start.number < self.begun_earlier:
                done = self.shard.completed[start.number * width : (start.number + 1) * width]
                completed = {name for name, flag in zip(self._targets, done, strict=False) if flag}
                start = start._replace(targets=tuple(name for name in start.targets if name not in completed))
            yield start, bool(start.targets) and next(owners) == self.shard.worker

    def own(self) -> Iterator[Start]:
        return (start for start, is_own in self.everything() if is_own)

    def pending(self) -> list[Start]:
        near = takewhile(lambda start: start.number < self.begun_earlier + self._load.block, self.own())
        return [start for start in near if start.number < self.begun_earlier]

    def _owners(self) -> Iterator[int]:
        """Each round gives a worker as many Starts as it has slots.

        Rounds are shuffled. Otherwise a worker could always get the same persona, and in a timed run
        the one with the short conversations would run far more of them.
        """
        workers, chance = self.shard.workers, Random(0)
        owners = [slot % workers for slot in range(self.slots or workers)]
        while True:
            if workers > 1:
                chance.shuffle(owners)
            yield from owners

    def _in_order(self) -> Iterator[Start]:
        first, total, targets = self.shard.first_number, self._conversations, self._targets
        size = self._load.block if self.alternating else 1
        for lap, low in enumerate(count(first, size) if total is None else range(first, first + total, size)):
            if self.alternating:
                numbers = range(low, low + size if total is None else min(low + size, first + total))
                for place, name in enumerate(targets[::-1] if lap % 2 else targets):
                    yield from (Start(number, (name,), lap * len(targets) + place) for number in numbers)
                continue
            # Under a rate limit, the target that starts first waits less, so each starts first half the time.
            # Odd and even numbers would give one target the same personas; the count of 1 bits does not.
            order = targets[::-1] if low.bit_count() % 2 else targets
            if self.slot_width == len(targets):
                yield Start(low, order)
            else:
                yield from (Start(low, (name,)) for name in order)
