"""The running total of tokens and money, against the scenario's `budget`."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from simulator.core.language import english
from simulator.core.records import Spend
from simulator.errors import BudgetSpent

_BYTES_PER_TOKEN = 3


def estimated_tokens(text: str) -> int:
    """For a message whose usage nobody reported."""
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN + 4


class Limits(Protocol):
    @property
    def tokens(self) -> int | None: ...

    @property
    def usd(self) -> float | None: ...


class Cost(NamedTuple):
    """What one turn or call is expected to use."""

    tokens: float
    usd: float


@dataclass
class Budget:
    """Check before a call and charge after it: the overshoot is then at most the calls in flight."""

    limits: Limits | None = None
    earlier: Spend = field(default_factory=Spend)
    # This worker's part of what `earlier` left.
    share: float = 1.0
    model: Spend = field(default_factory=Spend)
    bot: Spend = field(default_factory=Spend)
    # Requests to the bot that were cut off before it said what they used.
    cut_off: int = 0

    @property
    def is_limited(self) -> bool:
        return bool(self.limits and (self.limits.tokens or self.limits.usd))

    @property
    def caps_dollars(self) -> bool:
        return bool(self.limits and self.limits.usd)

    def exhausted(self) -> str | None:
        """The key of the limit that has been reached, if any."""
        if self.limits is None:
            return None
        tokens, usd = self.limits.tokens, self.limits.usd
        if tokens and self.model.tokens + self.bot.tokens >= (tokens - self.earlier.tokens) * self.share:
            return "budget.tokens"
        if usd and self.model.usd + self.bot.usd >= (usd - self.earlier.usd) * self.share:
            return "budget.usd"
        return None

    def covers(self, cost: Cost) -> float:
        """How many times the rest of the budget pays for `cost`."""
        return min(self._times(cost).values(), default=math.inf)

    def tightest(self, cost: Cost) -> str:
        times = self._times(cost)
        return min(times, key=times.__getitem__)

    def _times(self, cost: Cost) -> dict[str, float]:
        limits, times = self.limits, {}
        if limits and limits.tokens and cost.tokens:
            left = (limits.tokens - self.earlier.tokens) * self.share - self.model.tokens - self.bot.tokens
            times["budget.tokens"] = left / cost.tokens
        if limits and limits.usd and cost.usd:
            left = (limits.usd - self.earlier.usd) * self.share - self.model.usd - self.bot.usd
            # Rounded, or the error of a sum of prices would decide whether the last conversation fits.
            times["budget.usd"] = round(left / cost.usd, 6)
        return times

    def check(self) -> None:
        if key := self.exhausted():
            raise BudgetSpent(english("`{key}` is spent. To go on, raise it with --set {key}=N.", key=key))
