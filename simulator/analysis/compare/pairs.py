"""Two sides brought onto the same conversations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import polars as pl

from simulator.analysis.compare.sides import Side

_CUT_OFF = pl.col("termination").is_in(["cancelled", "budget"])
# A connection is slow above this time, and this many times the baseline's slowest.
_SLOW_CONNECT_MS, _SLOWER = 500.0, 3


@dataclass(frozen=True)
class Pair:
    baseline: Side
    candidate: Side
    paired: bool
    """A number in `person` is the same person on both sides."""
    block: int | None = None
    """The conversations in a block, where the sides took turns."""
    left_out: int = 0
    """Conversations without a partner."""
    cut_off: tuple[float, float] = (0.0, 0.0)
    """For each side, the share of its conversations that the end of the run cut off."""
    apart: Literal["steady load", "stages"] | None = None
    """Set where the sides ran at different times, to the kind of load that they ran under."""

    @classmethod
    def of(
        cls,
        baseline: Side,
        candidate: Side,
        *,
        paired: bool,
        together: bool = False,
        block: int | None = None,
    ) -> Self:
        """A conversation without a partner is left out, so that both sides hold the same people."""
        sides = baseline, candidate
        lone = [
            side.conversations.join(other.conversations, on="person", how="anti")["person"]
            if paired
            else pl.Series(dtype=pl.Int64)
            for side, other in (sides, sides[::-1])
        ]
        kept = [side.without(numbers) for side, numbers in zip(sides, lone, strict=True)]
        # Partners start at once in `together`, so one with no row at all was live when the run was killed.
        lost = [
            int((~numbers.is_in(side.warm_up.implode())).sum()) if together else 0
            for side, numbers in zip(sides, lone[::-1], strict=True)
        ]
        cut_off = [
            (side.conversations.select(_CUT_OFF.sum()).item() + count)
            / max(1, len(side.conversations) + sum(lost))
            for side, count in zip(kept, lost, strict=True)
        ]
        return cls(kept[0], kept[1], paired, block, len(lone[0]) + len(lone[1]), (cut_off[0], cut_off[1]))

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.baseline, self.candidate

    @property
    def names(self) -> tuple[str, str]:
        return self.baseline.name, self.candidate.name

    @property
    def conversations(self) -> int:
        return min(len(side.conversations) for side in self.sides)

    @property
    def cut_off_excess(self) -> float:
        """Positive where the candidate lost more. What is cut off is the slow and the long."""
        return self.cut_off[1] - self.cut_off[0]

    @property
    def currencies(self) -> frozenset[str]:
        return self.baseline.currencies | self.candidate.currencies

    @cached_property
    def unequal_endings(self) -> list[str]:
        """The endings that occurred and whose rule differs. They give conversations unequal lengths."""
        ours, theirs = (side.conditions.endings for side in self.sides)
        occurred = self.baseline.endings | self.candidate.endings
        return [cause for cause in ours if cause in occurred and ours[cause] != theirs[cause]]

    @cached_property
    def connects_slowly(self) -> bool:
        """The simulator reuses connections, so a slow handshake that every user meets can miss even p95."""
        old, new = (side.turns.select(pl.col("connect_ms").max()).item() or 0.0 for side in self.sides)
        return bool(new > max(_SLOW_CONNECT_MS, _SLOWER * old))

    def over_common_turns(self) -> Self:
        """Each conversation only as far as its partner went, which treats both sides alike."""
        ours, theirs = (side.last_turns() for side in self.sides)
        last = ours.join(theirs, on="person").select("person", last=pl.min_horizontal("last", "last_right"))
        return replace(self, baseline=self.baseline.up_to(last), candidate=self.candidate.up_to(last))

    @property
    def is_scripted(self) -> bool:
        return any(side.conditions.has_scripts for side in self.sides)
