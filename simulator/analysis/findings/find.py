"""Applies every rule to a stored run. All of it is computed from the tables."""

from collections.abc import Iterable, Iterator

import polars as pl

from simulator.analysis.coverage.measure import measure_coverage
from simulator.analysis.coverage.model import Coverage
from simulator.analysis.findings import endings, failures, language, leaks, nodes, noted, queueing, unmet
from simulator.analysis.findings.examples import examples_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN, Fault, Rule, TargetRows
from simulator.analysis.findings.shared import Traits
from simulator.core.language import english
from simulator.errors import InputError
from simulator.store.graphs import read_graphs
from simulator.store.run import Run

RULES: tuple[Rule, ...] = (
    failures.failed_nodes_and_requests,
    endings.dead_ends,
    leaks.leaks,
    language.wrong_language,
    nodes.slow_nodes,
    nodes.dead_branches,
    queueing.queueing,
    unmet.unmet_expectations,
    noted.noted_failures,
)


def findings_of(run: Run, coverage: Coverage | None = None) -> list[Finding]:
    """Worst first. Pass `coverage` if it is already measured."""
    weighed = []
    for rows in _targets(run, coverage):
        faults = faults_of(rows)
        for fault, finding in zip(faults, described(rows, faults), strict=True):
            # A lost answer outweighs three times as many bad ones.
            weighed.append((-finding.share * 3**fault.harm, finding))
    return [finding for _, finding in sorted(weighed, key=lambda pair: pair[0])]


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
    wanted = list(known if ids is None else ids)
    if unknown := [name for name in wanted if name not in known]:
        has = (
            english("Its findings are: {known}.", known=", ".join(known))
            if known
            else english("It has no findings.")
        )
        raise InputError(
            english(
                "{folder} has no finding `{unknown}`. {has}", folder=run.folder, unknown=unknown[0], has=has
            )
        )
    return pl.concat(parts).filter(pl.col("id").is_in(wanted))


def faults_of(rows: TargetRows) -> list[Fault]:
    rules = RULES if len(rows.requests) else (unmet.unmet_expectations,)
    return [fault for rule in rules for fault in rule(rows)]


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
                title=fault.title.format_map(values),
                advice=fault.advice.format_map(values),
                conversations=count,
                share=count / max(total, count),
                node_id=fault.node_id,
                shared=traits.shared_by(fault.turns),
                examples=examples,
            )
        )
    return findings


def _targets(run: Run, coverage: Coverage | None) -> Iterator[TargetRows]:
    coverage = coverage or measure_coverage(run, read_graphs(run.paths))
    for name in run.manifest.targets:
        yield TargetRows(run, name, coverage.targets[name] if coverage else None)
