"""The table of questions. In a run with no sheet, each distinct message is a question."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from simulator.analysis.answers.causes import documents_named
from simulator.analysis.answers.model import QuestionRow, QuestionTable, Reply, TopicRow
from simulator.analysis.answers.rows import FAILED, RESULTS, RIGHT, TURN, evidence_by_turn, last_attempts
from simulator.analysis.evidence import passages, searches
from simulator.analysis.no_answer import is_no_answer
from simulator.scenario.questions import FORMS, NEED_TWO_TURNS, question_id
from simulator.store.run import Run
from simulator.store.schema import KEY

_REPLIES = 3
_ROW = ["key", "target"]
_BADNESS = pl.col("result").replace_strict(RESULTS, range(len(RESULTS)), default=len(RESULTS))
_MESSAGE = pl.col("user_message").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")


def question_table(run: Run, most: int | None = None) -> QuestionTable:
    """The worst first, then the most asked. `most` limits the questions, each with a row for every target."""
    turns = _turns(run)
    empty = searches(run).group_by(TURN).agg(pl.sum("found")).filter(found=0)
    ranked = (
        turns.join(empty, on=TURN, how="left")
        .group_by("key")
        .agg(
            worst=_BADNESS.min(),
            found_nothing=pl.col("found").is_not_null().any(),
            asked=pl.len(),
            first=pl.min("conversation"),
            first_turn=pl.min("turn"),
        )
        .sort(
            "worst", ~pl.col("found_nothing"), -pl.col("asked").cast(pl.Int64), "first", "first_turn", "key"
        )
        .select("key")
        .collect(engine="streaming")
    )
    chosen = ranked if most is None else ranked.head(most)
    rows = turns.join(chosen.with_row_index("place").lazy(), on="key").collect(engine="streaming")
    ours = pl.col("conversation").is_in(rows["conversation"].unique().implode())
    rows = rows.join(evidence_by_turn(run, ours).collect(), on=TURN, how="left").sort(TURN)
    return QuestionTable(len(ranked), list(_rows(rows, run)), _topics(run), _never_retrieved(run))


def _turns(run: Run) -> pl.LazyFrame:
    """Without the messages that only lead up to a question."""
    answers = run.scan("answers").drop("run")
    led_up = answers.filter(pl.col("form").is_in(NEED_TWO_TURNS)).select(*KEY, turn=pl.col("turn") - 1)
    sent = last_attempts(run).filter(pl.col("error").ne_missing("cancelled"))
    return (
        sent.select(*TURN, "user_message", "bot_message")
        .join(led_up, on=TURN, how="anti")
        .join(answers, on=TURN, how="full", coalesce=True)
        .with_columns(key=pl.coalesce("question", " " + _MESSAGE.str.strip_chars()).hash())
    )


def _rows(turns: pl.DataFrame, run: Run) -> Iterator[QuestionRow]:
    texts = turns.filter(pl.col("result").is_null()).select("bot_message").unique()
    refusals = texts.filter(is_no_answer(pl.col("bot_message")))["bot_message"]
    declined = pl.col("result").is_null() & pl.col("bot_message").is_in(refusals.implode())
    turns = turns.with_columns(result=pl.when(declined).then(pl.lit("no_answer")).otherwise("result"))
    worst_first = turns.sort(_BADNESS, pl.col("cause").is_null(), maintain_order=True)
    replies = (
        worst_first.drop_nulls("bot_message")
        .group_by(*_ROW, "bot_message", maintain_order=True)
        .agg(pl.len(), pl.first("result", "conversation", "user_message"))
        .sort(_BADNESS, -pl.col("len").cast(pl.Int64), maintain_order=True)
        .rows_by_key(_ROW)
    )
    routes, documents = _commonest(turns, _ROW, "route"), _commonest(turns, _ROW, "document")
    questions = run.questions.rows_by_key("question", named=True, unique=True)
    rows = worst_first.group_by(_ROW).agg(
        pl.first("place", "question", "user_message", "result", "cause", "reason"),
        asked=pl.len(),
        right=RIGHT.sum(),
        failed_forms=pl.col("form").filter(FAILED).unique(),
        found_nothing=(pl.col("found") == 0).sum(),
    )
    order = pl.col("target").cast(pl.Enum(run.manifest.targets))
    for row in rows.sort("place", order).iter_rows(named=True):
        key = row["key"], row["target"]
        sheet: Any = questions.get(row["question"], {"ask": row["user_message"]})
        yield QuestionRow(
            question=row["question"] or question_id(row["user_message"]),
            **{name: sheet.get(name) for name in ("ask", "answer", "topic", "source")},
            **{name: row[name] for name in ("target", "asked", "right", "result", "cause", "reason")},
            failed_forms=[form for form in FORMS if form in row["failed_forms"]],
            distinct_replies=len(replies.get(key, ())),
            replies=[Reply(*reply) for reply in replies.get(key, [])[:_REPLIES]],
            routes=routes.get(key, {}),
            document=next(iter(documents.get(key, ())), None),
            found_nothing=row["found_nothing"],
        )


def _commonest(rows: pl.DataFrame, by: list[str], column: str) -> dict[Any, dict[str, int]]:
    counts = rows.drop_nulls(column).group_by(*by, column).len().sort("len", column, descending=[True, False])
    return {key: dict(pairs) for key, pairs in counts.rows_by_key(by).items()}


def _topics(run: Run) -> list[TopicRow]:
    """The worst first."""
    rows = run.answers.join(run.questions.select("question", "topic").drop_nulls(), on="question")
    if rows.is_empty():
        return []
    rows = rows.join(evidence_by_turn(run).collect(), on=TURN, how="left")
    by = ["target", "topic"]
    routes = _commonest(rows, by, "route")
    counts = rows.group_by(by).agg(
        asked=pl.len(),
        right=RIGHT.sum(),
        unchecked=(pl.col("result") == "unchecked").sum(),
        misrouted=(pl.col("cause") == "misrouted").sum(),
    )
    worst = ((pl.col("right") + pl.col("unchecked") / 2) / pl.col("asked")).min().over("topic")
    return [
        TopicRow(**row, routes=routes.get((row["target"], row["topic"]), {}))
        for row in counts.sort(worst, "topic", "target").iter_rows(named=True)
    ]


def _never_retrieved(run: Run) -> dict[str, list[str]]:
    asked = run.answers.join(run.questions.drop_nulls("source"), on="question", maintain_order="left")
    if asked.is_empty():
        return {}
    found = passages(run).select("target", "document").drop_nulls().unique().collect()
    # A source that is a remark, such as "ask HR", names no document. One with a suffix does.
    everywhere = frozenset(found["document"])
    never = {}
    for (target,), own in found.group_by("target"):
        sources = asked.filter(target=target)["source"].unique(maintain_order=True)
        files = sources.filter(sources.str.contains(r"\.[A-Za-z]{2,4}$"))
        names = [one for one in sources if one in files or documents_named(one, everywhere)]
        never[target] = [one for one in names if not documents_named(one, frozenset(own["document"]))]
    return never
