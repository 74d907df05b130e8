"""The running total of tokens and money, against the scenario's `budget`."""

from dataclasses import dataclass, field

from simulator.errors import BudgetSpent
from simulator.records import Spend
from simulator.scenario.model import BudgetSettings


@dataclass
class Budget:
    """Check before a call and charge after it: the overshoot is then at most the calls in flight."""

    limits: BudgetSettings = field(default_factory=BudgetSettings)
    earlier: Spend = field(default_factory=Spend)
    # This worker's part of what `earlier` left.
    share: float = 1.0
    model: Spend = field(default_factory=Spend)
    bot: Spend = field(default_factory=Spend)

    def exhausted(self) -> str | None:
        """The key of the limit that has been reached, if any."""
        tokens, usd = self.limits.tokens, self.limits.usd
        if tokens and self.model.tokens + self.bot.tokens >= (tokens - self.earlier.tokens) * self.share:
            return "budget.tokens"
        if usd and self.model.usd + self.bot.usd >= (usd - self.earlier.usd) * self.share:
            return "budget.usd"
        return None

    def check(self) -> None:
        if key := self.exhausted():
            raise BudgetSpent(f"`{key}` is spent. To go on, raise it with --set {key}=N.")
