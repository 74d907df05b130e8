"""When a step of `capacity` has shown enough, so that no more of it is paid for."""

from collections import Counter
from collections.abc import Sequence

from simulator.core.events import Subscription, TurnFinished
from simulator.core.metrics import QUANTILES
from simulator.core.records import Turn
from simulator.engine.state import WorkerUpdate
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.rules import Rule

# A step has clearly failed once it has this many times the bad requests that the whole of it may have.
_MARGIN, _FEWEST_BAD = 1.2, 10
# Of the measured time. Before that, the rate of requests is not known.
_SHORTEST = 0.15


class StepWatch:
    subscription = Subscription.to(TurnFinished)

    def __init__(self, load: LoadSettings, rules: Sequence[Rule], *, drains: bool) -> None:
        """With `drains`, a step that has not failed lets its conversations run to their end."""
        self._warm_up, self._drains = load.warm_up, drains
        self._planned = self.seconds = (load.duration or 0) - load.warm_up
        self._allowed = {rule: share for rule in rules if (share := _allowed_share(rule)) is not None}
        self._bad: Counter[Rule] = Counter()
        self._requests = 0
        self._failed = False

    def is_over(self, update: WorkerUpdate) -> bool:
        elapsed = update.checkpoint.position - self._warm_up
        if self._failed or elapsed >= self._planned:
            return self._failed or not self._drains
        for event in update.events if elapsed > 0 else ():
            if isinstance(event, TurnFinished):
                self._requests += 1
                if event.turn.measured:
                    self._bad.update(rule for rule in self._allowed if _is_bad(rule, event.turn))
        if elapsed < _SHORTEST * self._planned:
            return False
        in_all = self._requests * self._planned / elapsed
        if any(
            n >= max(_MARGIN * self._allowed[rule] * in_all, _FEWEST_BAD) for rule, n in self._bad.items()
        ):
            self._failed, self.seconds = True, elapsed
        return self._failed


def _allowed_share(rule: Rule) -> float | None:
    if not rule.is_upper_limit:
        return None
    if rule.figure in ("ttft_ms", "latency_ms", "queue_ms") and rule.statistic in QUANTILES:
        return 1 - QUANTILES[rule.statistic]
    return rule.limit if rule.metric == "error_rate" else None


def _is_bad(rule: Rule, turn: Turn) -> bool:
    if rule.metric == "error_rate":
        return turn.error not in (None, "cancelled")
    wait = getattr(turn, rule.figure)
    return not turn.error and wait is not None and not rule.holds(wait)
