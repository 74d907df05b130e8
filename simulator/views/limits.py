"""What limited a capacity search, in a sentence, for the terminal and the report."""

from simulator.analysis.model import CapacityStep
from simulator.core.language import tr, tr_plural
from simulator.core.metrics import QUANTILES, metric_named
from simulator.scenario.rules import Rule, parse_rule
from simulator.views.names import metric_name
from simulator.views.text import percent


def limiting_rule(step: CapacityStep) -> Rule | None:
    """The threshold that the step missed or left undecided. A curve can draw its `limit`."""
    if step.limited_by in (None, "simulator", "answers", "canned_replies", "abort_when"):
        return None
    return parse_rule(step.limited_by or "")


def limit_sentence(step: CapacityStep) -> str:
    """Such as "At 16 people the first token took 525 ms; the limit is 500 ms for 95% of the replies." """
    people = tr_plural("{n:,} person", "{n:,} people", step.concurrency)
    if (rule := limiting_rule(step)) is None:
        return {
            "simulator": tr("At {people} the simulator reached its own limit, not the bot's.", people=people),
            "answers": tr("At {people} the answers got worse.", people=people),
            "canned_replies": tr("At {people} the replies were stuck or canned.", people=people),
            "abort_when": tr("At {people} a rule of `abort_when` stopped the step.", people=people),
        }.get(step.limited_by or "", "")
    # Without a threshold of its own, the error rate has a built-in limit.
    value = next((item.value for item in step.thresholds if item.rule == rule.text), step.error_rate)
    kind = metric_named(rule.metric).kind
    limit = amount_beside(rule.limit, None, kind)
    name = f"{rule.subject}: {metric_name(rule.metric)}" if rule.subject else metric_name(rule.metric)
    if step.passed is None:
        return tr(
            "At {people} it is unclear whether “{name}” kept its limit of {limit}.",
            people=people,
            name=name,
            limit=limit,
        )
    # The figure itself meets the rule where what it leaves out, such as timeouts, caused the miss.
    if value is None or rule.holds(value):
        return tr("At {people} “{name}” missed its limit of {limit}.", people=people, name=name, limit=limit)
    return _missed(rule, name, people=people, value=amount_beside(value, rule.limit, kind), limit=limit)


def amount_beside(value: float, limit: float | None, kind: str) -> str:
    """With enough digits to tell it from the limit: 1.04% shown as 1% would seem to meet `<= 1%`."""
    scale, unit = {"ms": (1, " ms"), "share": (100, "%")}.get(kind, (1, ""))
    value, digits = value * scale, 6 if limit is None else 0 if value * scale >= 100 else 1
    while digits < 6 and round(value, digits) in (0, round((limit or 0) * scale, digits)):
        digits += 1
    text = f"{value:,.{digits}f}"
    return (text.rstrip("0").removesuffix(".") if digits else text) + unit


def _missed(rule: Rule, name: str, **values: str) -> str:
    if not rule.is_upper_limit:
        return tr("At {people} “{name}” was {value}; the threshold is {limit}.", name=name, **values)
    if rule.metric == "error_rate":
        return tr("At {people} {value} of the requests failed; the limit is {limit}.", **values)
    if rule.metric == "conversation_error_rate":
        return tr("At {people} {value} of the conversations failed; the limit is {limit}.", **values)
    if rule.figure not in ("ttft_ms", "latency_ms") or rule.statistic not in (*QUANTILES, "mean", "max"):
        return tr("At {people} “{name}” was {value}; the limit is {limit}.", name=name, **values)
    if share := QUANTILES.get(rule.statistic):
        values["limit"] = tr(
            "{limit} for {share} of the replies", limit=values["limit"], share=percent(share)
        )
    elif rule.statistic == "mean":
        values["limit"] = tr("{limit} on average", limit=values["limit"])
    if rule.figure == "ttft_ms":
        return tr("At {people} the first token took {value}; the limit is {limit}.", **values)
    return tr("At {people} a whole reply took {value}; the limit is {limit}.", **values)
