"""The tables `questions` and `answers`, from the plan and the turns."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from simulator.analysis.answers.causes import with_causes
from simulator.analysis.answers.rows import TURN, with_texts
from simulator.analysis.answers.rule import APOLOGY, grade
from simulator.analysis.answers.scored import with_scores
from simulator.analysis.compare.replays import stored_personas
from simulator.analysis.no_answer import no_answer_reason
from simulator.core.endings import BOT_OUTCOMES
from simulator.core.language import english
from simulator.plan.people import Plan
from simulator.scenario.model import PersonaSpec
from simulator.scenario.person import Person
from simulator.scenario.questions import Asking, question_id
from simulator.scenario.steps import questions_of, texts_of
from simulator.store.run import Run
from simulator.store.schema import KEY, SCHEMAS

_TEXTS = ("ask", "answer", "bot_message")


def graded(run: Run) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """`questions` and `answers`. None if no script has a question."""
    if not (found := ruled(run)):
        return None
    questions, rows = found
    return questions, with_causes(with_scores(rows, run), run).select(SCHEMAS["answers"].names()).sort(TURN)


def ruled(run: Run) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The questions, and the askings with their texts as the rule alone grades them."""
    stored = stored_personas(run)
    lines = (line for persona in stored for line in persona.get("script") or ())
    if not any(isinstance(line, dict) and line.keys() & {"question", "answer"} for line in lines):
        return None
    personas = list(map(PersonaSpec.model_validate, stored))
    # Also those that the run never came to.
    steps = (step for persona in personas for step in questions_of(persona.script, None).values())
    known = {step.question.id: step.question for step in steps if step.question}
    asked = _table("answers", _asked(run, Plan(run.scenario, personas), known))
    questions = _table(
        "questions", ({"question": id, "run": run.manifest.run, **dict(one)} for id, one in known.items())
    )
    # A question that the simulator cut off says nothing about the bot.
    cut_off = run.scan("conversations").filter(~pl.col("termination").is_in(BOT_OUTCOMES)).select(KEY)
    rows = with_texts(asked.lazy(), questions.lazy(), run)
    unanswered = rows.filter(pl.col("bot_message").is_null()).join(cut_off, on=KEY).select(TURN)
    return questions, _by_rule(rows.join(unanswered, on=TURN, how="anti", maintain_order="left").collect())


def _table(name: str, rows: Iterator[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(
        [[row.get(key) for key in SCHEMAS[name]] for row in rows], SCHEMAS[name], orient="row"
    )


def _asked(run: Run, plan: Plan, known: dict[str, Asking]) -> Iterator[dict[str, Any]]:
    """Adds the questions of plain script steps to `known`."""
    begun = run.scan("conversations")
    for number, targets in begun.group_by("conversation").agg("target").sort("conversation").collect().rows():
        for turn, id, asking in _askings_of(plan.person(number)):
            known.setdefault(id, asking)
            row = {"run": run.manifest.run, "conversation": number, "turn": turn, "question": id}
            yield from (row | {"target": target, "form": asking.form} for target in targets)


def _askings_of(person: Person) -> Iterator[tuple[int, str, Asking]]:
    spec = person.spec
    for turn, step in questions_of(spec.script, spec.opening).items():
        if step.question:
            yield turn, step.question.id, step.question
        else:
            # In a script, the same words can have another answer after other messages, or for another person.
            ask, answer = person.fill(texts_of(step)[0]), person.fill(step.answer or "").strip()
            yield turn, question_id(ask, answer), Asking.model_construct(ask=ask, answer=answer or None)


def _by_rule(rows: pl.DataFrame) -> pl.DataFrame:
    """Each distinct reply to a question is read once."""
    texts = rows.select(_TEXTS).drop_nulls("bot_message").unique()
    declined = texts.with_columns(why=no_answer_reason(pl.col("bot_message")))
    grades = pl.DataFrame(
        [
            APOLOGY if answer and why == "error" else grade(ask, answer, reply, bool(why))
            for ask, answer, reply, why in declined.iter_rows()
        ],
        {"result": pl.String, "reason": pl.String},
        orient="row",
    )
    without_reply = (
        pl.when(pl.col("user_message").is_null())
        .then(pl.lit(english("The conversation ended before this question.")))
        .otherwise(pl.lit(english("There was no reply to check.")))
    )
    return (
        rows.drop("result", "reason")
        .join(texts.hstack(grades), on=_TEXTS, how="left", nulls_equal=True)
        .with_columns(
            pl.col("result").fill_null("unchecked"),
            pl.col("reason").fill_null(without_reply),
            by=pl.when(pl.col("result") != "unchecked").then(pl.lit("rule")),
        )
    )
