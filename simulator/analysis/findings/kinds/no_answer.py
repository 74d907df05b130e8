"""Replies that only say that the bot does not know, cannot help or had an error."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.no_answers import with_no_answers
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, not_the_old_words
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, shortened
from simulator.analysis.retest.model import Result
from simulator.core.language import english, english_template

# Any bot is asked some things that it should not answer.
_SMALL_SHARE = 0.05

_ERROR = (
    english_template(
        "The bot said that it had an error or was busy in {count} of {total} conversations, though the "
        "request succeeded: “{reply}”"
    ),
    english(
        "Find where this text is written, such as a node's fail branch or default value, and fix the "
        "failure behind it."
    ),
)
_ONE = english_template("“{ask}” got no answer in {count} of {total} conversations.")
_VARIOUS = english_template(
    "The bot had no answer to various questions in {count} of {total} conversations ({share:.0%} of its "
    "replies), such as “{ask}”."
)
_ADVICE = english(
    "If the bot should answer, add the answer to its knowledge, and check which route the question takes. "
    "If it is right to refuse, add the question to `questions` with `answer: none`."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    """A question that many ask in vain is a finding of its own, so that fixing one shows."""
    # The scripts of a retest no longer show that a person strayed, so those refusals must be known too.
    found = _unanswered(rows, expected_too=rows.is_strict)
    if len(errors := found.filter(no_answer="error")):
        reply = rows.turns_of(errors.head(1)).filter(turn=errors["turn"][0]).select(pl.last("bot_message"))
        yield Fault(
            "no_answer", ("error",), *_ERROR, errors, {"reply": shortened(reply.collect().item())}, harm=3
        )
    # `wrong_answer` has the questions of a sheet.
    unknown = (
        found.filter(no_answer="unknown")
        .join(rows.scan("answers").select(TURN).collect(), on=TURN, how="anti", maintain_order="left")
        .join(rows.conversations.select("conversation", "persona"), on="conversation", maintain_order="left")
        .with_columns(asked=pl.col("user_message").str.normalize("NFKC").str.to_lowercase())
        .with_columns(pl.col("asked").str.replace_all(r"[\s\p{P}]", ""))
    )
    named = []
    repeated = unknown if rows.is_strict else unknown.filter(pl.len().over("asked") > 1)
    for (asked,), own in repeated.group_by("asked", maintain_order=True):
        if rows.more_than_the_odd_one(own.unique("conversation")):
            named.append(asked)
            yield Fault(
                "no_answer", ("asked", asked), _ONE, _ADVICE, own, {"ask": shortened(own["user_message"][0])}
            )
    rest = unknown if rows.is_strict else unknown.filter(~pl.col("asked").is_in(named))
    share = len(rest) / max(len(rows.replies), 1)
    if (rows.is_strict or share >= _SMALL_SHARE) and rows.more_than_the_odd_one(rest.unique("conversation")):
        values = {"share": share, "ask": shortened(rest["user_message"][0])}
        yield Fault(
            "no_answer", (), _VARIOUS, _ADVICE, rest.with_columns(quoted=pl.lit("user_message")), values
        )


def _unanswered(rows: TargetRows, *, expected_too: bool = False) -> pl.DataFrame:
    turns = with_no_answers(rows.run, rows.scan("turns").filter("measured"), expected_too=expected_too)
    return (
        turns.select(*TURN, "user_message", "no_answer").drop_nulls("no_answer").collect(engine="streaming")
    )


def reasons_in(replay: Replay) -> set[str]:
    """Why the turns of the case now have no answer."""
    reasons = replay.rows.once(_reasons)
    return {reasons[key][0] for old, _ in replay.pairs if (key := (replay.number, old.turn)) in reasons}


def _reasons(rows: TargetRows) -> dict[tuple[int, int], tuple[str]]:
    return _unanswered(rows).drop("user_message").rows_by_key(TURN, unique=True)


def _outcome(replay: Replay) -> Result:
    if reasons_in(replay) or any(old.reply == now.reply for old, now in replay.answered):
        return "still_failing"
    return fixed_if(len(replay.answered) == len(replay.pairs))


KIND = Kind(_find, rule_decides=False, outcome=_outcome, expect=not_the_old_words)
