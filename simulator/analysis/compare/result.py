"""Puts a comparison together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from simulator.analysis.compare.answers import answer_rows, by_question, compared_questions
from simulator.analysis.compare.breakdown import differing_endings, moved_personas
from simulator.analysis.compare.conditions import Conditions
from simulator.analysis.compare.estimates import ALPHA
from simulator.analysis.compare.findings import changed_findings
from simulator.analysis.compare.headline import headline
from simulator.analysis.compare.measures import Measurer
from simulator.analysis.compare.metrics import RELATIVE_MARGIN, RIGHT_ANSWERS, named_metrics
from simulator.analysis.compare.model import ChangedFinding, ChangedReplies, DifferingEndings, OfPair
from simulator.analysis.compare.nodes import can_differ, measure_nodes, moved_nodes, node_rows
from simulator.analysis.compare.pairs import Pair
from simulator.analysis.compare.questions import Questions, askings_of
from simulator.analysis.compare.regressions import both_broken, is_real, withhold_gains
from simulator.analysis.compare.replays import source_numbers, stored_personas
from simulator.analysis.compare.replies import changed_replies
from simulator.analysis.compare.retests import retested_numbers
from simulator.analysis.compare.rows import criteria_of, measures_of, metric_rows
from simulator.analysis.compare.sides import Side
from simulator.analysis.compare.versions import Version, versions_to_compare
from simulator.analysis.compare.warnings import (
    pair_warnings,
    question_warnings,
    ran_together,
    two_run_warnings,
)
from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.figures.target import Rows, headline_figures, requests_of
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.model import Comparison, RunWarning
from simulator.analysis.retest.baseline import read_baseline
from simulator.analysis.warnings.ports import with_port_shortage
from simulator.analysis.warnings.rows import run_warnings, target_warnings
from simulator.core.language import about, in_language
from simulator.core.records import CHANGE_VERDICTS
from simulator.errors import bad_input
from simulator.store.run import Run


def compare_runs(
    baseline: Run,
    candidate: Run | None = None,
    metrics: Sequence[str] = (),
    margin: float | None = None,
    *,
    findings: Sequence[Finding] | None = None,
) -> Comparison:
    """Each later target of one run against its first, or two runs.

    `margin` is a part of the baseline's value, such as 0.05. In a row it is in the metric's own unit, as
    `difference`, `low` and `high` are. Pass the baseline run's `findings` if they are already known.
    """
    margin = RELATIVE_MARGIN if margin is None else margin
    if not 0 <= margin < 1:
        raise bad_input(
            "A margin of {value:g}% is out of range. Give one from 0 to below 100%.", value=margin * 100
        )
    versions = versions_to_compare(baseline, candidate)
    sides, warnings = {}, []
    for version in dict.fromkeys(version for both in versions for version in both):
        sides[version], found = _read(version, {name.partition(".")[0] for name in metrics})
        warnings += found
    compared = [(sides[old], sides[new]) for old, new in versions]
    if candidate:
        pairs = _pairs_of_two_runs(compared, baseline, candidate)
        warnings[:0] = two_run_warnings(
            baseline, candidate, paired=pairs[0].paired, apart=bool(pairs[0].apart)
        )
    else:
        load = baseline.scenario.load
        together = load.order == "together"
        block = None if together else load.block
        pairs = [Pair.of(*both, paired=True, together=together, block=block) for both in compared]
    by_run = {baseline: findings_of(baseline) if findings is None else findings}
    changes = changed_findings(versions, by_run | ({candidate: findings_of(candidate)} if candidate else {}))
    result = compare_pairs(pairs, metrics, margin, changes)
    runs = [baseline, candidate] if candidate else [baseline]
    result.warnings = [*warnings, *result.warnings, *_whole_run_warnings(runs)]
    result.unfinished = any(run.manifest.status != "finished" for run in runs)
    return result


def compare_pairs(
    pairs: Sequence[Pair], metrics: Sequence[str], margin: float, changes: Sequence[ChangedFinding] = ()
) -> Comparison:
    """With `metrics`, only those get a verdict, and no node or finding does."""
    named = named_metrics(metrics, criteria_of(pairs))
    measurers = [Measurer(pair, margin) for pair in pairs]
    nodes_by_pair = [measure_nodes(measurer) for measurer in measurers]
    nodes = [] if named else [node for own in nodes_by_pair for node in own]
    questions = list(map(Questions.of, pairs))
    asked = [
        (measurer, own, metric)
        for measurer, own in zip(measurers, questions, strict=True)
        if own
        for metric in by_question(measurer.pair, own)
        if not named or metric in named
    ]
    taken = {(measurer, metric) for measurer, _, metric in asked}
    measured = [(m, one) for m in measurers for one in measures_of(m, named) if (m, one.metric) not in taken]
    # The answers get half of the risk and the nodes half of the rest, so that a large app weakens no metric.
    risk = ALPHA / 2 if asked and measured else ALPHA
    rows = list(answer_rows(asked, risk))
    compared = [
        compared_questions(measurer.pair, own, ALPHA / 2 / len(pairs))
        for measurer, own, metric in asked
        if metric.name == RIGHT_ANSWERS
    ]
    if any(can_differ(node.time) or can_differ(node.failures) for node in nodes):
        risk /= 2
    rows, rows_of_nodes = rows + metric_rows(measured, risk), node_rows(nodes, risk)
    headlines, personas, findings = [], [], []
    broken = [OfPair(*pair.names) for pair in pairs if both_broken(pair)]
    for measurer, pair, its_nodes in zip(measurers, pairs, nodes_by_pair, strict=True):
        own = [row for row in (*rows, *rows_of_nodes) if (row.baseline, row.candidate) == pair.names]
        changed = [c for c in changes if (c.baseline, c.candidate) == pair.names and is_real(c, its_nodes)]
        findings += changed
        faults = [change for change in changed if change.change != "went"]
        withhold_gains(own, faults)
        faults = [] if named else faults
        for change in faults:
            change.regression = True
        if is_broken := OfPair(*pair.names) in broken:
            for row in own:
                row.needed_conversations = None
        with in_language("en"):
            more_canned = bool(measurer.canned_rise)
            headlines.append(
                headline(*pair.names, own, faults, compared, is_broken=is_broken, more_canned=more_canned)
            )
        personas += moved_personas(
            pair, {row.metric for row in own if row.verdict in CHANGE_VERDICTS}, margin
        )
    endings, replies = list(map(differing_endings, pairs)), list(map(changed_replies, pairs))
    return Comparison(
        headline=" ".join(headlines),
        comparisons=rows,
        warnings=[
            found
            for measurer, own in zip(measurers, questions, strict=True)
            for found in (*pair_warnings(measurer), *question_warnings(measurer.pair, own))
        ],
        moved_personas=personas,
        moved_nodes=[node for own in nodes_by_pair for node in moved_nodes(own)],
        differing_endings=DifferingEndings(
            sum(part.total for part in endings), [row for part in endings for row in part.pairs]
        ),
        nodes=rows_of_nodes,
        findings=findings,
        broken=broken,
        questions=compared,
        changed_replies=ChangedReplies(
            sum(part.compared for part in replies),
            sum(part.total for part in replies),
            [row for part in replies for row in part.pairs],
        ),
    )


def _read(version: Version, figures: set[str]) -> tuple[Side, list[RunWarning]]:
    run, target, ours = version.run, version.target, pl.col("target") == version.target
    conversations, turns = run.scan("conversations"), requests_of(run)
    rows = Rows.measured(conversations, turns, target)
    found = target_warnings(rows, headline_figures(rows), run.scenario.load, [])
    found = with_port_shortage(found, run, version.target)
    judgments = run.scan("judgments").filter(ours).select("conversation", "criterion", "passed").collect()
    side = replace(
        Side.of(version.name, rows, judgments, figures),
        target=target,
        conditions=Conditions.of(run, target),
        nodes=run.scan("nodes").filter(ours),
        tags=run.scan("tags").filter(ours),
        askings=askings_of(run, target),
        is_retest=read_baseline(run) is not None,
        texts=turns.filter(ours),
        marks=reply_marks(conversations, turns.filter("measured"), target),
    )
    return side, [item.prefixed(version.name) for item in found]


def _pairs_of_two_runs(compared: Sequence[tuple[Side, Side]], baseline: Run, candidate: Run) -> list[Pair]:
    runs = baseline, candidate
    paired = baseline.manifest.plan_id == candidate.manifest.plan_id
    if not paired and all(run.scenario.replay for run in runs):
        # The seed does not change what a replay sends.
        paired = stored_personas(baseline) == stored_personas(candidate) != []
    if not paired and (sources := _sources(candidate, baseline)) is not None:
        compared, paired = [(old, new.as_replay(sources)) for old, new in compared], True
    if not paired and (sources := _sources(baseline, candidate)) is not None:
        compared, paired = [(old.as_replay(sources), new) for old, new in compared], True
    pairs = [Pair.of(*both, paired=paired) for both in compared]
    if ran_together(*runs):
        return pairs
    stages = baseline.scenario.load.stages or []
    levels = {(stage.concurrency, stage.arrival_rate) for stage in stages}
    same_stages = len(levels) > 1 and stages == candidate.scenario.load.stages
    return [replace(pair, apart="stages" if same_stages else "steady load") for pair in pairs]


def _sources(again: Run, source: Run) -> pl.Series | None:
    found = retested_numbers(again, source)
    return source_numbers(again, source) if found is None else found


def _whole_run_warnings(runs: Sequence[Run]) -> Iterator[RunWarning]:
    for run in runs:
        for item in run_warnings(run.manifest, run.scenario, run.scan("turns")):
            yield RunWarning(item.code, about(run.folder, item.message)) if len(runs) > 1 else item
