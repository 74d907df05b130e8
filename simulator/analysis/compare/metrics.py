"""Which metrics are compared. Each is a mean or a percentile of values that belong to conversations."""

from collections.abc import Iterable, Sequence

from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import about, english
from simulator.core.metrics import Metric, Use, metrics_for
from simulator.errors import InputError, did_you_mean

RELATIVE_MARGIN, SHARE_MARGIN = 0.05, 0.02
ERROR_RATES = ("error_rate", "conversation_error_rate")
RIGHT_ANSWERS, NO_ANSWERS = "answers.right", "no_answer_rate"
TOKENS, COST = "bot_tokens_per_conversation", "bot_cost_per_conversation"


def is_spending(metric: Metric) -> bool:
    return metric.name in (TOKENS, COST)


def counts_failures(metric: Metric) -> bool:
    return metric.name in ERROR_RATES or (metric.figure == "termination" and metric.part in BOT_FAILURES)


def default_metrics(endings: Iterable[str], criteria: Sequence[str]) -> list[Metric]:
    """`endings` are those that occurred: a row for each of the others would say nothing."""
    known, seen = metrics_for(Use.COMPARE, criteria), set(endings)
    names = [
        NO_ANSWERS,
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
    known = metrics_for(Use.COMPARE, criteria)
    for name in names:
        if name not in known:
            raise InputError(about(f"--metric {name[:80]}", _why_not(name, known)))
    return [known[name] for name in dict.fromkeys(names)]


def _why_not(name: str, known: dict[str, Metric]) -> str:
    figure, _, part = name.partition(".")
    if f"{name}_per_conversation" in known:
        return english(
            "a total grows with the number of conversations. Use `{name}_per_conversation`.", name=name
        )
    if f"{name}.p95" in known:
        return english("it needs a statistic, as in `{name}.p50` or `{name}.p95`.", name=name)
    if part in ("min", "max") and f"{figure}.p99" in known:
        return english(
            "one extreme value has no interval. Use a percentile, such as `{figure}.p99`.", figure=figure
        )
    if figure == "judge":
        criteria = [metric for metric in known if metric.startswith("judge.")]
        if not criteria:
            return english("nothing has been judged. Run `doppelsim judge` on the run first.")
        return english("the judged criteria are {criteria}.", criteria=", ".join(criteria))
    if name in metrics_for(Use.THRESHOLDS):
        return english(
            "it describes a whole run and not its conversations, so read it in `doppelsim report`."
        )
    return english("there is no such metric.") + (
        did_you_mean(name, known) or (" " + english("Try `latency_ms.p95` or `error_rate`."))
    )
