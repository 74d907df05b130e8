"""Facts in a reply whose search found nothing."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.evidence import searches, tool_calls
from simulator.analysis.facts import numbers, quantities
from simulator.analysis.findings.kind import Kind, Replay, all_answered
from simulator.analysis.findings.rule import (
    NODE_TITLE,
    REQUEST,
    TURN,
    Fault,
    TargetRows,
    is_one_of,
    shortened,
)
from simulator.analysis.no_answer import admits_a_gap, statements
from simulator.analysis.retest.model import Result
from simulator.analysis.supplied import personal_values
from simulator.analysis.terms import asks, share_a_term
from simulator.core.language import english, english_template

_TITLE = english_template(
    "A search found nothing, and the bot gave facts all the same, in {count} of {total} conversations, such "
    "as for “{ask}”."
)
_OF_NODE = english_template(
    "The model may have made them up. In Dify, put an IF/ELSE after “{node}” that gives an empty result a "
    "fixed reply. Then try the question in Retrieval Testing, and lower Score Threshold or use hybrid search."
)
_ADVICE = english(
    "The model may have made them up. Give an empty search a fixed reply, and find out why the search "
    "missed the question."
)
_SHORTEST_CLAIM = 30  # bytes
_REPLY, _MESSAGE = pl.col("bot_message"), pl.col("user_message")


def _found(rows: TargetRows) -> pl.DataFrame:
    """By request that searched: how many passages it `found`, and its last search's `node_id`."""
    ours = searches(rows.run).filter(target=rows.target)
    return ours.group_by(REQUEST).agg(pl.sum("found"), pl.last("node_id")).collect()


def _find(rows: TargetRows) -> Iterator[Fault]:
    if (empty := rows.once(_found).filter(found=0)).is_empty():
        return
    for (node_id,), own in _claims(rows, _written(rows, empty)).group_by("node_id", maintain_order=True):
        values = {"ask": shortened(own["user_message"][0]), "node": shortened(own["title"][0] or node_id)}
        yield Fault("no_sources", (node_id,), _TITLE, _OF_NODE if node_id else _ADVICE, own, values, node_id)


def _written(rows: TargetRows, empty: pl.DataFrame) -> pl.DataFrame:
    """Those where a model wrote after the search, with no tool to go on. A fixed reply is the builder's."""
    nodes = rows.scan("nodes").filter(is_one_of(empty)).with_row_index("place")
    kind, place = pl.col("type"), pl.col("place")
    is_search, is_model = kind == "knowledge-retrieval", kind.is_in(["llm", "agent"])
    order = nodes.group_by(REQUEST).agg(
        title=NODE_TITLE.filter(is_search).last(),
        is_fixed=place.filter(is_model).max().fill_null(0) < place.filter(is_search).max(),
    )
    tools = tool_calls(rows.run, is_one_of(empty)).filter(target=rows.target)
    written = empty.lazy().join(order, on=REQUEST, how="left").filter(~pl.col("is_fixed").fill_null(False))
    return written.join(tools, on=REQUEST, how="anti").collect()


def _claims(rows: TargetRows, suspects: pl.DataFrame) -> pl.DataFrame:
    """A number that the conversation did not hold, or a flat answer when no search had found anything yet."""
    turns = rows.turns_of(suspects).filter(pl.col("error").is_null()).collect()
    said = _MESSAGE + "\n" + _REPLY.shift().over("conversation").fill_null("")
    own = personal_values(rows.run, rows.target, only_sent=True).filter(is_one_of(suspects))
    known = pl.concat(
        [
            turns.select(*TURN, number=numbers(said)),
            own.select("conversation", turn=pl.lit(0, pl.Int64), number=numbers(pl.col("value"))),
        ]
    )
    known = known.explode("number").group_by("conversation", "number").agg(since=pl.min("turn"))
    replies = turns.filter("measured").join(suspects, on=REQUEST, maintain_order="left")
    replies = replies.with_columns(stated=statements(_REPLY))
    stated, not_yet = pl.col("stated"), (pl.col("since") > pl.col("turn")).fill_null(True)
    new = (
        replies.select(*TURN, fact=quantities(stated))
        .explode("fact")
        .drop_nulls()
        .with_columns(number=numbers(pl.col("fact")).list.first())
        .join(known, on=["conversation", "number"], how="left")
        .filter(not_yet)
    )
    sourced = rows.once(_found).filter(pl.col("found") > 0).group_by("conversation").agg(since=pl.min("turn"))
    is_flat = (stated.str.len_bytes() >= _SHORTEST_CLAIM) & ~admits_a_gap(_REPLY) & not_yet
    return (
        replies.join(sourced, on="conversation", how="left", maintain_order="left")
        .join(new.select(*TURN, is_new=True).unique(), on=TURN, how="left", maintain_order="left")
        .filter(pl.col("is_new").is_not_null() | (is_flat & asks(_MESSAGE) & share_a_term(_MESSAGE, stated)))
        .select(*TURN, "node_id", "title", "user_message")
    )


def _with_sources(rows: TargetRows) -> set[tuple[int, ...]]:
    return set(rows.once(_found).filter(pl.col("found") > 0).select(TURN).iter_rows())


def _outcome(replay: Replay) -> Result:
    """The same words are right once a document holds them."""
    sourced = replay.rows.once(_with_sources)
    same = (old.turn for old, now in replay.answered if old.reply == now.reply)
    if any((replay.number, turn) not in sourced for turn in same):
        return "still_failing"
    return all_answered(replay)


KIND = Kind(_find, outcome=_outcome)
