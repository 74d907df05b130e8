"""Facts in a reply whose search found nothing."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.answers.spelling import spelled
from simulator.analysis.coverage.paths import NODE_TITLE
from simulator.analysis.evidence import passages, searches, tool_calls
from simulator.analysis.findings.kind import Kind, Replay, all_answered
from simulator.analysis.findings.rule import REQUEST, TURN, Fault, TargetRows, is_one_of, shortened
from simulator.analysis.no_answer import admits_a_gap, statements
from simulator.analysis.retest.model import Result
from simulator.analysis.supplied import personal_values
from simulator.analysis.terms import asks, share_a_term, terms
from simulator.core.language import english, english_template
from simulator.core.text.farewells import is_polite
from simulator.core.text.letters import KANJI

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
_LEAST_SUPPORT = 0.25  # of a reply's terms
# Small numbers in words are often no facts, as in "one moment".
_IN_WORDS = "hundred|thousand|million|[十百千万]円"
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_QUANTITY = rf"[$€£¥]{_NUMBER}|[A-Za-z#-]*{_NUMBER}(?:%|[かヶカ]月|[{KANJI}]|[ァ-ヺー]+| ?[a-z]{{2,}})"
_LIST_MARK = r"(?m)^\W*[0-9]{1,2}[.)] |\([0-9]{1,2}\)|\[[0-9]+\]|https?://\S+"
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
    """A number that the conversation did not hold, or a flat answer that no earlier search supports."""
    turns = rows.turns_of(suspects).filter(pl.col("error").is_null()).collect()
    said = _MESSAGE + "\n" + _REPLY.shift().over("conversation").fill_null("")
    own = personal_values(rows.run, rows.target, only_sent=True).filter(is_one_of(suspects))
    known = pl.concat(
        [
            turns.select(*TURN, number=_numbers(_in_digits(said))),
            own.select("conversation", turn=pl.lit(0, pl.Int64), number=_numbers(pl.col("value"))),
        ]
    )
    known = known.explode("number").group_by("conversation", "number").agg(since=pl.min("turn"))
    replies = turns.with_columns(earlier=_REPLY.shift().over("conversation")).filter("measured")
    replies = _without_small_talk(replies.join(suspects, on=REQUEST, maintain_order="left"))
    replies = replies.with_columns(stated=statements(_REPLY))
    stated, not_yet = pl.col("stated"), (pl.col("since") > pl.col("turn")).fill_null(True)
    new = (
        replies.select(*TURN, fact=_quantities(_in_digits(stated)))
        .explode("fact")
        .drop_nulls()
        .with_columns(number=_numbers(pl.col("fact")).list.first())
        .join(known, on=["conversation", "number"], how="left")
        .filter(not_yet)
    )
    flat = (
        replies.join(new, on=TURN, how="anti")
        .filter(stated.str.len_bytes() >= _SHORTEST_CLAIM, asks(_MESSAGE))
        .filter(~admits_a_gap(_REPLY), share_a_term(_MESSAGE, stated))
    )
    claims = pl.concat([new.select(TURN), _unsupported(rows, flat, turns)])
    found = replies.join(claims, on=TURN, how="semi", maintain_order="left")
    return found.select(*TURN, "node_id", "title", "user_message")


def _quantities(text: pl.Expr) -> pl.Expr:
    """A list such as `3000円`, `$30` and `5 days`. Ids and the numbers of a list are none."""
    return _plain(text).str.extract_all(_QUANTITY).list.filter(~pl.element().str.contains("^[A-Za-z#]"))


def _numbers(text: pl.Expr) -> pl.Expr:
    return _plain(text).str.extract_all(_NUMBER)


def _plain(text: pl.Expr) -> pl.Expr:
    plain = text.str.normalize("NFKC").str.replace_all(_LIST_MARK, " ")
    return plain.str.replace_all(r"([0-9]),([0-9]{3})(?:,([0-9]{3}))?", "${1}${2}${3}")


def _in_digits(text: pl.Expr) -> pl.Expr:
    def respelled(texts: pl.Series) -> pl.Series:
        worded = texts.filter(texts.str.contains(_IN_WORDS)).unique()
        return texts.replace(worded, pl.Series(map(spelled, worded), dtype=pl.String))

    return text.map_batches(respelled, pl.String, is_elementwise=True)


def _without_small_talk(replies: pl.DataFrame) -> pl.DataFrame:
    """A flow searches for "hello" and "thanks" too, and the model answers those from its prompt."""
    told = replies.select(_MESSAGE.unique()).filter(~asks(_MESSAGE))
    polite = pl.Series([text for text in told.to_series() if is_polite(text)], dtype=pl.String)
    bare = told.filter(terms(_MESSAGE).list.len() == 0).to_series()
    # A bare "yes" to the bot's offer asks for what it offered.
    is_greeting = _MESSAGE.is_in(bare.implode()) & pl.col("earlier").is_null()
    return replies.filter(~_MESSAGE.is_in(polite.implode()), ~is_greeting)


def _unsupported(rows: TargetRows, flat: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """Those with hardly a term from the conversation's earlier passages, or the replies made from them."""
    if flat.is_empty():
        return flat.select(TURN)
    sourced = turns.filter(is_one_of(flat)).join(rows.once(_found).filter(pl.col("found") > 0), on=REQUEST)
    read = passages(rows.run, is_one_of(flat)).filter(target=rows.target).select(*TURN, "content").collect()
    texts = pl.concat([read, sourced.select(*TURN, content=_REPLY)])
    known = texts.select(pl.col("content").unique()).with_columns(term=terms(pl.col("content")))
    since = (
        texts.join(known, on="content")
        .explode("term")
        .group_by("conversation", "term")
        .agg(since=pl.min("turn"))
    )
    return (
        flat.select(*TURN, term=terms(pl.col("stated")))
        .explode("term")
        .join(since, on=["conversation", "term"], how="left")
        .group_by(TURN)
        .agg(supported=(pl.col("since") < pl.col("turn")).fill_null(False).mean())
        .filter(pl.col("supported") < _LEAST_SUPPORT)
        .select(TURN)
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
