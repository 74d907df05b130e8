"""The order in which conversations start, and which worker takes each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from random import Random
from typing import NamedTuple

from simulator.scenario.model import LoadSettings


class Start(NamedTuple):
    """One conversation number, begun on these targets at the same moment."""

    number: int
    targets: tuple[str, ...]
    # In a closed loop, a block begins when the one before has ended.
    block: int = 0


@dataclass(frozen=True)
class Slice:
    """One worker's part of a sitting."""

    worker: int = 0
    workers: int = 1
    segment: int = 0
    # What earlier sittings settled; see JournalIndex.settled.
    settled: bytes = b""
    # Seconds of a timed closed loop that earlier sittings covered.
    position: float = 0.0
    # For a step of `capacity`: its number, and its first conversation's.
    step: int | None = None
    first_number: int = 0


class Schedule:
    """A lane is a place for one Start: the semaphore is `lanes` of them, dealt round the workers."""

    def __init__(
        self, load: LoadSettings, targets: Sequence[str], conversations: int | None, part: Slice
    ) -> None:
        self._load, self._targets, self._conversations, self.part = load, tuple(targets), conversations, part
        peak = load.peak_concurrency
        self.alternating = load.order == "alternate" and len(targets) > 1
        self.lane_width = (
            len(targets) if not self.alternating and (peak is None or peak >= len(targets)) else 1
        )
        self.lanes = None if peak is None else peak // self.lane_width
        self.own_lanes = range(part.worker, self.lanes or part.workers, part.workers)
        self.share = len(self.own_lanes) / (self.lanes or part.workers)
        # Numbers below this were begun by an earlier sitting, and are owed even when the time is up.
        self.begun_earlier = -(-len(part.settled) // len(targets))

    def everything(self) -> Iterator[tuple[Start, bool]]:
        """Each Start, without the targets on which it is settled, and whether this worker holds it."""
        owners, width = self._owners(), len(self._targets)
        for start in self._in_order():
            if start.number < self.begun_earlier:
                done = self.part.settled[start.number * width : (start.number + 1) * width]
                settled = {name for name, flag in zip(self._targets, done, strict=False) if flag}
                start = start._replace(targets=tuple(name for name in start.targets if name not in settled))
            yield start, bool(start.targets) and next(owners) == self.part.worker

    def own(self) -> Iterator[Start]:
        return (start for start, is_own in self.everything() if is_own)

    def owed(self) -> list[Start]:
        near = takewhile(lambda start: start.number < self.begun_earlier + self._load.block, self.own())
        return [start for start in near if start.number < self.begun_earlier]

    def _owners(self) -> Iterator[int]:
        """Each round gives a worker as many Starts as it has lanes.

        Rounds are shuffled, or a worker would keep step with the personas, and in a timed run
        the one with the short conversations would hold far more of them.
        """
        workers, chance = self.part.workers, Random(0)
        owners = [lane % workers for lane in range(self.lanes or workers)]
        while True:
            if workers > 1:
                chance.shuffle(owners)
            yield from owners

    def _in_order(self) -> Iterator[Start]:
        first, total, targets = self.part.first_number, self._conversations, self._targets
        size = self._load.block if self.alternating else 1
        for lap, low in enumerate(count(first, size) if total is None else range(first, first + total, size)):
            if self.alternating:
                numbers = range(low, low + size if total is None else min(low + size, first + total))
                for place, name in enumerate(targets[::-1] if lap % 2 else targets):
                    yield from (Start(number, (name,), lap * len(targets) + place) for number in numbers)
                continue
            # Going first is worth something under a rate limit. Parity of bits shares it out evenly,
            # without keeping step with the personas as plain odd and even would.
            order = targets[::-1] if low.bit_count() % 2 else targets
            if self.lane_width == len(targets):
                yield Start(low, order)
            else:
                yield from (Start(low, (name,)) for name in order)
