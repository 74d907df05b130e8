"""Picks whole conversations out of a run, for reading."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from simulator.analysis.coverage.paths import paths_of
from simulator.analysis.figures.labelled import LABELS, with_labels
from simulator.analysis.figures.target import Figures
from simulator.analysis.findings.find import turns_behind
from simulator.analysis.transcripts.notes import stored_notes
from simulator.core.endings import CAUSES
from simulator.core.language import english
from simulator.errors import InputError, bad_input, did_you_mean
from simulator.store.run import Run
from simulator.store.schema import KEY


@dataclass(frozen=True)
class Selection:
    """An empty filter lets everything through."""

    causes: Sequence[str] = ()
    personas: Sequence[str] = ()
    targets: Sequence[str] = ()
    numbers: Sequence[int] = ()
    slowest: bool = False
    limit: int | None = None
    nodes: Sequence[str] = ()  # ids or titles
    findings: Sequence[str] = ()  # ids
    labels: Sequence[str] = ()  # good, bad or none
    keys: pl.DataFrame | None = None  # only these, by `conversation` and `target`


def matching(run: Run, selection: Selection) -> pl.LazyFrame:
    """The conversations that pass every filter. Raises InputError for a name that the run does not have."""
    rows = run.scan("conversations")
    personas = rows.select(pl.col("persona").unique(maintain_order=True)).collect().to_series().to_list()
    for flag, wanted, known in (
        ("--cause", selection.causes, CAUSES),
        ("--persona", selection.personas, personas),
        ("--target", selection.targets, run.manifest.targets),
        ("--label", selection.labels, list(LABELS)),
    ):
        if unknown := next((value for value in wanted if value not in known), None):
            hint = did_you_mean(unknown, known) or (
                " " + english("There are: {names}.", names=", ".join(known[:20]))
            )
            raise bad_input("{flag}: there is no `{unknown}`.{hint}", flag=flag, unknown=unknown, hint=hint)
    return filtered(run, rows, selection)


def filtered(run: Run, rows: pl.LazyFrame, selection: Selection) -> pl.LazyFrame:
    """For rows of `conversations`. The commands and the web app share it."""
    by_column = {"termination": selection.causes, "persona": selection.personas, "target": selection.targets}
    for column, wanted in (by_column | {"conversation": selection.numbers}).items():
        rows = rows.filter(pl.col(column).is_in(wanted)) if wanted else rows
    if selection.labels:
        rows = with_labels(run, rows, selection.labels)
    if selection.keys is not None:
        rows = rows.join(selection.keys.lazy(), on=KEY, how="semi", maintain_order="left")
    if selection.nodes:
        rows = rows.join(_reaching(run, selection.nodes), on=KEY, how="semi", maintain_order="left")
    if selection.findings:
        behind = turns_behind(run, selection.findings).lazy()
        rows = rows.join(behind, on=KEY, how="semi", maintain_order="left")
    return rows


def pick(run: Run, selection: Selection) -> tuple[list[Figures], int]:
    """The chosen conversations, each with its `requests`, and how many matched before the limit."""
    rows, turns = matching(run, selection), run.scan("turns")
    if selection.slowest:
        slowest = turns.group_by(KEY).agg(slowest=pl.col("latency_ms").max())
        rows = rows.join(slowest, on=KEY).sort(
            "slowest", *KEY, descending=[True, False, False], nulls_last=True
        )
    chosen = (rows.head(selection.limit) if selection.limit else rows).collect()
    wanted_turns = turns.filter(pl.col("conversation").is_in(chosen["conversation"].to_list()))
    requests = wanted_turns.collect().rows_by_key(KEY, named=True)
    paths = paths_of(run, wanted_turns)
    notes = stored_notes(run, chosen["conversation"].to_list())
    for (number, target), of_one in requests.items():
        for turn in of_one:
            turn["path"] = paths.get((number, target, turn["turn"], turn["attempt"]), [])
            turn["notes"] = notes.get((number, target, turn["turn"], turn["attempt"]), [])
    transcripts = [
        row | {"requests": requests[row["conversation"], row["target"]]} for row in chosen.to_dicts()
    ]
    labels = run.labels.rows_by_key(KEY, named=True, unique=True)
    for row in transcripts:
        row["label"] = labels.get((row["conversation"], row["target"]))
        row["notes"] = notes.get((row["conversation"], row["target"], None, None), [])
    return transcripts, rows.select(pl.len()).collect().item()


def _reaching(run: Run, names: Sequence[str]) -> pl.LazyFrame:
    nodes = run.scan("nodes")
    ran = nodes.select("node_id", "title").unique(maintain_order=True).collect()
    known = [*ran["title"].drop_nulls(), *ran["node_id"].drop_nulls()]
    if unknown := next((name for name in names if name not in known), None):
        raise InputError(
            english("--node: no node `{unknown}` ran.", unknown=unknown) + (did_you_mean(unknown, known))
        )
    return nodes.filter(pl.col("node_id").is_in(names) | pl.col("title").is_in(names)).select(KEY)
