"""The one table of metrics: each one's kind, label and good direction, and where it can be used.

docs/data.md has the exact definitions. Labels, explanations and topics are shown with `translate`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import lru_cache
from typing import Literal

from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.core.language import english

Kind = Literal["ms", "share", "number", "money"]

# The direction in which a metric is better.
LOWER, NEITHER, HIGHER = -1, 0, 1
QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
STATISTICS = (*QUANTILES, "mean", "min", "max")
# With no threshold on speed, 95% of the replies should begin within this time.
DEFAULT_WAIT_MS = 10_000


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
    Metric("ttft_ms", "ms", LOWER, _ALL, english("First token"),
           english("The time until the first text of a reply appears."),
           "statistics", english("time to first token")),
    Metric("latency_ms", "ms", LOWER, _ALL, english("Whole reply"),
           english("The time until a reply is complete."), "statistics", english("latency")),
    Metric("queue_ms", "ms", LOWER, _COMPARED, english("Queue before workflow"),
           english("The time until Dify starts to work on a message."), "statistics"),
    Metric("first_reasoning_ms", "ms", LOWER, _COMPARED, english("First reasoning"),
           english("The time until the bot's model starts to reason."), "statistics"),
    Metric("max_gap_ms", "ms", LOWER, _COMPARED, english("Longest pause in a reply"),
           english("The longest time between two pieces of one reply."), "statistics"),
    Metric("connect_ms", "ms", LOWER, _COMPARED, english("Connecting"),
           english("The time to get a connection, before a message is sent."), "statistics"),
    Metric("persona_ms", "ms", NEITHER, _COMPARED, english("Persona writing (not the bot)"),
           english("The time that the persona took to write a message."), "statistics"),
    Metric("late_ms", "ms", NEITHER, _COMPARED, english("Sent late by (not the bot)"),
           english("How long after its planned time a message was sent."), "statistics"),
    Metric("error_rate", "share", LOWER, _ALL, english("Error rate"),
           english("The share of requests that failed."), topic=english("errors")),
    Metric("conversation_error_rate", "share", LOWER, _ALL, english("Failed conversations"),
           english("The share of conversations that ended in a failure of the bot."),
           topic=english("failed conversations")),
    Metric("node_error_rate", "share", LOWER, _RUN, english("Failed node runs"),
           english("The share of all Dify node runs that failed, also where a fallback took over.")),
    Metric("no_answer_rate", "share", LOWER, _COMPARED, english("Replies with no answer"),
           english("The share of replies that only say that the bot does not know, cannot help or had an "
                   "error."), topic=english("replies with no answer")),
    Metric("findings", "number", LOWER, Use.THRESHOLDS, english("Findings"),
           english("The number of things that the rules found wrong with the bot.")),
    Metric("dropped_rate", "share", LOWER, _ALL, english("Dropped arrivals"),
           english("The share of people who arrived when the concurrency cap was full.")),
    Metric("turns", "number", NEITHER, _COMPARED, english("Turns"),
           english("The number of replies in a conversation."), "statistics"),
    Metric("reply_chars", "number", NEITHER, _COMPARED, english("Characters in a reply"),
           english("The length of a reply."), "statistics", english("reply length")),
    Metric("termination", "share", NEITHER, _ALL, english("Ending"),
           english("The share of conversations that ended in this way."), "outcomes"),
    Metric("termination_counts", "number", NEITHER, _RUN, english("Count of an ending"),
           english("The number of conversations that ended in this way."), "causes"),
    Metric("conversations", "number", NEITHER, _RUN, english("Conversations"),
           english("The number of conversations, without the warm-up.")),
    Metric("requests", "number", NEITHER, _RUN, english("Requests"),
           english("The number of requests, failed and resent ones included.")),
    Metric("requests_per_second", "number", HIGHER, _RUN, english("Requests a second"),
           english("How many requests were sent to the bot in a second, on average.")),
    Metric("goodput", "number", HIGHER, _RUN, english("Good replies a second"),
           english("How many replies in a second came within the time limit, and were not found wrong.")),
    Metric("tokens_per_second", "number", HIGHER, _RUN, english("Tokens a second"),
           english("How many tokens the bot wrote in a second, on average.")),
    Metric("bot_tokens", "number", LOWER, _RUN, english("Bot tokens"),
           english("The tokens that the bot reported, in all.")),
    Metric("bot_cost", "money", LOWER, _RUN, english("Bot cost"),
           english("The cost of the bot's replies, in all.")),
    Metric("bot_tokens_per_conversation", "number", LOWER, Use.COMPARE, english("Tokens per conversation"),
           english("The tokens that the bot reported for one conversation, on average."),
           topic=english("tokens")),
    Metric("bot_cost_per_conversation", "money", LOWER, Use.COMPARE, english("Cost per conversation"),
           english("The cost of the bot's replies in one conversation, on average."), topic=english("cost")),
    Metric("persona_tokens", "number", NEITHER, _RUN, english("Persona tokens"),
           english("The tokens that the persona model used, in all.")),
    Metric("persona_cost_usd", "money", NEITHER, _RUN, english("Persona cost"),
           english("The cost of the persona model in US dollars, in all.")),
    Metric("judge", "share", HIGHER, Use.THRESHOLDS | Use.COMPARE, english("Pass rate (model-judged)"),
           english("The share of conversations that meet this criterion, as a model judged them."),
           "criteria"),
    Metric("answers.right", "share", HIGHER, _COMPARED, english("Right answers"),
           english("The share of askings that got the expected answer."), topic=english("right answers")),
    Metric("answers.always_right", "share", HIGHER, Use.THRESHOLDS, english("Right every time"),
           english("The share of questions that were answered right in every asking.")),
    Metric("answers.wrong", "share", LOWER, _RUN, english("Wrong answers"),
           english("The share of askings that got a wrong answer.")),
    Metric("answers.no_answer", "share", LOWER, _RUN, english("Missing answers"),
           english("The share of askings at which the bot said that it has no answer, but should have one.")),
    Metric("answers.unchecked", "share", LOWER, Use.THRESHOLDS, english("Unchecked answers"),
           english("The share of askings that nothing could grade, or that got no reply.")),
    Metric("answers.n", "number", NEITHER, Use.THRESHOLDS, english("Askings"),
           english("How many times a question was asked, in all.")),
    Metric("coverage.nodes", "share", HIGHER, Use.THRESHOLDS, english("Nodes reached"),
           english("The share of the Dify app's nodes that ran at least once.")),
    Metric("coverage.branches", "share", HIGHER, Use.THRESHOLDS, english("Branches taken"),
           english("The share of the Dify app's branches that were taken at least once.")),
    Metric("diversity.distinct_2", "share", HIGHER, Use.THRESHOLDS, english("Distinct-2"),
           english("The share of word pairs in the users' messages that differ; higher is more varied.")),
    Metric("diversity.compression", "number", LOWER, Use.THRESHOLDS, english("Compression"),
           english("How well the users' messages compress; higher is more repetitive.")),
    Metric("diversity.duplicate_rate", "share", LOWER, Use.THRESHOLDS, english("Duplicates"),
           english("The share of conversations in which the user repeats another user word for word.")),
    Metric("realism.score", "share", HIGHER, Use.THRESHOLDS, english("Realism"),
           english("How close the users' messages are to the real logs in form, not in meaning. "
                   "1 is equal, and 0.5 means that the features differ twofold on average.")),
)}
# What `compare` measures for each Dify node.
NODE_TIME = Metric("elapsed_ms.mean", "ms", LOWER, Use.COMPARE, english("Mean time"),
                   english("The time that one run of a node took, on average."))
NODE_FAILURES = Metric("node_error_rate", "share", LOWER, Use.COMPARE, english("Failed runs"),
                       english("The share of a node's runs that failed, also where a fallback took over."))
# fmt: on
NODE_METRICS = {metric.name: metric for metric in (NODE_TIME, NODE_FAILURES)}

# What a threshold can name after `nodes.TITLE.`.
_OF_ONE_NODE = (
    Metric(
        "elapsed_ms",
        "ms",
        LOWER,
        _RUN,
        english("Node time"),
        english("The time that one run of a node took."),
        "statistics",
    ),
    replace(NODE_FAILURES, name="error_rate", uses=_RUN),
    Metric("runs", "number", NEITHER, _RUN, english("Node runs"), english("How many times a node ran.")),
)
_OF_THE_WHOLE_RUN = (
    "coverage",
    "diversity",
    "findings",
    "goodput",
    "node_error_rate",
    "realism",
    "requests_per_second",
    "tokens_per_second",
)
_ONE_FINDING = Metric(
    "findings",
    "number",
    LOWER,
    Use.THRESHOLDS,
    english("Findings"),
    english("The findings of one kind or id."),
)
SCOPES = ("nodes", "personas")

# What rules can find wrong with one reply, the worst first.
FAULTS = {
    "cross_talk": english("Another person's data"),
    "no_answer": english("No answer"),
    "wrong": english("Wrong answer"),
    "cut_off": english("Cut off"),
    "empty_search": english("Search found nothing"),
}

ENDINGS = {
    "stop_phrase": Ending(english("Reached the closing phrase"), HIGHER, english("reaching the stop phrase")),
    "persona_done": Ending(english("The person finished"), topic=english("people finishing")),
    "persona_gave_up": Ending(english("The person gave up"), LOWER, english("people giving up")),
    "script_end": Ending(english("The script ended"), topic=english("scripts running out")),
    "max_turns": Ending(english("Reached the turn limit"), LOWER, english("hitting the turn limit")),
    "loop": Ending(english("The bot repeated itself"), LOWER, english("loops")),
    "paused": Ending(english("The bot waits for a human's input"), topic=english("pauses for input")),
    "http_error": Ending(english("HTTP error"), LOWER),
    "rate_limited": Ending(english("Refused by a rate limit"), LOWER),
    "bot_error": Ending(english("The bot reported an error"), LOWER),
    "timeout": Ending(english("Timed out"), LOWER),
    "connection_error": Ending(english("The connection failed"), LOWER),
    "invalid_response": Ending(english("Unreadable reply"), LOWER),
    "empty_reply": Ending(english("Empty reply"), LOWER),
    "conversation_lost": Ending(english("The bot lost the conversation"), LOWER),
    "persona_error": Ending(english("The persona model failed")),
    "dropped": Ending(english("Dropped at the concurrency cap")),
    "cancelled": Ending(english("Cut off by the end of the run")),
    "budget": Ending(english("Cut off by the budget")),
    "simulator_error": Ending(english("The simulator failed")),
}
TIMINGS = tuple(name for name, figure in FIGURES.items() if figure.kind == "ms")


def metrics_for(use: Use, criteria: Iterable[str] = ()) -> dict[str, Metric]:
    """Every metric that has this use, by dotted name. `criteria` are the judge's."""
    return {metric.name: metric for metric in _every_metric(tuple(criteria)) if use in metric.uses}


@lru_cache(maxsize=8)
def _every_metric(criteria: tuple[str, ...]) -> tuple[Metric, ...]:
    return tuple(metric for figure in FIGURES.values() for metric in _values_of(figure, criteria))


def metrics_of_one(scope: str, criteria: Iterable[str] = ()) -> dict[str, Metric]:
    """What a threshold can say of one of the `nodes` or `personas`, by the name that follows its own."""
    if scope == "nodes":
        of_node = (metric for figure in _OF_ONE_NODE for metric in _values_of(figure, ()))
        return {metric.name: metric for metric in of_node if metric.part != "n"}
    every = metrics_for(Use.THRESHOLDS, criteria).items()
    return {name: metric for name, metric in every if metric.figure not in _OF_THE_WHOLE_RUN}


@lru_cache(maxsize=256)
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


def _with_statistic(label: str, statistic: str) -> str:
    return {
        "p50": english("{label}, p50", label=label),
        "p90": english("{label}, p90", label=label),
        "p95": english("{label}, p95", label=label),
        "p99": english("{label}, p99", label=label),
        "mean": english("{label}, mean", label=label),
        "min": english("{label}, min", label=label),
        "max": english("{label}, max", label=label),
    }[statistic]


def _values_of(figure: Metric, criteria: Iterable[str]) -> Iterator[Metric]:
    def value(part: str, label: str) -> Metric:
        return replace(figure, name=f"{figure.name}.{part}", label=label, parts=None)

    if figure.parts == "statistics":
        for statistic in STATISTICS:
            metric = value(statistic, _with_statistic(figure.label, statistic))
            # One extreme value has no confidence interval.
            is_extreme = statistic in ("min", "max")
            yield replace(metric, uses=figure.uses & ~Use.COMPARE) if is_extreme else metric
        if figure.kind == "ms":
            yield replace(
                value("n", english("{label}, samples", label=figure.label)),
                kind="number",
                good=NEITHER,
                uses=_RUN,
            )
    elif figure.parts == "criteria":
        yield from (
            value(criterion, english("{criterion} (model-judged)", criterion=criterion))
            for criterion in criteria
        )
    elif figure.parts:
        for cause in BOT_OUTCOMES if figure.parts == "outcomes" else CAUSES:
            ending = ENDINGS[cause]
            yield replace(
                value(cause, ending.label),
                good=ending.good,
                topic=ending.topic,
            )
    else:
        yield figure
