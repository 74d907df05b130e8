"""Rules such as `ttft_ms.p95 < 2s`, for `thresholds` and `abort_when`."""

import math
import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from simulator.core.endings import CAUSES
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.language import about, english
from simulator.core.metrics import SCOPES, Use, metrics_for, metrics_of_one
from simulator.errors import InputError, bad_input, did_you_mean
from simulator.scenario.values import NUMBER, SECONDS_IN, plain

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
# The name of a node or a persona may hold any character.
_FIGURE = rf"(?:(?:{'|'.join(SCOPES)})\..+\.)?[^<>=!]+?"
_RULE = re.compile(rf"({_FIGURE}) ?(<=|>=|==|<|>) ?({NUMBER}) ?(%|{'|'.join(SECONDS_IN)})?")
_LONGEST_RULE = 300


@dataclass(frozen=True)
class Rule:
    text: str
    metric: str
    comparison: str
    limit: float
    # The node, persona or finding in a metric such as `nodes.Search.error_rate`.
    subject: str = ""

    @property
    def inner(self) -> "Rule":
        """The same rule without its node or persona."""
        if not self.subject:
            return self
        return replace(self, metric=self.metric.removeprefix(f"{self.figure}.{self.subject}."), subject="")

    def holds(self, value: float) -> bool:
        # 3 of 10 must meet `>= 30%`, whatever floating point makes of either side.
        on_limit = math.isclose(value, self.limit, rel_tol=1e-12)
        return bool(_COMPARISONS[self.comparison](self.limit if on_limit else value, self.limit))

    @property
    def is_upper_limit(self) -> bool:
        return self.comparison.startswith("<")

    @property
    def figure(self) -> str:
        return self.metric.partition(".")[0]

    @property
    def statistic(self) -> str:
        return self.metric.partition(".")[2]


def metric_kinds(criteria: Iterable[str] = ()) -> dict[str, str]:
    """Every figure that a rule can address: "ms", "share" or "number" by dotted name."""
    metrics = metrics_for(Use.THRESHOLDS, criteria)
    return {name: "number" if metric.kind == "money" else metric.kind for name, metric in metrics.items()}


def parse_rule(text: str, criteria: Iterable[str] = ()) -> Rule:
    """Raises InputError for a rule that is malformed, or whose outcome no run could change."""
    tidy = plain(text[: _LONGEST_RULE + 1]).replace("≤", "<=").replace("≥", ">=")
    match = _RULE.fullmatch(tidy) if len(text) <= _LONGEST_RULE else None
    if not match:
        raise bad_input(
            "`{text}` is not a rule. Write a figure, a comparison and a number, such as "
            "`ttft_ms.p95 < 2000` or `error_rate < 1%`.",
            text=text[:80],
        )
    subject, kinds = "", metric_kinds(criteria)
    if match[1].partition(".")[0] in SCOPES:
        subject, kinds = _subject_and_kinds(text, match[1], criteria)
        metric: str | None = next(iter(kinds))
    elif match[1].startswith("findings."):
        metric, subject, kinds = match[1], match[1].removeprefix("findings."), {match[1]: "number"}
        if re.sub("-[0-9a-f]{6}$", "", subject) not in FINDING_KINDS:
            raise bad_input(
                "`{text}`: after `findings.` write a finding's id, or one of: {finding_kinds}.",
                text=text,
                finding_kinds=", ".join(FINDING_KINDS),
            )
    else:
        metric = {plain(name): name for name in kinds}.get(match[1])
    if metric is None:
        raise InputError(about(f"`{text}`", _unknown(match[1], kinds)))
    rule = Rule(text, metric, match[2], _limit(text, kinds[metric], float(match[3]), match[4]), subject)
    if kinds[metric] == "share" and match.groups()[1:] == ("<", "1", None):
        raise bad_input(
            "`{text}`: a bare 1 is 100%, which nearly always holds. Write 1%, or 100%.", text=text
        )
    top = 1.0 if kinds[metric] == "share" else math.inf
    outcomes = {rule.holds(value) for value in (0.0, min(rule.limit, top), top)}
    if len(outcomes) == 1 or not math.isfinite(rule.limit):
        raise InputError(
            english(
                "`{text}` always holds, whatever the bot does. Change the comparison or the number.",
                text=text,
            )
            if True in outcomes
            else english(
                "`{text}` never holds, whatever the bot does. Change the comparison or the number.", text=text
            )
        )
    return rule


def _subject_and_kinds(text: str, name: str, criteria: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The figure is read from the end, so that the name before it can have dots."""
    scope, _, rest = name.partition(".")
    known = metrics_of_one(scope, criteria)
    end = max((end for end in known if rest.endswith(f".{plain(end)}")), key=len, default="")
    subject = rest.removesuffix(f".{plain(end)}").strip()
    if end and subject:
        kind = known[end].kind
        return subject, {f"{scope}.{subject}.{end}": "number" if kind == "money" else kind}
    if scope == "nodes":
        raise bad_input(
            "`{text}`: write `nodes.`, a node's title or id, and one of `.elapsed_ms.p95` (or "
            "another statistic), `.error_rate` and `.runs`.",
            text=text,
        )
    raise bad_input(
        "`{text}`: write `personas.`, a persona's name, and a figure such as `.latency_ms.p95`, "
        "`.error_rate` or `.termination.stop_phrase`.",
        text=text,
    )


def _unknown(name: str, kinds: dict[str, str]) -> str:
    figure, _, part = name.partition(".")
    if figure == "termination" and part in CAUSES:
        return english(
            "`{part}` is not the bot's doing, so it has no share. Use `termination_counts.{part}`.", part=part
        )
    if figure == "judge":
        return english("`judge.criteria` has no criterion `{part}`. Add it there.", part=part) + (
            did_you_mean(name, kinds)
        )
    if f"{name}.p95" in kinds:
        return english("`{name}` needs a statistic, as in `{name}.p95`.", name=name)
    return english("there is no figure `{name}`.", name=name) + (
        did_you_mean(name, kinds) or " Try `latency_ms.p95`."
    )


def _limit(text: str, kind: str, number: float, unit: str | None) -> float:
    if unit is None:
        if kind == "share" and number > 1:
            raise bad_input(
                "`{text}`: a share lies between 0 and 1. Write {number:g}%.", text=text, number=number
            )
        return number
    if kind == "share" and unit == "%":
        return number / 100
    if kind == "ms" and unit != "%":
        return number * (SECONDS_IN[unit] * 1000)
    expected = {
        "ms": english("a time, such as 2000 or 2s"),
        "share": english("a share, such as 1%"),
        "number": english("a plain number"),
    }
    raise bad_input(
        "`{text}`: `{unit}` does not fit this figure. Write {expected}.",
        text=text,
        unit=unit,
        expected=expected[kind],
    )
