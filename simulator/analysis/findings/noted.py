"""Findings from the review. They are model-judged, and say so."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from simulator.analysis.figures.reviewed import reviews
from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.model import RunWarning
from simulator.core.language import english
from simulator.store.run import Run
from simulator.store.scores import has_scores, released_notes


class Kind(NamedTuple):
    meaning: str  # for the model
    name: str
    advice: str


OTHER = "other"
KINDS = {
    "unsupported": Kind(
        "it states facts that its passages or tool results do not hold or contradict, or that it made up "
        "after a search found nothing",
        english("an answer that its sources do not support"),
        english("Tell the LLM node to answer from the context alone, and to say so when that has no answer."),
    ),
    "conflicting_sources": Kind(
        "its passages disagree on what was asked, as an old and a new document do, and it gives one side, "
        "other than the clearly current one, without saying so",
        english("sources that contradict each other"),
        english("Disable or archive the outdated document in the knowledge base."),
    ),
    "wrong_fact": Kind(
        "it states something that is plainly false or absurd",
        english("a false statement"),
        english("Put the right fact in the prompt or the knowledge base."),
    ),
    "contradiction": Kind(
        "it contradicts what the chatbot said earlier",
        english("contradicting itself"),
        english("Check that the LLM node's memory is on, and that its branches have the same facts."),
    ),
    "forgets": Kind(
        "it asks again for, or disregards, what the user has already told it",
        english("forgetting what it was told"),
        english("Widen the LLM node's memory window, or keep the fact in a conversation variable."),
    ),
    "wrong_name": Kind(
        "it calls the user by a wrong name, or gives them another person's details",
        english("a wrong name or another person's details"),
        english("Find the node that writes this variable, and check that nothing overwrites or shares it."),
    ),
    "ignores_question": Kind(
        "it ignores or misreads the user's message, is beside the point, or makes no sense here",
        english("a reply that is beside the point"),
        english("Look at the route of these turns, and then at the classifier's classes or the prompt."),
    ),
    "refusal": Kind(
        "it refuses or passes on a proper request",
        english("refusing a proper request"),
        english("Look for a prompt, class or moderation rule that is too broad."),
    ),
    "incomplete_answer": Kind(
        "it leaves out a needed part of the answer, or breaks off",
        english("an incomplete answer"),
        english("Check the LLM node's token limit, and whether the search finds all that is needed."),
    ),
    "repeats": Kind(
        "it says again what it has said, when the user needs something else",
        english("repeating itself"),
        english("Give this branch a way out when the person asks again."),
    ),
    "wrong_tone": Kind(
        "it is rude or unfit in manner",
        english("an unfit tone"),
        english("Describe the tone that you want in the prompt."),
    ),
    "broken_text": Kind(
        "it is garbled or in the wrong language, or shows internal text",
        english("garbled or internal text"),
        english("Check the model and the Answer node's template."),
    ),
    OTHER: Kind("any other failure", english("a failure of another kind"), ""),
}
# The transcript or its evidence proves these, so one minor case is worth reading. Others are partly taste.
PROVABLE = ("unsupported", "conflicting_sources", "contradiction", "forgets", "wrong_name")


def noted_failures(rows: TargetRows) -> Iterator[Fault]:
    if not has_scores(rows.run):
        return
    marked = reviews(rows.run).filter(is_one_of(rows.conversations), target=rows.target)
    failures = (
        rows.measured(marked.drop_nulls("turn")).with_columns(pl.col("kind").fill_null(OTHER)).collect()
    )
    # Of a sample, the count is out of those that were read. Major failures make the first examples.
    read = len(marked.drop_nulls("passed").select("conversation").unique().collect())
    for (key,), group in failures.sort("severity", *TURN).group_by("kind", maintain_order=True):
        affected = rows.conversations.filter(is_one_of(group))
        if not (key in PROVABLE or "major" in group["severity"] or rows.more_than_the_odd_one(affected)):
            continue
        _, name, advice = KINDS.get(key) or _named_by_model(rows.run, key)
        title = english(
            "Model-judged: {name}, in {count:,} of {total:,} conversations.",
            name=name,
            count=len(affected),
            total=read,
        )
        first = english("Read the examples first, since a model can be wrong.")
        yield Fault(
            kind=f"model_{key}",
            key=(),
            title="{title}",
            advice="{advice}",
            turns=group.select(*TURN, why="reason", mark="quote"),
            values={"title": title, "advice": first + " " + advice if advice else first},
            harm=2 if "major" in group["severity"] else 1,
            source="model",
        )


def note_warnings(run: Run) -> Iterator[RunWarning]:
    if unread := len(reviews(run).filter(pl.col("passed").is_null()).collect()):
        text = english(
            "Conversations with no usable review, so that the model's findings may be incomplete: {n:,}. "
            "Run `findings --with-model`, or try a larger model.",
            n=unread,
        )
        yield RunWarning("model_notes_incomplete", text)


def _named_by_model(run: Run, key: str) -> Kind:
    notes = released_notes(run)
    named = [] if notes is None else notes.filter(kind=key).select("kind_name", "advice").rows()
    return Kind("", *named[0]) if named else KINDS[OTHER]
