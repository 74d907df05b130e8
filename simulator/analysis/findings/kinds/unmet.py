"""An expectation of a script step that did not hold. The warm-up counts too."""

import json
from collections.abc import Iterator
from functools import cache

import polars as pl

from simulator.analysis.findings.examples import quote_around
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, nothing
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, shortened
from simulator.analysis.retest.model import Result, Subject
from simulator.core.language import english_template
from simulator.scenario.questions import question_id
from simulator.store.run import row_count
from simulator.store.unmet import with_unmet

# Of a message.
_LARGEST_PART = 0.75
_TITLE = english_template(
    "The expectation “{check}” was not met in {count} of the {having} conversations that asked “{ask}”. {why}"
)
_ADVICE = english_template("Read the replies, and fix the bot. If the bot is right, change `expect`.")
_ADVICE_UNCHECKED = english_template(
    "See why these conversations ended before the reply that `expect` is about."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    if not row_count(rows.run, "checks"):
        return
    checks = rows.once(_with_questions)
    having = dict(checks.group_by("question").agg(pl.col("conversation").n_unique()).iter_rows())
    # A reply that missed it explains more than one that never came.
    unmet = checks.filter("unmet").sort("passed", nulls_last=True, maintain_order=True)
    for (question,), own in unmet.group_by("question", maintain_order=True):
        values = {
            "check": shortened(own["check"][0]),
            "ask": quote_around(question),
            "having": f"{having[question]:,}",
            "why": shortened(own["detail"][0]),
        }
        advice = _ADVICE_UNCHECKED if own["passed"][0] is None else _ADVICE
        yield Fault("unmet", (question_id(question),), _TITLE, advice, own, values)


def _with_questions(rows: TargetRows) -> pl.DataFrame:
    """The checks, each with the message that it is stored with."""
    said = rows.scan("turns").filter(attempt=1).select(*TURN, "user_message")
    checks = (
        with_unmet(rows.scan("checks"), rows.scan("conversations"))
        .join(said, on=TURN, maintain_order="left")
        .join(
            rows.scan("conversations").select("conversation", "attributes"),
            on="conversation",
            maintain_order="left",
        )
        .collect()
    )
    question = cache(_without_attributes)
    asked = [question(*row) for row in checks.select("user_message", "attributes").iter_rows()]
    return checks.drop("user_message", "attributes").with_columns(question=pl.Series(asked, dtype=pl.String))


def _without_attributes(message: str, attributes: str) -> str:
    """People who ask about their own orders ask the same question. An attribute may also be the question."""
    for name, value in sorted(json.loads(attributes).items(), key=lambda item: -len(str(item[1]))):
        if 1 < len(str(value)) <= len(message) * _LARGEST_PART:
            message = message.replace(str(value), f"<{name}>")
    return " ".join(message.split())


def _prepare(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    subject.check, *subject.more_checks = turns["check"].unique(maintain_order=True)
    having = rows.once(_with_questions).filter(question=turns["question"][0])["conversation"].n_unique()
    subject.rate = subject.finding.conversations / max(having, subject.finding.conversations)
    return turns.with_columns(unchecked=pl.col("passed").is_null().all().over("conversation"))


def _checks(rows: TargetRows) -> dict[tuple[int, str | None], list[tuple[int, bool | None, bool]]]:
    checks = with_unmet(rows.scan("checks"), rows.scan("conversations"))
    return (
        checks.select(*(key := ["conversation", "check"]), "turn", "passed", "unmet")
        .collect()
        .rows_by_key(key)
    )


def _outcome(replay: Replay) -> Result:
    subject, turns = replay.subject, {old.turn for old in replay.case.exchanges}
    stored = replay.rows.once(_checks)
    # One that is never checked is stored with the last message, wherever the conversation ends.
    checks = [
        (passed, unmet)
        for label in (subject.check, *subject.more_checks)
        for turn, passed, unmet in stored.get((replay.number, label), ())
        if turn in turns or passed is None or replay.case.unchecked
    ] or [(None, False)]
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
