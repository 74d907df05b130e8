"""Findings from the notes that the judge's model took. They are model-judged, and say so."""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.findings.rule import TURN, Fault, TargetRows, is_one_of
from simulator.analysis.model import RunWarning
from simulator.core.language import english
from simulator.store.model_notes import read_model_notes, unread_and_unproven
from simulator.store.run import Run

_OTHER = "other"


def noted_failures(rows: TargetRows) -> Iterator[Fault]:
    if (notes := read_model_notes(rows.run)) is None:
        return
    own = notes.lazy().filter(is_one_of(rows.conversations), result="failure", target=rows.target)
    failures = rows.measured(own).with_columns(pl.col("kind").fill_null(_OTHER)).collect()
    for (kind,), group in failures.group_by("kind", maintain_order=True):
        count, total = len(group), len(rows.conversations)
        name, advice, note = group.select("kind_name", "advice", "note").row(0)
        if kind == _OTHER:
            title = english(
                "Model-judged: {count:,} of {total:,} conversations have a failure that is in no named kind, "
                "such as “{note}”.",
                count=count,
                total=total,
                note=note,
            )
        else:
            title = english(
                "Model-judged: “{name}”, in {count:,} of {total:,} conversations.",
                name=name,
                count=count,
                total=total,
            )
        yield Fault(
            kind=f"model_{kind}",
            key=(),
            title="{title}",
            advice="{advice}",
            turns=group.select(*TURN, "speaker", "quote", mark="quote"),
            values={"title": title, "advice": _advice(advice)},
            harm=1,
            source="model",
        )


def note_warnings(run: Run) -> Iterator[RunWarning]:
    unread, unproven = unread_and_unproven(run)
    if unread:
        yield RunWarning(
            "model_notes_incomplete",
            english(
                "Transcripts that the model has not read, so that its findings may be incomplete: {n:,}. "
                "`findings --with-model` reads them.",
                n=unread,
            ),
        )
    if unproven:
        yield RunWarning(
            "model_notes_incomplete",
            english(
                "Notes of the model that were thrown away, as their quote is not in the transcript: {n:,}.",
                n=unproven,
            ),
        )


def _advice(suggested: str | None) -> str:
    if not suggested:
        return english("Read the examples first, since a model can be wrong.")
    return english(
        "Read the examples first, since a model can be wrong. It suggests: “{advice}”", advice=suggested
    )
