"""Scores: what a check found in a turn or a conversation, and why."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from simulator.core.language.stored import Packed, encode_apart
from simulator.store.files import atomic_path, cannot_write
from simulator.store.run import Run, shared
from simulator.store.schema import KEY, SCHEMAS, field_types
from simulator.store.sentences import keep_sentences

# The checks that a model does, and a person's.
JUDGE, REVIEW, ANSWER, LABEL = "judge", "review", "answer", "label"
# The criteria's scores have a released table of their own.
TABLE_OF = {JUDGE: "judgments", REVIEW: "scores", ANSWER: "scores"}
# The `model` of the scores of the practice bots' stand-in, which reads nothing.
STAND_IN = "stand-in"


class Score(NamedTuple):
    conversation: int
    target: str
    check: str
    passed: bool | None  # None where it is not decided; `reason` then says why
    reason: str | None
    model: str | None = None  # None for a person's score, and for one that no model has reached
    turn: int | None = None  # None for the whole conversation
    kind: str | None = None  # the criterion, the kind of failure, or the answer's result
    severity: str | None = None  # of a failure in the review: `major` or `minor`
    quote: str | None = None  # a part of the reply, unchanged


_COLUMNS = pl.Schema(field_types(Score))
_NO_SCORES = _COLUMNS.to_frame()
_TABLES = ("judgments", "labels", "scores", "model_notes")


@shared
def has_scores(run: Run) -> bool:
    return any(run.paths.table_file(name).exists() for name in _TABLES)


@shared
def read_scores(run: Run) -> pl.LazyFrame:
    """Every stored Score: the model's, and a person's labels."""
    if not has_scores(run):
        return _NO_SCORES.lazy()
    judged = run.scan("judgments").rename({"criterion": "kind"}).with_columns(check=pl.lit(JUDGE))
    labels = run.scan("labels").rename({"note": "reason"}).with_columns(check=pl.lit(LABEL))
    parts = [_NO_SCORES.lazy(), judged, labels]
    if (file := run.paths.table_file("scores")).exists():
        parts.append(pl.scan_parquet(file.read_bytes()))
    elif (notes := released_notes(run)) is not None:
        failures = notes.filter(result="failure").with_columns(passed=False, severity=pl.lit("major"))
        whole = notes.select(
            *KEY, passed=pl.when(pl.col("result") != "unproven").then(pl.col("result") == "fine")
        )
        parts += [
            rows.lazy().with_columns(check=pl.lit(REVIEW), model=pl.lit("")) for rows in (whole, failures)
        ]
    return pl.concat(parts, how="diagonal").select(Score._fields)


def released_notes(run: Run) -> pl.DataFrame | None:
    """An earlier release's review: a conversation's first failure, in kinds that the model named."""
    if not (file := run.paths.table_file("model_notes")).exists():
        return None
    notes = pl.read_parquet(file, glob=False).rename({"note": "reason"})
    current = run.scan("conversations").select(*KEY, "started_at").collect()
    return notes.join(current, on=current.columns, how="semi", maintain_order="left")


def write_scores(run: Run, table: str, scores: Iterable[Score]) -> None:
    """Through a file of lines, so that memory stays flat."""
    file = run.paths.table_file(table)
    lines = file.with_name(f".{table}.rows")
    sentences: dict[str, Packed] = {}
    try:
        with lines.open("wb") as rows_file:
            for score in scores:
                line, found = encode_apart(score._asdict())
                rows_file.write(line + b"\n")
                sentences |= {each.text: each for each in found}
        keep_sentences(run.folder, sentences.values())
        # An open file, since polars would read [ or * in a path as a pattern.
        with lines.open("rb") as source, atomic_path(file) as scratch:
            empty = not lines.stat().st_size
            rows = _NO_SCORES.lazy() if empty else pl.scan_ndjson(source, schema=_COLUMNS)
            rows = rows.with_columns(run=pl.lit(run.manifest.run), criterion="kind")
            rows.select(*SCHEMAS.get(table, ["run", *Score._fields])).sink_parquet(scratch)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise cannot_write(file, error) from None
    finally:
        lines.unlink(missing_ok=True)
