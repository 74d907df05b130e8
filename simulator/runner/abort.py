"""`load.abort_when`, checked against each target's recent requests and endings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.events import ConversationEnded, Subscription, TurnFinished, WorkerEvent
from simulator.core.language import english
from simulator.core.metrics import ENDINGS, QUANTILES
from simulator.core.records import Turn
from simulator.core.timing import clock
from simulator.core.timing.recent import Recent, nearest_quantile
from simulator.scenario.rules import Rule, parse_rule

_FEWEST_TO_ABORT = 20
_QUANTILES = {**QUANTILES, "min": 0.0, "max": 1.0}


@dataclass
class _Request:
    turn: Turn
    # By timing: what the person had waited by then. Empty once the message was resent.
    waits: dict[str, float | None]


class AbortRules:
    def __init__(self, texts: Sequence[str]) -> None:
        # Imported here, because workers import this module and must not load polars.
        from simulator.analysis.figures.waits import LiveWaits

        self._rules = [parse_rule(text) for text in texts]
        self.subscription = Subscription.to(TurnFinished, ConversationEnded) if texts else Subscription()
        self._requests: defaultdict[str, Recent[_Request]] = defaultdict(Recent)
        self._endings: defaultdict[str, Recent[str]] = defaultdict(Recent)
        self._waits = LiveWaits()
        self._last_failure: dict[tuple[str, int], _Request] = {}

    def check(self, events: Sequence[WorkerEvent]) -> str | None:
        """Takes new events. Returns why the run must stop, if a rule is now true."""
        if not (self._rules and events):
            return None
        now = clock.now()
        for event in events:
            if isinstance(event, TurnFinished) and event.turn.error != "cancelled":
                self._add_request(now, event)
            elif isinstance(event, ConversationEnded):
                self._endings[event.row.target].add(now, event.row.termination)
                self._waits.forget(key := (event.row.target, event.row.conversation))
                self._last_failure.pop(key, None)
        targets = self._requests.keys() | self._endings.keys()
        reasons = (self._reason(rule, target) for rule in self._rules for target in targets)
        return next(filter(None, reasons), None)

    def _add_request(self, now: float, event: TurnFinished) -> None:
        key = event.target, event.conversation
        if resent := self._last_failure.pop(key, None):
            resent.waits = {}
        request = _Request(event.turn, self._waits.add(key, event.turn))
        if event.turn.error:
            self._last_failure[key] = request
        self._requests[event.target].add(now, request)

    def _reason(self, rule: Rule, target: str) -> str | None:
        values = self._values(rule, target)
        if len(values) < _FEWEST_TO_ABORT:
            return None
        quantile = _QUANTILES.get(rule.statistic)
        value = fmean(values) if quantile is None else nearest_quantile(values, quantile)
        return _in_words(rule, value, len(values)) if rule.holds(value) else None

    def _values(self, rule: Rule, target: str) -> list[float]:
        requests, endings = self._requests[target].items(), self._endings[target].items()
        if rule.figure == "error_rate":
            return [request.turn.error is not None for request in requests]
        if rule.figure in ("ttft_ms", "latency_ms"):
            # A quick failure is left out, because it would make the bot look faster.
            return [
                wait
                for request in requests
                if (wait := request.waits.get(rule.figure)) is not None
                and (not request.turn.error or (not rule.is_upper_limit and rule.holds(wait)))
            ]
        if rule.figure == "dropped_rate":
            return [cause == "dropped" for cause in endings]
        counted = BOT_FAILURES if rule.figure == "conversation_error_rate" else (rule.statistic,)
        return [cause in counted for cause in endings if cause in BOT_OUTCOMES]


def _in_words(rule: Rule, value: float, count: int) -> str:
    if rule.figure.endswith("_ms"):
        why = english("people waited {value:,.0f} ms in the last {count} requests", value=value, count=count)
    elif rule.figure == "error_rate":
        why = english("{value:.0%} of the last {count} requests failed", value=value, count=count)
    elif rule.figure == "conversation_error_rate":
        why = english("{value:.0%} of the last {count} conversations failed", value=value, count=count)
    else:
        ending = ENDINGS["dropped" if rule.figure == "dropped_rate" else rule.statistic].label
        why = english(
            "{value:.0%} of the last {count} conversations ended as “{ending}”",
            value=value,
            count=count,
            ending=ending,
        )
    return english("The run stopped itself, as it was set to, because {why}.", why=why)
