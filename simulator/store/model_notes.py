"""What the judge's model noted of each transcript, as `findings --with-model` last left it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl

from simulator.store.files import atomic_path, cannot_write
from simulator.store.judgments import judgeable
from simulator.store.run import Run
from simulator.store.schema import KEY

_TABLE = "model_notes"
_NUMBERS = ("conversation", "turn")


class NoteRow(NamedTuple):
    conversation: int
    target: str
    # `unproven`: the quote was not in the transcript, so the note was thrown away.
    result: Literal["fine", "failure", "unproven"]
    turn: int | None = None
    speaker: str | None = None
    quote: str | None = None
    note: str | None = None
    # Null until the note is grouped.
    kind: str | None = None
    kind_name: str | None = None
    advice: str | None = None


def write_model_notes(run: Run, rows: Iterable[NoteRow]) -> None:
    schema = {name: pl.Int64 if name in _NUMBERS else pl.String for name in NoteRow._fields}
    notes = pl.DataFrame(list(map(tuple, rows)), schema, orient="row")
    starts = run.scan("conversations").select(*KEY, "started_at").collect()
    path = run.paths.table_file(_TABLE)
    try:
        with atomic_path(path) as scratch:
            notes.join(starts, on=KEY, maintain_order="left").write_parquet(scratch)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(path, error) from None


def read_model_notes(run: Run) -> pl.DataFrame | None:
    """None if no model was asked. A conversation that a resume held again began later, and has no note."""
    if not (path := run.paths.table_file(_TABLE)).exists():
        return None
    same = [*KEY, "started_at"]
    current = run.scan("conversations").select(same).collect()
    return pl.read_parquet(path, glob=False).join(current, on=same, how="semi", maintain_order="left")


def unread_and_unproven(run: Run) -> tuple[int, int]:
    """How many transcripts have no answer from the model, and how many notes were thrown away."""
    if (notes := read_model_notes(run)) is None:
        return 0, 0
    return len(judgeable(run)) - len(notes), len(notes.filter(result="unproven"))
