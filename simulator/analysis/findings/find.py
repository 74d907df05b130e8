"""Applies every rule to a stored run. All of it is computed from the tables."""

from collections.abc import Iterable, Iterator

import polars as pl

from simulator.analysis.coverage.measure import measure_coverage
from simulator.analysis.coverage.model import Coverage
from simulator.analysis.findings.examples import examples_of
from simulator.analysis.findings.kinds import MODEL_JUDGED, kind_named, kind_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN, Fault, SearchRows, TargetRows
from simulator.analysis.findings.shared import Traits
from simulator.core.finding_kinds import FINDING_KINDS
from simulator.core.language import english
from simulator.core.language.sentence import Sentence
from simulator.errors import bad_input
from simulator.store.graphs import read_graphs
from simulator.store.run import Run


def findings_of(run: Run, coverage: Coverage | None = None) -> list[Finding]:
    """Worst first. Pass `coverage` if it is already measured."""
    return [finding for finding, _, _ in ranked(run, coverage)]


def ranked(run: Run, coverage: Coverage | None = None) -> list[tuple[Finding, Fault, TargetRows]]:
    found = []
    for rows in _targets(run, coverage):
        faults = faults_of(rows)
        found += [(*pair, rows) for pair in zip(described(rows, faults), faults, strict=True)]
    # A lost answer outweighs three times as many bad ones.
    return sorted(found, key=lambda one: (not kind_of(one[0]).ranks_first, -one[0].share * 3 ** one[1].harm))


def turns_behind(run: Run, ids: Iterable[str] | None = None) -> pl.DataFrame:
    """`id`, `target`, `conversation` and `turn` of every turn behind these findings, or behind all.

    Raises InputError for an id that the run does not have.
    """
    schema = pl.Schema({"id": pl.String, "target": pl.String, "conversation": pl.Int64, "turn": pl.Int64})
    parts = [pl.DataFrame(schema=schema)]
    known: dict[str, None] = {}
    for rows in _targets(run, None):
        for fault in faults_of(rows):
            known[fault.id] = None
            named = fault.turns.with_columns(id=pl.lit(fault.id), target=pl.lit(rows.target))
            parts.append(named.select(schema.names()).unique().sort(TURN))
    return pl.concat(parts).filter(pl.col("id").is_in(checked_ids(run, list(known), ids)))


def checked_ids(run: Run, known: list[str], ids: Iterable[str] | None) -> list[str]:
    wanted = list(known if ids is None else ids)
    if unknown := [name for name in wanted if name not in known]:
        has = (
            english("Its findings are: {known}.", known=", ".join(known))
            if known
            else english("It has no findings.")
        )
        raise bad_input(
            "{folder} has no finding `{unknown}`. {has}", folder=run.folder, unknown=unknown[0], has=has
        )
    return wanted


def faults_of(rows: TargetRows) -> list[Fault]:
    kinds = [kind_named(name) for name in (*FINDING_KINDS, MODEL_JUDGED)]
    kinds = [kind for kind in kinds if len(rows.conversations) or kind.needs == "checks"]
    # Speed comes first, so that its timings and the marks of the replies are never in memory together.
    found = {id(kind): list(kind.find(rows)) for kind in sorted(kinds, key=lambda one: one.part != "speed")}
    return [fault for kind in kinds for fault in found[id(kind)]]


def described(rows: TargetRows, faults: list[Fault]) -> list[Finding]:
    """A finding for each fault, in the same order."""
    if not faults:
        return []
    total, traits, findings = len(rows.conversations), Traits(rows), []
    for fault, examples in zip(faults, examples_of(rows, faults), strict=True):
        count = fault.turns["conversation"].n_unique()
        values = {"count": f"{count:,}", "total": f"{total:,}", **fault.values}
        findings.append(
            Finding(
                id=fault.id,
                kind=fault.kind,
                source=fault.source,
                target=rows.target,
                title=_filled(fault.title, values),
                advice=_filled(fault.advice, values),
                conversations=count,
                share=count / max(total, count),
                node_id=fault.node_id,
                shared=traits.shared_by(fault.turns) if fault.has_traits else [],
                examples=examples,
            )
        )
    return findings


def _filled(text: str, values: dict[str, object]) -> str:
    return text if isinstance(text, Sentence) else text.format_map(values)


def _targets(run: Run, coverage: Coverage | None) -> Iterator[TargetRows]:
    coverage = coverage or measure_coverage(run, read_graphs(run.paths))
    rows = SearchRows if run.manifest.capacity else TargetRows
    for name in run.manifest.targets:
        yield rows(run, name, coverage.targets[name] if coverage else None)
