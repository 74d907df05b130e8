"""An expectation of a script step that did not hold. The warm-up counts too."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import (
    Kind,
    Replay,
    fixed_if,
    nothing,
)
from simulator.analysis.findings.rule import Fault, TargetRows, shortened
from simulator.analysis.retest.model import Result, Subject
from simulator.core.language import english_template
from simulator.store.unmet import with_unmet

_TITLE = english_template(
    "The expectation “{check}” was not met in {count} of the {having} conversations that have it. {why}"
)
_ADVICE = english_template("Read the replies. Fix the bot, or change `expect` if the bot is right.")
_ADVICE_UNCHECKED = english_template(
    "See why these conversations ended before the reply that `expect` is about."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    if rows.scan("checks").head(1).collect().is_empty():
        return
    checks = with_unmet(rows.scan("checks"), rows.scan("conversations")).collect()
    having = dict(checks.group_by("check").agg(pl.col("conversation").n_unique()).iter_rows())
    # A reply that missed it explains more than one that never came.
    unmet = checks.filter("unmet").sort("passed", nulls_last=True, maintain_order=True)
    for (check,), own in unmet.group_by("check", maintain_order=True):
        values = {
            "check": shortened(check),
            "having": f"{having[check]:,}",
            "why": shortened(own["detail"][0]),
        }
        advice = _ADVICE_UNCHECKED if own["passed"][0] is None else _ADVICE
        yield Fault("unmet", (check,), _TITLE, advice, own, values)


def _prepare(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    subject.check = turns["check"][0]
    subject.rate = rows.rate_among(subject.finding.conversations, "checks", check=subject.check)
    return turns.with_columns(unchecked=pl.col("passed").is_null().all().over("conversation"))


def _checks(rows: TargetRows) -> dict[tuple[int, str | None], list[tuple[bool | None, bool]]]:
    checks = with_unmet(rows.scan("checks"), rows.scan("conversations"))
    return checks.select(*(key := ["conversation", "check"]), "passed", "unmet").collect().rows_by_key(key)


def _outcome(replay: Replay) -> Result:
    checks = replay.rows.once(_checks).get((replay.number, replay.subject.check), [(None, False)])
    if any(passed is False or (unmet and replay.case.unchecked) for passed, unmet in checks):
        return "still_failing"
    return fixed_if(all(passed for passed, _ in checks))


# The scripts of an export keep their own `expect`.
KIND = Kind(
    _find,
    needs="checks",
    prepare=_prepare,
    rule_decides=False,
    outcome=_outcome,
    expect=nothing,
    thresholds=nothing,
)
