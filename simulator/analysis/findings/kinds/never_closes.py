"""A closing phrase that was due, where a stuck bot does not explain that it never came."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.kind import Kind, Replay, nothing
from simulator.analysis.findings.kinds.stuck import stuck_turns
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.retest.model import Result
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import english, english_template
from simulator.core.text.farewells import CLOSING_CHARS, is_polite

_QUESTION = r"[?？]|か。"
_LAST_STATEMENT = rf"([^.。?？]{{1,{CLOSING_CHARS}}})[.。\s]*\z"
# A bot that asks in this share of its replies leads the conversation, as a survey does.
_MOSTLY = 0.8
_SAMPLE = 500

_NEVER_CLOSES = (
    english_template("The bot never said its closing phrase “{phrase}” in {count} of {total} conversations."),
    english(
        "Tell the bot in its prompt when to close, and in which words. If it closed in other words, add them "
        "to `stop.phrases`. If it needed more turns, raise `stop.max_turns` or make the script longer."
    ),
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    stop = rows.run.scenario.stop
    if (phrases := [*stop.phrases, *stop.patterns]) and len(unclosed := _unclosed(rows)):
        yield Fault("never_closes", (), *_NEVER_CLOSES, unclosed, {"phrase": shortened(phrases[0])}, harm=1)


def _unclosed(rows: TargetRows) -> pl.DataFrame:
    """A script may simply end, and a person may leave. Those need a sign that the bot was due to close."""
    closed, stuck = rows.endings("stop_phrase"), rows.once(stuck_turns)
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
    last = rows.turns_of(ended).join(ended.lazy().select(TURN), on=TURN, how="semi")
    said = last.unpivot(["user_message", "bot_message"], index="conversation")
    endings = said.select("conversation", pl.col("value").str.extract(_LAST_STATEMENT)).drop_nulls().collect()
    parted = endings.filter(pl.col("value").is_in(list(filter(is_polite, endings["value"].unique()))))
    return ended.filter((pl.col("termination") == "persona_done") | is_one_of(parted))


def _was_still_asking(rows: TargetRows, ended: pl.DataFrame) -> bool:
    """Then the people left in the middle of the bot's questions, and it had no chance to close."""
    asks = pl.col("bot_message").str.contains(_QUESTION).mean()
    return bool((rows.turns_of(ended.head(_SAMPLE)).select(asks).collect().item() or 0) >= _MOSTLY)


def _outcome(replay: Replay) -> Result:
    if replay.ending in BOT_FAILURES or replay.ending not in BOT_OUTCOMES:
        return "not_reached"
    return "fixed" if replay.ending == "stop_phrase" else "still_failing"


KIND = Kind(_find, rule_decides=False, outcome=_outcome, expect=nothing, thresholds=nothing, must_close=True)
