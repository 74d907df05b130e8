"""The same reply, or the same few in a ring, whatever the person says."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.evidence import routes, searches
from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, same_words
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.no_answer import is_no_answer
from simulator.analysis.retest.model import Result
from simulator.analysis.terms import asks, share_a_term
from simulator.core.language import english, english_template
from simulator.core.records import MAY_REFUSE

# By how much an id or a counter can change the length of a reply.
_ID_BYTES = 4
_RING_SIZES = (2, 3)

_STUCK = (
    english_template(
        "The bot got stuck on one reply in {count} of {total} conversations, whatever the person said next."
    ),
    english(
        "Read what the person said just before the repeats. Give the bot a way out, such as another "
        "question or a hand-over to a human. If it is meant to repeat itself, set `stop.repeats: 0`."
    ),
)
_RING = (
    english_template("The bot went round the same few replies in {count} of {total} conversations."),
    english(
        "It may forget what it was told. Open the LLM node in Dify, and raise its Memory window, or keep "
        "the answer in a conversation variable. Then check the conditions that lead back."
    ),
)
_REPHRASED = english_template(
    "The person asked again in other words and got the same reply in {count} of {total} conversations: "
    "“{reply}”"
)
_OF_CLASS = english_template(
    "“{ask}” went to the class “{route}”, which has a fixed reply. If it belongs elsewhere, open the "
    "Question Classifier in Dify, and name this topic in the right class."
)


def _find(rows: TargetRows) -> Iterator[Fault]:
    repeats, rephrased = rows.once(_repeats), rows.once(_rephrased)
    for (route,), own in rephrased.drop_nulls("route").group_by("route", maintain_order=True):
        yield Fault("stuck", ("class", route), _REPHRASED, _OF_CLASS, own, _quoted(own))
    if len(repeats := repeats.filter(~is_one_of(rephrased.drop_nulls("route")))):
        yield Fault("stuck", (), *_STUCK, repeats)
    if len(rest := rephrased.filter(pl.col("route").is_null(), ~is_one_of(repeats))):
        yield Fault("stuck", ("rephrased",), _REPHRASED, _STUCK[1], rest, _quoted(rest))
    if len(rings := rows.once(_rings)):
        yield Fault("stuck", ("ring",), *_RING, rings)


def _quoted(turns: pl.DataFrame) -> dict[str, str]:
    columns = {"ask": "earlier", "reply": "bot_message", "route": "route"}
    return {name: shortened(turns[column][0]) for name, column in columns.items()}


def stuck_turns(rows: TargetRows) -> pl.DataFrame:
    return pl.concat(rows.once(way).select(TURN) for way in (_repeats, _rephrased, _rings))


def _as_before(column: str, turns: int = 1) -> pl.Expr:
    return pl.col(column).eq_missing(pl.col(column).shift(turns))


def _rings(rows: TargetRows) -> pl.DataFrame:
    """The replies of a second and later lap, where the person did not just go round too."""
    parts = [rows.replies.select(TURN).clear()]
    for size in _RING_SIZES if rows.run.scenario.stop.repeats else ():
        again = _as_before("conversation", size) & _as_before("text", size) & ~_as_before("text")
        is_new, length = ~_as_before("message", size), pl.len().over("streak")
        laps = rows.replies.select(*TURN, again=again, streak=again.rle_id(), is_new=is_new).filter("again")
        if len(laps := laps.filter(length >= size, pl.col("is_new").any().over("streak"))):
            # Two laps and a good end are two errands of one kind.
            ended_well = is_one_of(rows.endings("stop_phrase", "persona_done"))
            parts.append(laps.filter((length > size) | ~ended_well).select(TURN))
    return _beside_the_point(rows, pl.concat(parts).unique())


def _beside_the_point(rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    """Questions on one subject rightly get the same passage again."""
    if turns.is_empty():
        return turns
    sourced = searches(rows.run, is_one_of(turns)).filter(pl.col("found") > 0, target=rows.target)
    to_the_point = (
        rows.turns_of(turns)
        .join(sourced, on=TURN, how="semi")
        .filter(share_a_term(pl.col("user_message"), pl.col("bot_message")))
    )
    return turns.join(to_the_point.select(TURN).collect(), on=TURN, how="anti").sort(TURN)


def _rephrased(rows: TargetRows) -> pl.DataFrame:
    """The second of two equal replies that are beside the point, with the class as `route` if they are fixed.

    A right answer is given twice too. So one is left out if it has the question's terms, comes from the
    documents, or passed a check. `no_answer` has the refusals, and asking again is a form's job.
    """
    again = _as_before("conversation") & _as_before("text") & ~_as_before("message")
    twice = rows.replies.select(*TURN, again=again).filter("again").drop("again")
    none = twice.clear().with_columns(route=pl.lit(None, pl.String))
    if twice.is_empty() or not rows.run.scenario.stop.repeats:
        return none
    reply, message, earlier = map(pl.col, ("bot_message", "user_message", "earlier"))
    found = (
        rows.turns_of(twice)
        .filter(pl.col("error").is_null())
        .select(*TURN, reply, message, earlier=message.shift())
        .join(twice.lazy(), on=TURN, how="semi", maintain_order="left")
        .collect()
    )
    # Terms are slow to compare, and scripts repeat their words.
    cases = found.select(message, earlier).unique().filter(asks(earlier) | asks(message))
    found = found.join(cases.filter(share_a_term(earlier, message)), on=cases.columns, maintain_order="left")
    found = found.filter(~reply.str.contains(r"(?:[?？]|か。)\s*$"), ~is_no_answer(reply))
    if (found := found.filter(~share_a_term(earlier + " " + message, reply))).is_empty():
        return none
    vouched = (
        searches(rows.run, is_one_of(found)).filter(pl.col("found") > 0, target=rows.target),
        rows.scan("checks").filter("passed"),
        rows.scan("answers").filter(result="right"),
    )
    found = found.join(pl.concat(part.select(TURN) for part in vouched).collect(), on=TURN, how="anti")
    people = rows.conversations.filter(is_one_of(found))
    if not (rows.more_than_the_odd_one(people) or (people["termination"] == "persona_gave_up").any()):
        return none
    kinds = rows.scan("nodes").filter(is_one_of(found)).group_by(TURN).agg(pl.col("type"))
    has = pl.col("type").list.contains
    fixed = kinds.filter(has("question-classifier"), ~has("llm"), ~has("agent"))
    classes = routes(rows.run, is_one_of(found)).filter(target=rows.target).join(fixed, on=TURN, how="semi")
    return found.join(classes.select(*TURN, "route").unique(TURN).collect(), on=TURN, how="left").sort(TURN)


def _repeats(rows: TargetRows) -> pl.DataFrame:
    """The repeats in a row of equal replies, where the person did not just repeat one message too."""
    none = rows.replies.select(TURN).clear()
    if not (repeats := rows.run.scenario.stop.repeats):
        return none
    size = pl.col("size")
    is_alike = (_as_before("head") | _as_before("tail")) & ((size - size.shift()).abs() <= _ID_BYTES)
    alike = rows.replies.select(
        *TURN, alike=_as_before("conversation") & is_alike, same=_as_before("text")
    ).filter("alike")
    loops = rows.endings("loop")
    often = alike.group_by("conversation").agg(pl.len(), pl.all("same"))
    often = often.join(rows.conversations.filter(is_one_of(often)), on="conversation")
    suspects = often.filter(pl.col("len") >= pl.min_horizontal(repeats, "turns") - 1)
    if suspects.is_empty() and loops.is_empty():
        return none
    marks = rows.replies.select(*TURN, "message", "text").filter(is_one_of(suspects) | is_one_of(loops))
    again = _as_before("conversation") & _as_before("text")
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
        marks.with_columns(again=again | (in_loop & _as_before("conversation")))
        .with_columns(streak=(~pl.col("again")).cum_sum(), replies=pl.len().over("conversation"))
        .with_columns(length=pl.len().over("streak"))
        .filter(pl.col("message").n_unique().over("streak") > 1, "again")
    )
    # Scripts that are shorter than a loop still show a bot that mostly has one reply to everything.
    whole = streaks.filter(pl.col("length") == pl.col("replies"))
    is_usual = whole["conversation"].n_unique() > (rows.conversations["turns"] > 1).sum() / 2
    # Two guesses may both be refused, by a bot that has other replies.
    guesses = (
        rows.scan("tags").filter(is_one_of(whole), name=MAY_REFUSE.name).select("conversation").collect()
    )
    is_short = is_one_of(whole) & ~is_one_of(guesses) & is_usual
    return _beside_the_point(rows, streaks.filter((pl.col("length") >= repeats) | is_short).select(TURN))


def _outcome(replay: Replay) -> Result:
    if (result := same_words(replay)) == "still_failing":
        return result
    # A bot that is no longer stuck takes another path, and may close before the script ends.
    has_changed = any(old.reply != now.reply for old, now in replay.answered)
    return fixed_if(has_changed and not any(now and now.error for _, now in replay.pairs))


KIND = Kind(_find, outcome=_outcome)
