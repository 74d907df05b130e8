"""A question that got a wrong answer, or none. Each question is a finding of its own."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.answers.rows import FAILED, TURN, askings, evidence_by_turn
from simulator.analysis.findings.examples import quote_around
from simulator.analysis.findings.kind import Kind, Replay, fixed_if, nothing
from simulator.analysis.findings.rule import Fault, TargetRows
from simulator.analysis.no_answer import no_answer_reason
from simulator.analysis.retest.model import Result, Subject
from simulator.core.language import english, english_template
from simulator.scenario.questions import NO_ANSWER

_WRONG = english_template("“{ask}” got a wrong answer in {times} of {asked} askings. Expected: “{answer}”.")
_MISSING = english_template("“{ask}” got no answer in {times} of {asked} askings.")
_EITHER = english_template(
    "“{ask}” got a wrong answer, or none, in {times} of {asked} askings. Expected: “{answer}”."
)
_INVENTED = english_template("“{ask}” should get no answer, but got one in {times} of {asked} askings.")
_ADVICE = {
    "not_retrieved": english_template(
        "The search did not return the answer. Check in Dify's Knowledge that {source} has it and is "
        "enabled, and try the question in Retrieval Testing. Then raise Top K, lower Score Threshold, or "
        "use hybrid search."
    ),
    "not_used": english_template(
        "The search returned the answer, but the reply did not use it. Check the LLM node's prompt and its "
        "Context, and disable any outdated document that says otherwise. The first result was {document}."
    ),
    "misrouted": english_template(
        "The question took the route “{route}”, which does not lead to its answer. Open the Question "
        "Classifier or the IF/ELSE node before it, and describe this topic in the right class."
    ),
    None: english_template("Read the replies. Fix the bot, or the expected answer if the bot is right."),
}
_ADVICE_INVENTED = english_template(
    "Tell the model in its prompt to say so when the documents have no answer. In Dify, also raise Score "
    "Threshold, and give an empty search a fixed reply."
)

_UNNAMED = {"source": english("a document"), "document": english("not named")}


def _find(rows: TargetRows) -> Iterator[Fault]:
    if rows.scan("answers").filter(FAILED).head(1).collect().is_empty():
        return
    ours = askings(rows.run).filter(target=rows.target).with_columns(asked=pl.len().over("question"))
    # `no_answer` has the replies that report an error, as one finding for all questions.
    is_apology = no_answer_reason(pl.col("bot_message")).eq_missing("error") & pl.col("measured")
    failed = ours.filter(FAILED).filter(~is_apology)
    failed = failed.join(evidence_by_turn(rows.run), on=TURN, how="left", maintain_order="left")
    for (question,), own in failed.collect().group_by("question", maintain_order=True):
        causes = own["cause"].drop_nulls()
        cause = causes.mode().min()
        first = (own.filter(cause=cause) if cause else own).row(0, named=True)
        results = set(own["result"])
        title = _EITHER if len(results) > 1 else _WRONG if "wrong" in results else _MISSING
        advice = _ADVICE[cause]  # type: ignore[index]
        if first["answer"] == NO_ANSWER:
            title, advice = _INVENTED, _ADVICE_INVENTED
        values = {
            "times": f"{len(own):,}",
            "asked": f"{first['asked']:,}",
            **{name: _line(first[name]) for name in ("ask", "answer", "route")},
            **{name: _line(first[name]) or _UNNAMED[name] for name in _UNNAMED},
        }
        yield Fault(
            "wrong_answer",
            (question,),
            title,
            advice,
            own.select("conversation", "turn", why="reason"),
            values,
            has_traits=False,
        )


def _line(text: str | None) -> str:
    return quote_around(" ".join((text or "").split()))


def _prepare(subject: Subject, rows: TargetRows, turns: pl.DataFrame) -> pl.DataFrame:
    question = rows.scan("answers").join(turns.head(1).lazy(), on=["conversation", "turn"]).collect()
    subject.rate = rows.rate_among(subject.finding.conversations, "answers", question=question["question"][0])
    return turns


def _results(rows: TargetRows) -> dict[tuple[int, int], str]:
    results = rows.scan("answers").select("conversation", "turn", "result").collect()
    return {(number, turn): result for number, turn, result in results.iter_rows()}


def _outcome(replay: Replay) -> Result:
    """Other words are not enough: the new answer must be right."""
    results = replay.rows.once(_results)
    return fixed_if(all(results.get((replay.number, old.turn)) == "right" for old, _ in replay.pairs))


# The scripts of an export keep their own expected answers.
KIND = Kind(
    _find,
    of_one_question=True,
    needs="checks",
    prepare=_prepare,
    outcome=_outcome,
    is_graded=True,
    expect=nothing,
    thresholds=nothing,
)
