"""People who left, by the reply that drove them away. Not where a stuck bot explains it."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from simulator.analysis.evidence import routes
from simulator.analysis.figures.canned import form_of
from simulator.analysis.findings.kind import Kind, not_the_old_words, nothing, same_words
from simulator.analysis.findings.kinds.stuck import stuck_turns
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.no_answer import no_answer_reason
from simulator.analysis.retest.model import LONGEST_REPLY, Subject
from simulator.core.language import english, english_template

_MOST_REFUSALS, _MOST_CAUSES = 5, 7
_AFTER = english_template("The person gave up in {count} of {total} conversations, after the reply “{reply}”")
_VARIOUS = english_template("The person gave up in {count} of {total} conversations.")
_OF_ROUTE = english_template(
    "These replies came from the route “{route}”. Open it in Dify, and check that such questions belong "
    "there. Add what was missing to its prompt or knowledge, or offer a hand-over to a human."
)
_ADVICE = english(
    "Read the last replies before they left. Add what was missing to the bot's prompt or "
    "knowledge, or offer a hand-over to a human."
)
_NEEDS_PEOPLE = english_template(
    "The replies changed, but a script cannot give up. Run the scenario again to see if people still do."
)
_REPLY = pl.col("bot_message")


def _find(rows: TargetRows) -> Iterator[Fault]:
    if not rows.more_than_the_odd_one(rows.once(_left)):
        return
    rest = suspects = rows.once(_suspects)
    # The surest sign of one cause first. A bot may word its refusal, or a model its reply, in many ways.
    for cause, title in (("refusal", _AFTER), ("form", _AFTER), ("route", _VARIOUS)):
        for name, own in _largest(rest, cause, 1 if rows.is_strict else 2):
            rest = rest.filter(~is_one_of(own))
            values = {"reply": shortened(own["bot_message"][0]), "route": shortened(own["route"][0])}
            advice = _OF_ROUTE if own["route"].n_unique() == 1 and own["route"][0] else _ADVICE
            yield Fault("gave_up", (cause, name), title, advice, own, values)
    if len(rest) and (len(rest) == len(suspects) or rows.more_than_the_odd_one(rest)):
        yield Fault("gave_up", (), _VARIOUS, _ADVICE, rest)


def _largest(suspects: pl.DataFrame, cause: str, fewest: int) -> list[tuple[str, pl.DataFrame]]:
    counts = suspects[cause].drop_nulls().value_counts().filter(pl.col("count") >= fewest)
    commonest = counts.sort("count", cause, descending=True).head(_MOST_CAUSES)
    return [(name, suspects.filter(pl.col(cause) == name)) for name in commonest[cause]]


def _left(rows: TargetRows) -> pl.DataFrame:
    return rows.endings("persona_gave_up").filter(~is_one_of(rows.once(stuck_turns)))


def _suspects(rows: TargetRows) -> pl.DataFrame:
    """For each conversation, the reply that is most particular to the people who gave up.

    The last reply is often only the bot's answer to their goodbye, so any earlier one comes first.
    """
    ended, left = rows.endings("persona_gave_up"), rows.once(_left)
    theirs = rows.replies.filter(is_one_of(left)).select(*TURN, "text")
    same = rows.replies.filter(pl.col("text").is_in(theirs["text"].implode()))
    # With the 1, a reply that only one person got weighs less than one that drove many away.
    shares = same.group_by("text").agg(share=is_one_of(ended).sum() / (pl.len() + 1))
    texts = rows.turns_of(left).filter(pl.col("error").is_null()).select(*TURN, _REPLY).collect()
    ways = routes(rows.run, is_one_of(left)).filter(target=rows.target).select(*TURN, "route").collect()
    reason = pl.col("reason")
    return (
        theirs.join(shares, on="text")
        .join(texts, on=TURN)
        .join(ways.unique(TURN), on=TURN, how="left")
        .with_columns(
            early=pl.col("turn") < pl.max("turn").over("conversation"), reason=no_answer_reason(_REPLY)
        )
        .sort("early", pl.col("share") + reason.is_not_null() / 4, "turn")
        .unique("conversation", keep="last")
        .sort(TURN)
        .with_columns(refusal=reason + pl.col("route").fill_null(""), form=form_of(_REPLY))
    )


def _prepare(subject: Subject, rows: TargetRows, suspects: pl.DataFrame) -> pl.DataFrame:
    """A bot may word its refusal in several ways, and pick another next time."""
    replies = rows.once(_suspects)["bot_message"].str.head(LONGEST_REPLY)
    subject.refusals = [reply for reply, _ in Counter(replies).most_common(_MOST_REFUSALS) if reply]
    return suspects


KIND = Kind(
    _find,
    prepare=_prepare,
    rule_decides=False,
    outcome=same_words,
    undecided=_NEEDS_PEOPLE,
    expect=not_the_old_words,
    thresholds=nothing,
)
