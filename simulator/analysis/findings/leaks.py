"""`leak`: what was meant for the machine, shown to a person."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.findings.texts import LEAKS, without_code
from simulator.core.language import english, english_template

_WORDS = {
    "template": (
        english_template(
            "The bot showed a variable that was never filled in, such as {mark}, in {count} of "
            "{total} conversations."
        ),
        english(
            "Search the bot's prompts and answers for that variable. Check its spelling, and that it "
            "has a value on this branch."
        ),
    ),
    "traceback": (
        english_template("The bot showed a program's error trace in {count} of {total} conversations."),
        english(
            "A tool or an API failed, and its output went into the reply. Fix it, and check its "
            "result before the bot answers."
        ),
    ),
    "reasoning": (
        english_template("The bot showed its model's own reasoning in {count} of {total} conversations."),
        english(
            "Have the model's reasoning sent apart from its answer, or use a model that does not reason."
        ),
    ),
}


def leaks(rows: TargetRows) -> Iterator[Fault]:
    """Not in a code sample, and not where the person wrote the same kind of text."""
    found = _in_replies(rows)
    # The reader of replies moved this text to `reasoning`, but a chat window would have shown it.
    tagged = rows.measured(rows.scan("tags").filter(name="shown_reasoning")).select(TURN).collect()
    if len(tagged):
        tagged = tagged.join(rows.replies, on=TURN, how="semi")
        tagged = tagged.with_columns(kind=pl.lit("reasoning"), quoted=pl.lit("reasoning"))
        found = pl.concat([found, tagged], how="diagonal").sort(TURN)
    for kind, words in _WORDS.items():
        if len(own := found.filter(kind=kind)):
            mark = own["mark"][0] or ""
            yield Fault("leak", (kind,), *words, own, {"mark": mark if mark[:1] in "{$[" else mark[1:]})


def _in_replies(rows: TargetRows) -> pl.DataFrame:
    """`conversation`, `turn`, `kind` and `mark`."""
    replies = rows.replies.drop_nulls("may_leak").select(*TURN, prose=without_code(pl.col("may_leak")))
    parts = [replies.select(*TURN, kind=pl.lit(""), mark=pl.lit("")).clear()]
    for kind, patterns in LEAKS.items() if len(replies) else ():
        pattern = "|".join(patterns)
        if (shown := replies.filter(pl.col("prose").str.contains(pattern))).is_empty():
            continue
        own_words = rows.messages.filter(is_one_of(shown)).filter(
            pl.col("user_message").str.contains(pattern)
        )
        since = own_words.group_by("conversation").agg(since=pl.min("turn"))
        parts.append(
            shown.join(since, on="conversation", how="left", maintain_order="left")
            .filter(pl.col("since").is_null() | (pl.col("turn") < pl.col("since")))
            .select(*TURN, kind=pl.lit(kind), mark=pl.col("prose").str.extract(pattern, 0))
        )
    return pl.concat(parts)
