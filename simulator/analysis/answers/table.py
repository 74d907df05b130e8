"""The table of questions. In a run with no sheet, each distinct message is a question."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from simulator.analysis.answers.causes import documents_named
from simulator.analysis.answers.model import QuestionRow, QuestionTable, Reply, TopicRow
from simulator.analysis.answers.rows import FAILED, RESULTS, RIGHT, TURN, evidence_by_turn, last_attempts
from simulator.analysis.evidence import passages, searches
from simulator.analysis.figures.no_answers import with_no_answers
from simulator.scenario.questions import FORMS, NEED_TWO_TURNS, question_id
from simulator.store.run import Run, row_count
from simulator.store.schema import KEY

# A large run is read in parts, as memory would otherwise grow with it.
PART_ROWS = 50_000
_REPLIES = 3
_ROW = ["key", "target"]
_PLACE = ["conversation", "turn"]
# Its order is worst first.
_RESULT = pl.Enum(RESULTS)
_BADNESS = pl.col("result").to_physical().fill_null(len(RESULTS))
_MESSAGE = pl.col("user_message").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")


def question_table(run: Run, most: int | None = None) -> QuestionTable:
    """The worst first, then the most asked. `most` limits the questions, each with a row for every target."""
    parts = [(where, _askings(run, where)) for where in _parts(run)]
    ranked = (
        pl.concat(askings.lazy() for _, askings in parts)
        .group_by("key")
        .agg(
            worst=pl.col("graded").to_physical().fill_null(len(RESULTS)).min(),
            found_nothing=pl.any("found_nothing"),
            asked=pl.len(),
            first=pl.min("conversation"),
            first_turn=pl.min("turn"),
        )
        .sort(
            "worst", ~pl.col("found_nothing"), -pl.col("asked").cast(pl.Int64), "first", "first_turn", "key"
        )
        .select("key", "asked")
        .collect(engine="streaming")
    )
    chosen = ranked if most is None else ranked.head(most)
    rows = list(_rows(run, parts, chosen))
    return QuestionTable(len(ranked), rows, _topics(run), _never_retrieved(run))


def _parts(run: Run) -> list[pl.Expr]:
    """Filters that take whole conversations, in order. Tables are in that order, so each reads little."""
    count = row_count(run, "turns") // PART_ROWS + 1
    if count == 1:
        return [pl.lit(True)]
    end = run.scan("conversations").select(pl.max("conversation")).collect().item() + 1
    width = end // count + 1
    return [pl.col("conversation").is_between(first, first + width - 1) for first in range(0, end, width)]


def _askings(run: Run, where: pl.Expr) -> pl.DataFrame:
    """Without the messages that only lead up to a question. Texts are hashed, so that any run fits."""
    answers = run.scan("answers").filter(where).drop("run")
    led_up = answers.filter(pl.col("form").is_in(NEED_TWO_TURNS)).select(*KEY, turn=pl.col("turn") - 1)
    sent = with_no_answers(run, last_attempts(run), expected_too=True)
    empty = searches(run, where).group_by(TURN).agg(pl.sum("found")).filter(found=0)
    reply = pl.col("bot_message")
    rows = (
        sent.filter(where, pl.col("error").ne_missing("cancelled"))
        .select(*TURN, "user_message", "no_answer", reply=pl.when(reply.is_not_null()).then(reply.hash()))
        .join(led_up, on=TURN, how="anti")
        .join(answers, on=TURN, how="full", coalesce=True)
        .join(empty, on=TURN, how="left")
        .collect()
    )
    keys = rows.select(pl.col("user_message").unique()).with_columns(
        key=(" " + _MESSAGE.str.strip_chars()).hash()
    )
    declined = pl.when(pl.col("no_answer").is_not_null()).then(pl.lit("no_answer"))
    return rows.join(keys, on="user_message", nulls_equal=True).select(
        pl.col(_PLACE).cast(pl.Int32),
        pl.col("target").cast(pl.Enum(run.manifest.targets)),
        pl.col("form").cast(pl.Enum(FORMS)),
        "reply",
        key=pl.when(pl.col("question").is_null()).then("key").otherwise(pl.col("question").hash()),
        graded=pl.col("result").cast(_RESULT),
        result=pl.coalesce("result", declined).cast(_RESULT),
        has_cause=pl.col("cause").is_not_null(),
        found_nothing=pl.col("found").is_not_null(),
    )


def _rows(run: Run, parts: list[tuple[pl.Expr, pl.DataFrame]], chosen: pl.DataFrame) -> Iterator[QuestionRow]:
    if chosen.is_empty():
        return
    is_chosen = pl.col("key").is_in(chosen["key"].implode())
    evidence = pl.concat(_evidence(run, where, askings.filter(is_chosen)) for where, askings in parts)
    routes, documents = (_commonest(evidence, _ROW, name, pl.sum("len")) for name in ("route", "document"))
    nothing = evidence.group_by(_ROW).agg(pl.col("len").filter("found_nothing").sum())
    found_nothing = nothing.rows_by_key(_ROW, unique=True)
    everything = pl.concat((askings for _, askings in parts), rechunk=False).lazy()
    batches = chosen.with_row_index("place").with_columns(batch=pl.col("asked").cum_sum() // PART_ROWS)
    counted = (
        _counted(everything.join(keys.lazy().select("key", "place"), on="key").collect())
        for keys in batches.partition_by("batch")
    )
    rows, best = (_with_texts(run, pl.concat(frames)) for frames in zip(*counted, strict=True))
    shown = best.select(*_ROW, "bot_message", "len", "result", "conversation", "user_message", "turn")
    replies = shown.rows_by_key(_ROW)
    questions = run.questions.rows_by_key("question", named=True, unique=True)
    graded = run.scan("answers").select(*TURN, "question", "cause", "reason").collect()
    rows = rows.join(graded, on=TURN, how="left", maintain_order="left")
    for row in rows.iter_rows(named=True):
        key = row["key"], row["target"]
        sheet: Any = questions.get(row["question"], {"ask": row["user_message"]})
        yield QuestionRow(
            question=row["question"] or question_id(row["user_message"]),
            **{name: sheet.get(name) for name in ("ask", "answer", "topic", "source")},
            **{name: row[name] for name in ("target", "asked", "right", "result", "cause", "reason")},
            failed_forms=[form for form in FORMS if form in row["failed_forms"]],
            distinct_replies=row["distinct_replies"],
            replies=[Reply(*reply) for reply in replies.get(key, [])],
            routes=routes.get(key, {}),
            document=next(iter(documents.get(key, ())), None),
            found_nothing=found_nothing.get(key, (0,))[0],
        )


def _evidence(run: Run, where: pl.Expr, askings: pl.DataFrame) -> pl.DataFrame:
    """How many of the askings had each route, first document and empty search."""
    ours = where & pl.col("conversation").is_in(askings["conversation"].unique().cast(pl.Int64).implode())
    rows = askings.lazy().select("key", *TURN).cast({"target": pl.String})
    return (
        rows.join(evidence_by_turn(run, ours), on=TURN)
        .group_by(*_ROW, "route", "document", found_nothing=pl.col("found") == 0)
        .len()
        .collect()
    )


def _counted(askings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each question and target, and the replies to show. Each names its worst turn."""
    worst_first = askings.sort(_BADNESS, ~pl.col("has_cause"), *_PLACE)
    rows = worst_first.group_by(_ROW).agg(
        pl.first("place", "result", *_PLACE),
        asked=pl.len(),
        right=RIGHT.sum(),
        failed_forms=pl.col("form").filter(FAILED).unique(),
        distinct_replies=pl.col("reply").drop_nulls().n_unique(),
    )
    replies = (
        worst_first.drop_nulls("reply")
        .group_by(*_ROW, "reply", maintain_order=True)
        .agg(pl.len(), pl.first("result", *_PLACE))
        .sort(_BADNESS, -pl.col("len").cast(pl.Int64), maintain_order=True)
        .filter(pl.int_range(pl.len()).over(_ROW) < _REPLIES)
    )
    return rows.sort("place", "target"), replies


def _with_texts(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.cast({"target": pl.String, "conversation": pl.Int64, "turn": pl.Int64})
    ours = pl.col("conversation").is_in(rows["conversation"].unique().implode())
    sent = last_attempts(run).filter(ours, pl.col("error").ne_missing("cancelled"))
    # Copies, as a text would keep its whole page of the file in memory.
    texts = sent.select(*TURN, pl.col("user_message", "bot_message") + "")
    return rows.join(texts.collect(), on=TURN, how="left", maintain_order="left")


def _commonest(rows: pl.DataFrame, by: list[str], column: str, count: pl.Expr) -> dict[Any, dict[str, int]]:
    counts = rows.drop_nulls(column).group_by(*by, column).agg(len=count)
    counts = counts.sort("len", column, descending=[True, False])
    return {key: dict(pairs) for key, pairs in counts.rows_by_key(by).items()}


def _topics(run: Run) -> list[TopicRow]:
    """The worst first."""
    rows = run.answers.join(run.questions.select("question", "topic").drop_nulls(), on="question")
    if rows.is_empty():
        return []
    rows = rows.join(evidence_by_turn(run).collect(), on=TURN, how="left")
    by = ["target", "topic"]
    routes = _commonest(rows, by, "route", pl.len())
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
