"""`load.abort_when`, checked against each target's recent requests and endings."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from simulator.core import clock
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.events import ConversationEnded, Subscription, TurnFinished, WorkerEvent
from simulator.core.recent import Recent, nearest_quantile
from simulator.core.records import Turn
from simulator.scenario.rules import QUANTILES, Rule, parse_rule

_FEWEST_TO_ABORT = 20
_QUANTILES = {**QUANTILES, "min": 0.0, "max": 1.0}


class AbortRules:
    def __init__(self, texts: Sequence[str]) -> None:
        self._rules = [parse_rule(text) for text in texts]
        self.subscription = Subscription.to(TurnFinished, ConversationEnded) if texts else Subscription()
        self._requests: defaultdict[str, Recent[Turn]] = defaultdict(Recent)
        self._endings: defaultdict[str, Recent[str]] = defaultdict(Recent)

    def check(self, events: Sequence[WorkerEvent]) -> str | None:
        """Takes new events. Returns why the run must stop, if a rule is now true."""
        if not (self._rules and events):
            return None
        now = clock.now()
        for event in events:
            if isinstance(event, TurnFinished) and event.turn.error != "cancelled":
                self._requests[event.target].add(now, event.turn)
            elif isinstance(event, ConversationEnded):
                self._endings[event.row.target].add(now, event.row.termination)
        targets = self._requests.keys() | self._endings.keys()
        reasons = (self._reason(rule, target) for rule in self._rules for target in targets)
        return next(filter(None, reasons), None)

    def _reason(self, rule: Rule, target: str) -> str | None:
        values = self._values(rule, target)
        if len(values) < _FEWEST_TO_ABORT:
            return None
        quantile = _QUANTILES.get(rule.statistic)
        value = fmean(values) if quantile is None else nearest_quantile(values, quantile)
        if not rule.holds(value):
            return None
        shown = f"{value:,.0f} ms" if rule.figure.endswith("_ms") else f"{value:.0%}"
        return f"`abort_when: {rule.text}` held: {shown} over the last {len(values)}."

    def _values(self, rule: Rule, target: str) -> list[float]:
        requests, endings = self._requests[target].items(), self._endings[target].items()
        if rule.figure == "error_rate":
            return [turn.error is not None for turn in requests]
        if rule.figure in ("ttft_ms", "latency_ms"):
            timings = (getattr(turn, rule.figure) for turn in requests if not turn.error)
            return [timing for timing in timings if timing is not None]
        if rule.figure == "dropped_rate":
            return [cause == "dropped" for cause in endings]
        counted = BOT_FAILURES if rule.figure == "conversation_error_rate" else (rule.statistic,)
        return [cause in counted for cause in endings if cause in BOT_OUTCOMES]
