"""Conversations that went nowhere: `stuck`, `never_closes` and `gave_up`."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.core.language import english, english_template

_QUESTION = r"[?？]|か。"
# Thanks or a goodbye, in the last sentence.
_FAREWELL = (
    r"(?i)(?:thank|bye|cheers|that's all|that is all|ありがと|有難う|おおきに|"
    r"助かりました|以上です|さようなら|失礼します)"
    r"[^.。?？]{0,30}[.。\s]*\z"
)
# A bot that asks in this share of its replies leads the conversation, as a survey does.
_MOSTLY = 0.8
_SAMPLE = 500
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
_NEVER_CLOSES = (
    english_template("The bot never said its closing phrase “{phrase}” in {count} of {total} conversations."),
    english(
        "Tell the bot in its prompt when to close, and in which words. If it closed in other words, "
        "add them to `stop.phrases`. If it needed more turns, raise `stop.max_turns` or make the "
        "script longer."
    ),
)
_GAVE_UP = (
    english_template("The person gave up in {count} of {total} conversations."),
    english(
        "Read the last replies before they left. Add what was missing to the bot's prompt or "
        "knowledge, or offer a hand-over to a human."
    ),
)


def dead_ends(rows: TargetRows) -> Iterator[Fault]:
    """A conversation counts for the first of these that explains it."""
    stuck = _stuck_turns(rows)
    if len(stuck):
        yield Fault("stuck", (), *_STUCK, stuck)
    stop = rows.run.scenario.stop
    if (phrases := [*stop.phrases, *stop.patterns]) and len(unclosed := _unclosed(rows, stuck)):
        yield Fault("never_closes", (), *_NEVER_CLOSES, unclosed, {"phrase": shortened(phrases[0])}, harm=1)
    left = rows.endings("persona_gave_up").filter(~is_one_of(stuck))
    if rows.more_than_the_odd_one(left):
        yield Fault("gave_up", (), *_GAVE_UP, left)


def _stuck_turns(rows: TargetRows) -> pl.DataFrame:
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


def _unclosed(rows: TargetRows, stuck: pl.DataFrame) -> pl.DataFrame:
    """A script may simply end, and a person may leave. Those need a sign that the bot was due to close."""
    closed = rows.endings("stop_phrase")
    open_ = rows.endings("max_turns", "script_end", "persona_done").filter(~is_one_of(stuck))
    at_limit = pl.col("termination") == "max_turns"
    unclosed = open_.filter(at_limit)
    if len(ended := open_.filter(~at_limit)):
        if len(closed):
            due = _closed_elsewhere(rows, ended, closed)
        else:
            due = ended.clear() if _was_still_asking(rows, ended) else _took_leave(rows, ended)
        unclosed = pl.concat([unclosed, due]).sort(TURN)
    return unclosed if rows.more_than_the_odd_one(unclosed) else unclosed.clear()


def _closed_elsewhere(rows: TargetRows, ended: pl.DataFrame, closed: pl.DataFrame) -> pl.DataFrame:
    """Those whose last message closed other conversations: at the same step, or at least half of the time."""
    messages = rows.replies.select(*TURN, "message")
    last = ended.join(messages.filter(is_one_of(ended)), on=TURN)
    messages = messages.filter(pl.col("message").is_in(last["message"].unique().implode()))
    closing = closed.join(messages, on=TURN)
    uses = messages["message"].value_counts()
    farewells = closing["message"].value_counts(name="closed").join(uses, on="message")
    farewells = farewells.filter(pl.col("closed") * 2 >= pl.col("count"))
    due = [
        last.join(closing, on=["persona", "turn", "message"], how="semi"),
        last.join(farewells, on="message", how="semi"),
    ]
    return pl.concat(due).drop("message").unique()


def _took_leave(rows: TargetRows, ended: pl.DataFrame) -> pl.DataFrame:
    """Those who left by choice, and the scripts in whose last turn either side said thanks or goodbye."""
    said = pl.any_horizontal(pl.col("user_message", "bot_message").str.contains(_FAREWELL))
    last = rows.turns_of(ended).join(ended.lazy().select(TURN), on=TURN, how="semi")
    parted = last.filter(said).select("conversation").collect()
    return ended.filter((pl.col("termination") == "persona_done") | is_one_of(parted))


def _was_still_asking(rows: TargetRows, ended: pl.DataFrame) -> bool:
    """Then the people left in the middle of the bot's questions, and it had no chance to close."""
    asks = pl.col("bot_message").str.contains(_QUESTION).mean()
    return bool((rows.turns_of(ended.head(_SAMPLE)).select(asks).collect().item() or 0) >= _MOSTLY)
