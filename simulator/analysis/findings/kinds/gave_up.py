"""People who left, where a stuck bot does not explain it."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import Kind, not_the_old_words, nothing, same_words
from simulator.analysis.findings.kinds.stuck import stuck_turns
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.retest.model import LONGEST_REPLY, Subject
from simulator.core.language import english, english_template

_MOST_REFUSALS = 5
_GAVE_UP = (
    english_template("The person gave up in {count} of {total} conversations."),
    english(
        "Read the last replies before they left. Add what was missing to the bot's prompt or "
        "knowledge, or offer a hand-over to a human."
    ),
)
_NEEDS_PEOPLE = english_template(
    "The replies changed, but a script cannot give up. Run the scenario again to see if people still do."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    left = rows.endings("persona_gave_up").filter(~is_one_of(rows.once(stuck_turns)))
    if rows.more_than_the_odd_one(left):
        yield Fault("gave_up", (), *_GAVE_UP, left)


def _suspect_replies(subject: Subject, rows: TargetRows, gave_up: pl.DataFrame) -> pl.DataFrame:
    """For each conversation, the turn whose reply is most particular to the people who gave up.

    The last reply is often only the bot's answer to their goodbye, so an earlier one wins among equals.
    """
    replies = rows.scan("turns").select(*TURN, "bot_message").drop_nulls("bot_message")
    theirs = replies.filter(is_one_of(gave_up))
    ended = rows.endings("persona_gave_up")
    share = is_one_of(ended).mean()
    shares = replies.join(theirs, on="bot_message", how="semi").group_by("bot_message").agg(share=share)
    is_last = pl.col("turn") == pl.col("turn").max().over("conversation")
    ranked = theirs.with_columns(early=~is_last).join(shares, on="bot_message").sort("early", "share", "turn")
    suspects = ranked.group_by("conversation").last().sort(TURN).collect()
    # A bot may word its refusal in several ways, and pick another next time.
    commonest = Counter(suspects["bot_message"].str.head(LONGEST_REPLY)).most_common(_MOST_REFUSALS)
    subject.refusals = [reply for reply, _ in commonest if reply]
    return suspects


KIND = Kind(
    _find,
    prepare=_suspect_replies,
    rule_decides=False,
    outcome=same_words,
    undecided=_NEEDS_PEOPLE,
    expect=not_the_old_words,
    thresholds=nothing,
)
