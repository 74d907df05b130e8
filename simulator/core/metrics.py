"""The one table of metrics: each one's kind, label and good direction, and where it can be used.

docs/data.md has the exact definitions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Literal

from simulator.core.endings import BOT_OUTCOMES, CAUSES

Kind = Literal["ms", "share", "number", "money"]

# The direction in which a metric is better.
LOWER, NEITHER, HIGHER = -1, 0, 1
QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
STATISTICS = (*QUANTILES, "mean", "min", "max")


class Use(Flag):
    THRESHOLDS = auto()
    CAPACITY = auto()  # as a threshold of `capacity`
    ABORT_WHEN = auto()
    COMPARE = auto()


@dataclass(frozen=True)
class Metric:
    """A row of `FIGURES`, such as `ttft_ms`, or one value of it, such as `ttft_ms.p95`."""

    name: str
    kind: Kind
    good: int
    uses: Use
    label: str
    explanation: str
    # What follows the dot in the names of its values.
    parts: Literal["statistics", "outcomes", "causes", "criteria"] | None = None
    # Its name inside a sentence, as in "worse in latency".
    topic: str = ""

    @property
    def figure(self) -> str:
        return self.name.partition(".")[0]

    @property
    def part(self) -> str:
        return self.name.partition(".")[2]

    @property
    def quantile(self) -> float | None:
        return None if self.kind == "share" else QUANTILES.get(self.part)


@dataclass(frozen=True)
class Ending:
    label: str
    good: int = NEITHER
    topic: str = ""


_RUN = Use.THRESHOLDS | Use.CAPACITY
_COMPARED = _RUN | Use.COMPARE
_ALL = _COMPARED | Use.ABORT_WHEN

# fmt: off
FIGURES = {figure.name: figure for figure in (
    Metric("ttft_ms", "ms", LOWER, _ALL, "First token",
           "The time until the first text of a reply appears.", "statistics", "time to first token"),
    Metric("latency_ms", "ms", LOWER, _ALL, "Whole reply",
           "The time until a reply is complete.", "statistics", "latency"),
    Metric("queue_ms", "ms", LOWER, _COMPARED, "Queue before workflow",
           "The time until Dify starts to work on a message.", "statistics"),
    Metric("first_reasoning_ms", "ms", LOWER, _COMPARED, "First reasoning",
           "The time until the bot's model starts to reason.", "statistics"),
    Metric("max_gap_ms", "ms", LOWER, _COMPARED, "Longest pause in a reply",
           "The longest time between two pieces of one reply.", "statistics"),
    Metric("connect_ms", "ms", LOWER, _COMPARED, "Connecting",
           "The time to get a connection, before a message is sent.", "statistics"),
    Metric("persona_ms", "ms", NEITHER, _COMPARED, "Persona writing (not the bot)",
           "The time that the persona took to write a message.", "statistics"),
    Metric("late_ms", "ms", NEITHER, _COMPARED, "Sent late by (not the bot)",
           "How long after its planned time a message was sent.", "statistics"),
    Metric("error_rate", "share", LOWER, _ALL, "Error rate",
           "The share of requests that failed.", topic="errors"),
    Metric("conversation_error_rate", "share", LOWER, _ALL, "Failed conversations",
           "The share of conversations that ended in a failure of the bot.", topic="errors"),
    Metric("node_error_rate", "share", LOWER, _RUN, "Failed node runs",
           "The share of all Dify node runs that failed, also where a fallback took over."),
    Metric("findings", "number", LOWER, Use.THRESHOLDS, "Findings",
           "The number of things that the rules found wrong with the bot."),
    Metric("dropped_rate", "share", LOWER, _ALL, "Dropped arrivals",
           "The share of people who arrived when the concurrency cap was full."),
    Metric("turns", "number", NEITHER, _COMPARED, "Turns",
           "The number of replies in a conversation.", "statistics"),
    Metric("reply_chars", "number", NEITHER, _COMPARED, "Characters in a reply",
           "The length of a reply.", "statistics", "reply length"),
    Metric("termination", "share", NEITHER, _ALL, "Ending",
           "The share of conversations that ended in this way.", "outcomes"),
    Metric("termination_counts", "number", NEITHER, _RUN, "Count of an ending",
           "The number of conversations that ended in this way.", "causes"),
    Metric("conversations", "number", NEITHER, _RUN, "Conversations",
           "The number of conversations, without the warm-up."),
    Metric("requests", "number", NEITHER, _RUN, "Requests",
           "The number of requests, failed and resent ones included."),
    Metric("requests_per_second", "number", HIGHER, _RUN, "Requests a second",
           "How many requests were sent to the bot in a second, on average."),
    Metric("tokens_per_second", "number", HIGHER, _RUN, "Tokens a second",
           "How many tokens the bot wrote in a second, on average."),
    Metric("bot_tokens", "number", LOWER, _RUN, "Bot tokens",
           "The tokens that the bot reported, in all."),
    Metric("bot_cost", "money", LOWER, _RUN, "Bot cost",
           "The cost of the bot's replies, in all."),
    Metric("bot_tokens_per_conversation", "number", LOWER, Use.COMPARE, "Tokens per conversation",
           "The tokens that the bot reported for one conversation, on average.", topic="tokens"),
    Metric("bot_cost_per_conversation", "money", LOWER, Use.COMPARE, "Cost per conversation",
           "The cost of the bot's replies in one conversation, on average.", topic="cost"),
    Metric("persona_tokens", "number", NEITHER, _RUN, "Persona tokens",
           "The tokens that the persona model used, in all."),
    Metric("persona_cost_usd", "money", NEITHER, _RUN, "Persona cost",
           "The cost of the persona model in US dollars, in all."),
    Metric("judge", "share", HIGHER, Use.THRESHOLDS | Use.COMPARE, "Pass rate (model-judged)",
           "The share of conversations that meet this criterion, as a model judged them.", "criteria"),
    Metric("coverage.nodes", "share", HIGHER, Use.THRESHOLDS, "Nodes reached",
           "The share of the Dify app's nodes that ran at least once."),
    Metric("coverage.branches", "share", HIGHER, Use.THRESHOLDS, "Branches taken",
           "The share of the Dify app's branches that were taken at least once."),
    Metric("diversity.distinct_2", "share", HIGHER, Use.THRESHOLDS, "Distinct-2",
           "The share of word pairs in the users' messages that differ; higher is more varied."),
    Metric("diversity.compression", "number", LOWER, Use.THRESHOLDS, "Compression",
           "How well the users' messages compress; higher is more repetitive."),
    Metric("diversity.duplicate_rate", "share", LOWER, Use.THRESHOLDS, "Duplicates",
           "The share of conversations in which the user repeats another user word for word."),
)}
# What `compare` measures for each Dify node.
NODE_TIME = Metric("elapsed_ms.mean", "ms", LOWER, Use.COMPARE, "Mean time",
                   "The time that one run of a node took, on average.")
NODE_FAILURES = Metric("node_error_rate", "share", LOWER, Use.COMPARE, "Failed runs",
                       "The share of a node's runs that failed, also where a fallback took over.")
# fmt: on
NODE_METRICS = {metric.name: metric for metric in (NODE_TIME, NODE_FAILURES)}

# What a threshold can name after `nodes.TITLE.`.
_OF_ONE_NODE = (
    Metric(
        "elapsed_ms", "ms", LOWER, _RUN, "Node time", "The time that one run of a node took.", "statistics"
    ),
    replace(NODE_FAILURES, name="error_rate", uses=_RUN),
    Metric("runs", "number", NEITHER, _RUN, "Node runs", "How many times a node ran."),
)
_OF_THE_WHOLE_RUN = (
    "coverage",
    "diversity",
    "findings",
    "node_error_rate",
    "requests_per_second",
    "tokens_per_second",
)
FINDING_KINDS = (
    *("node_failed", "request_failed", "stuck", "never_closes", "gave_up", "unmet", "leak"),
    *("wrong_language", "slow_node", "dead_branch", "queueing"),
)
_ONE_FINDING = Metric(
    "findings", "number", LOWER, Use.THRESHOLDS, "Findings", "The findings of one kind or id."
)
SCOPES = ("nodes", "personas")

ENDINGS = {
    "stop_phrase": Ending("Reached the closing phrase", HIGHER, "reaching the stop phrase"),
    "persona_done": Ending("The person finished", topic="people finishing"),
    "persona_gave_up": Ending("The person gave up", LOWER, "people giving up"),
    "script_end": Ending("The script ended", topic="scripts running out"),
    "max_turns": Ending("Reached the turn limit", LOWER, "hitting the turn limit"),
    "loop": Ending("The bot repeated itself", LOWER, "loops"),
    "paused": Ending("The bot waits for a human's input", topic="pauses for input"),
    "http_error": Ending("HTTP error", LOWER),
    "rate_limited": Ending("Refused by a rate limit", LOWER),
    "bot_error": Ending("The bot reported an error", LOWER),
    "timeout": Ending("Timed out", LOWER),
    "connection_error": Ending("The connection failed", LOWER),
    "invalid_response": Ending("Unreadable reply", LOWER),
    "empty_reply": Ending("Empty reply", LOWER),
    "conversation_lost": Ending("The bot lost the conversation", LOWER),
    "persona_error": Ending("The persona model failed"),
    "dropped": Ending("Dropped at the concurrency cap"),
    "cancelled": Ending("Cut off by the end of the run"),
    "budget": Ending("Cut off by the budget"),
    "simulator_error": Ending("The simulator failed"),
}
TIMINGS = tuple(name for name, figure in FIGURES.items() if figure.kind == "ms")


def metrics_for(use: Use, criteria: Iterable[str] = ()) -> dict[str, Metric]:
    """Every metric that has this use, by dotted name. `criteria` are the judge's."""
    criteria = tuple(criteria)
    every = (metric for figure in FIGURES.values() for metric in _values_of(figure, criteria))
    return {metric.name: metric for metric in every if use in metric.uses}


def metrics_of_one(scope: str, criteria: Iterable[str] = ()) -> dict[str, Metric]:
    """What a threshold can say of one of the `nodes` or `personas`, by the name that follows its own."""
    if scope == "nodes":
        of_node = (metric for figure in _OF_ONE_NODE for metric in _values_of(figure, ()))
        return {metric.name: metric for metric in of_node if metric.part != "n"}
    every = metrics_for(Use.THRESHOLDS, criteria).items()
    return {name: metric for name, metric in every if metric.figure not in _OF_THE_WHOLE_RUN}


def metric_named(name: str) -> Metric:
    """By dotted name, or a figure by its own. Any `judge.` name is a criterion. Raises KeyError."""
    if name.startswith("findings."):
        return _ONE_FINDING
    if (scope := name.partition(".")[0]) in SCOPES:
        known = metrics_of_one(scope, [name.rpartition(".judge.")[2]])
        metric = known[max((end for end in known if name.endswith(f".{end}")), key=len, default="")]
        return replace(metric, uses=metric.uses & _RUN)
    if name in FIGURES:
        return FIGURES[name]
    figure, _, part = name.partition(".")
    return {metric.name: metric for metric in _values_of(FIGURES[figure], [part])}[name]


def _values_of(figure: Metric, criteria: Iterable[str]) -> Iterator[Metric]:
    def value(part: str, label: str) -> Metric:
        return replace(figure, name=f"{figure.name}.{part}", label=label, parts=None)

    if figure.parts == "statistics":
        for statistic in STATISTICS:
            metric = value(statistic, f"{figure.label}, {statistic}")
            # One extreme value has no confidence interval.
            is_extreme = statistic in ("min", "max")
            yield replace(metric, uses=figure.uses & ~Use.COMPARE) if is_extreme else metric
        if figure.kind == "ms":
            yield replace(value("n", f"{figure.label}, samples"), kind="number", good=NEITHER, uses=_RUN)
    elif figure.parts == "criteria":
        yield from (value(criterion, f"{criterion} (model-judged)") for criterion in criteria)
    elif figure.parts:
        for cause in BOT_OUTCOMES if figure.parts == "outcomes" else CAUSES:
            ending = ENDINGS[cause]
            yield replace(
                value(cause, ending.label), good=ending.good, topic=ending.topic or f"{cause} endings"
            )
    else:
        yield figure
