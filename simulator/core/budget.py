"""The running total of tokens and money, against the scenario's `budget`."""

from dataclasses import dataclass, field
from typing import Protocol

from simulator.core.records import Spend
from simulator.errors import BudgetSpent


class Limits(Protocol):
    @property
    def tokens(self) -> int | None: ...

    @property
    def usd(self) -> float | None: ...


@dataclass
class Budget:
    """Check before a call and charge after it: the overshoot is then at most the calls in flight."""

    limits: Limits | None = None
    earlier: Spend = field(default_factory=Spend)
    # This worker's part of what `earlier` left.
    share: float = 1.0
    model: Spend = field(default_factory=Spend)
    bot: Spend = field(default_factory=Spend)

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

    def check(self) -> None:
        if key := self.exhausted():
            raise BudgetSpent(f"`{key}` is spent. To go on, raise it with --set {key}=N.")
