"""The same reply, whatever the person says."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, same_words
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.retest.model import Result
from simulator.core.language import english, english_template

# By how much an id or a counter can change the length of a reply.
_ID_BYTES = 4


_STUCK = (
    english_template(
        "The bot got stuck on one reply in {count} of {total} conversations, whatever the person said next."
    ),
    english(
        "Read what the person said just before the repeats. Give the bot a way out, such as another "
        "question or a hand-over to a human. If it is meant to repeat itself, set `stop.repeats: 0`."
    ),
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    if len(stuck := rows.once(stuck_turns)):
        yield Fault("stuck", (), *_STUCK, stuck)


def stuck_turns(rows: TargetRows) -> pl.DataFrame:
    """The repeats in a row of equal replies, where the person did not just repeat one message too."""
    none = rows.replies.select(TURN).clear()
    if not (repeats := rows.run.scenario.stop.repeats):
        return none

    def as_before(column: str) -> pl.Expr:
        return pl.col(column).eq_missing(pl.col(column).shift())

    size = pl.col("size")
    is_alike = (as_before("head") | as_before("tail")) & ((size - size.shift()).abs() <= _ID_BYTES)
    alike = rows.replies.select(
        *TURN, alike=as_before("conversation") & is_alike, same=as_before("text")
    ).filter("alike")
    loops = rows.endings("loop")
    often = alike.group_by("conversation").agg(pl.len(), pl.all("same"))
    often = often.join(rows.conversations.filter(is_one_of(often)), on="conversation")
    suspects = often.filter(pl.col("len") >= pl.min_horizontal(repeats, "turns") - 1)
    if suspects.is_empty() and loops.is_empty():
        return none
    marks = rows.replies.select(*TURN, "message", "text").filter(is_one_of(suspects) | is_one_of(loops))
    again = as_before("conversation") & as_before("text")
    # Masking ids is slow, so it is done only where replies are nearly equal.
    if len(nearly := suspects.filter(~pl.col("same"))):
        masked = reply_marks(
            rows.scan("conversations"), rows.turns_of(nearly).filter("measured"), rows.target
        )
        masked = masked.filter("stuck", "repeated").select(*TURN, "stuck")
        marks = marks.join(masked, on=TURN, how="left", maintain_order="left")
        again |= pl.col("stuck").fill_null(False)
    # The engine also takes replies that differ in case or spacing for a loop.
    in_loop = is_one_of(loops) & (pl.col("turn") > pl.max("turn").over("conversation") - repeats + 1)
    streaks = (
        marks.with_columns(again=again | (in_loop & as_before("conversation")))
        .with_columns(streak=(~pl.col("again")).cum_sum(), replies=pl.len().over("conversation"))
        .with_columns(length=pl.len().over("streak"))
        .filter(pl.col("message").n_unique().over("streak") > 1, "again")
    )
    # Scripts that are shorter than a loop still show a bot that mostly has one reply to everything.
    whole = streaks.filter(pl.col("length") == pl.col("replies"))
    is_usual = whole["conversation"].n_unique() > (rows.conversations["turns"] > 1).sum() / 2
    return streaks.filter((pl.col("length") >= repeats) | (is_one_of(whole) & is_usual)).select(TURN)


def _outcome(replay: Replay) -> Result:
    if (result := same_words(replay)) == "still_failing":
        return result
    # A bot that is no longer stuck takes another path, and may close before the script ends.
    has_changed = any(old.reply != now.reply for old, now in replay.answered)
    return fixed_if(has_changed and not any(now and now.error for _, now in replay.pairs))


KIND = Kind(_find, outcome=_outcome)
