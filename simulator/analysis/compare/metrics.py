"""What can be compared. Each metric is a mean or a percentile of values that belong to conversations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.errors import InputError, did_you_mean
from simulator.scenario.rules import QUANTILES, TIMINGS, metric_kinds

Kind = Literal["ms", "share", "number", "money"]

LOWER, NEITHER, HIGHER = -1, 0, 1
RELATIVE_MARGIN, SHARE_MARGIN = 0.05, 0.02
ERROR_RATES = ("error_rate", "conversation_error_rate")
TOKENS, COST = "bot_tokens_per_conversation", "bot_cost_per_conversation"

_NOT_THE_BOTS = ("persona_ms", "late_ms")
_GOOD_ENDINGS = {"stop_phrase": HIGHER} | dict.fromkeys(
    ("persona_gave_up", "max_turns", "loop", *BOT_FAILURES), LOWER
)


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    good: int
    """The direction in which it is better."""

    @property
    def figure(self) -> str:
        return self.name.partition(".")[0]

    @property
    def part(self) -> str:
        return self.name.partition(".")[2]

    @property
    def quantile(self) -> float | None:
        return None if self.kind == "share" else QUANTILES.get(self.part)

    @property
    def is_spending(self) -> bool:
        return self.name in (TOKENS, COST)

    @property
    def counts_failures(self) -> bool:
        return self.name in ERROR_RATES or (self.figure == "termination" and self.part in BOT_FAILURES)


def known_metrics(criteria: Iterable[str] = ()) -> dict[str, Metric]:
    statistics = (*QUANTILES, "mean")
    metrics = [
        *(
            Metric(f"{timing}.{statistic}", "ms", NEITHER if timing in _NOT_THE_BOTS else LOWER)
            for timing in TIMINGS
            for statistic in statistics
        ),
        *(Metric(name, "share", LOWER) for name in (*ERROR_RATES, "dropped_rate")),
        *(Metric(f"{name}.{s}", "number", NEITHER) for name in ("turns", "reply_chars") for s in statistics),
        *(Metric(f"termination.{c}", "share", _GOOD_ENDINGS.get(c, NEITHER)) for c in BOT_OUTCOMES),
        Metric(TOKENS, "number", LOWER),
        Metric(COST, "money", LOWER),
        *(Metric(f"judge.{criterion}", "share", HIGHER) for criterion in criteria),
    ]
    return {metric.name: metric for metric in metrics}


def default_metrics(endings: Iterable[str], criteria: Sequence[str]) -> list[Metric]:
    """`endings` are those that occurred: a row for each of the others would say nothing."""
    known, seen = known_metrics(criteria), set(endings)
    names = [
        *(f"{timing}.{statistic}" for timing in ("ttft_ms", "latency_ms") for statistic in ("p50", "p95")),
        *ERROR_RATES,
        "turns.mean",
        *(f"termination.{cause}" for cause in BOT_OUTCOMES if cause in seen),
        "reply_chars.mean",
        TOKENS,
        COST,
        *(f"judge.{criterion}" for criterion in criteria),
    ]
    return [known[name] for name in names]


def named_metrics(names: Sequence[str], criteria: Sequence[str]) -> list[Metric]:
    known = known_metrics(criteria)
    for name in names:
        if name not in known:
            raise InputError(f"--metric {name[:80]}: {_why_not(name, known)}")
    return [known[name] for name in dict.fromkeys(names)]


def _why_not(name: str, known: dict[str, Metric]) -> str:
    figure, _, part = name.partition(".")
    if f"{name}_per_conversation" in known:
        return f"a total grows with the number of conversations. Use `{name}_per_conversation`."
    if f"{name}.p95" in known:
        return f"it needs a statistic, as in `{name}.p50` or `{name}.p95`."
    if part in ("min", "max") and f"{figure}.p99" in known:
        return f"one extreme value has no interval. Use a percentile, such as `{figure}.p99`."
    if figure == "judge":
        criteria = [metric for metric in known if metric.startswith("judge.")]
        if not criteria:
            return "nothing has been judged. Run `doppelsim judge` on the run first."
        return f"the judged criteria are {', '.join(criteria)}."
    if name in metric_kinds():
        return "it describes a whole run and not its conversations, so read it in `doppelsim report`."
    return f"there is no such metric.{did_you_mean(name, known) or ' Try `latency_ms.p95` or `error_rate`.'}"
