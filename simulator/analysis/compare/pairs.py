"""Two sides brought onto the same conversations."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from simulator.analysis.compare.sides import Side

_CUT_OFF = pl.col("termination").is_in(["cancelled", "budget"])


@dataclass(frozen=True)
class Pair:
    baseline: Side
    candidate: Side
    paired: bool
    """Conversation n is the same person on both sides."""
    block: int | None = None
    """The conversations in a block, where the sides took turns."""
    left_out: int = 0
    """Conversations without a partner."""
    cut_off: tuple[float, float] = (0.0, 0.0)
    """For each side, the share of its conversations that the end of the run cut off."""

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
            side.conversations.join(other.conversations, on="conversation", how="anti")["conversation"]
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
    def names(self) -> dict[str, str]:
        return {"baseline": self.baseline.name, "candidate": self.candidate.name}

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
