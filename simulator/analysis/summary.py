"""summary.json: everything that is printed, computed from the tables alone."""

import msgspec
import polars as pl

from simulator.analysis.answers.figures import answer_figures
from simulator.analysis.coverage.measure import coverage_verdict, measure_coverage
from simulator.analysis.figures import target as figures
from simulator.analysis.figures.canned import reply_marks
from simulator.analysis.figures.diversity import diversity_figures
from simulator.analysis.figures.errors import commonest_errors, platform_of
from simulator.analysis.figures.faults import goodput, node_error_rate, with_faults
from simulator.analysis.figures.judged import judged_figures
from simulator.analysis.figures.labelled import labelled
from simulator.analysis.figures.outages import outage_warnings
from simulator.analysis.figures.reviewed import review_figures, unvouched
from simulator.analysis.figures.segments import retried
from simulator.analysis.figures.subjects import spreads
from simulator.analysis.figures.target import Rows, requests_of
from simulator.analysis.findings.find import findings_of
from simulator.analysis.findings.kinds.queueing import queue_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.noted import note_warnings
from simulator.analysis.findings.rule import TargetRows
from simulator.analysis.model import CapacityResult, Comparison, RunWarning, Summary, TargetFigures
from simulator.analysis.realism.measure import realism_figures
from simulator.analysis.retest.outcomes import retest_of
from simulator.analysis.verdict.case import Case
from simulator.analysis.verdict.named_thresholds import findings_verdict, named_verdict
from simulator.analysis.verdict.record import reasons_of, run_verdict
from simulator.analysis.verdict.thresholds import verdict
from simulator.analysis.warnings.ports import with_port_shortage
from simulator.analysis.warnings.rows import canned_warnings, run_warnings, target_warnings
from simulator.scenario.checks import thresholds_of
from simulator.store.form_answers import typed_turns
from simulator.store.graphs import read_graphs
from simulator.store.run import Run


def summarise(run: Run) -> Summary:
    manifest, scenario = run.manifest, run.scenario
    conversations, turns = run.scan("conversations"), with_faults(run, requests_of(run))
    # A capacity search passes its thresholds on some steps and misses them on others by design.
    rules = [] if manifest.capacity else thresholds_of(scenario)
    targets, thresholds, warnings, reasons = {}, [], [], {}
    graphs = read_graphs(run.paths)
    coverage = measure_coverage(run, graphs)
    findings = findings_of(run, coverage)
    retest, of_run = retest_of(run, findings), list(run_warnings(manifest, scenario, turns))
    capacity = msgspec.convert(manifest.capacity, CapacityResult) if manifest.capacity else None
    if capacity:
        capacity.warnings = of_run
        # Advice on workers is beside the point for a bot that stayed fast and answered badly.
        capacity.queue = None if capacity.fast_is_floor else queue_of(TargetRows(run, manifest.targets[0]))
    for name in manifest.targets:
        # Before the rows are read, so that the two are never in memory together.
        canned = [] if manifest.capacity else _canned(run, turns, name, count_stuck=bool(rules))
        rows = Rows.measured(conversations, turns, name)
        targets[name] = _target_figures(run, rows, name)
        found = with_port_shortage(target_warnings(rows, targets[name], scenario.load, rules), run, name)
        found += canned
        codes = {item.code for item in found}
        results = [
            coverage_verdict(rule, name, coverage)
            if rule.figure == "coverage"
            else findings_verdict(rule, name, findings, targets[name])
            if rule.metric == "findings"
            else named_verdict(rule, run, name, rows, codes, graphs.get(name), findings)
            if rule.subject
            else verdict(rule, name, rows, targets[name], codes)
            for rule in rules
        ]
        thresholds += results
        own = [finding for finding in findings if finding.target == name]
        reasons[name] = reasons_of(
            Case(run, name, rows, targets[name], results, own, found, retest, capacity)
        )
        warnings += [item.prefixed(name, manifest.targets) for item in found]
    warnings += [*outage_warnings(run), *of_run, *note_warnings(run)]
    comparison = _comparison(run, findings) if len(manifest.targets) > 1 else None
    if comparison:
        warnings += [item for item in comparison.warnings if item not in warnings]
    return Summary(
        run=manifest.run,
        name=scenario.name,
        verdict=run_verdict(manifest.status, reasons, comparison),
        status=manifest.status,
        detail=manifest.detail,
        started_at=manifest.segments[0].started_at.isoformat() if manifest.segments else None,
        planned=manifest.planned,
        targets=targets,
        thresholds=thresholds,
        warnings=warnings,
        spent=manifest.spent,
        retried=retried(manifest),
        capacity=capacity,
        comparison=comparison,
        coverage=coverage,
        findings=findings,
        retest=retest,
        labels=labelled(run),
    )


def _canned(run: Run, turns: pl.LazyFrame, target: str, *, count_stuck: bool) -> list[RunWarning]:
    marks = reply_marks(run.scan("conversations"), turns.filter("measured"), target)
    # A question that is asked again should get the same reply, and a checked one is no error in hiding.
    marks = unvouched(run, marks.lazy(), target).collect()
    return canned_warnings(marks, turns, target, count_stuck=count_stuck)


def _comparison(run: Run, findings: list[Finding]) -> Comparison:
    # Imported here, as it brings numpy, which a run with one target can do without.
    from simulator.analysis.compare.result import compare_runs

    return compare_runs(run, findings=findings)


def _target_figures(run: Run, rows: Rows, target: str) -> TargetFigures:
    load = run.scenario.load
    alternated = load.order == "alternate" and len(run.manifest.targets) > 1
    judged = judged_figures(run.scan("judgments"), rows, target)
    headline = figures.headline_figures(rows, load.block if alternated else None)
    headline.judge, headline.judge_counts = judged.rates, judged.counts
    headline.node_error_rate = node_error_rate(run, target)
    headline.goodput = goodput(rows, thresholds_of(run.scenario), headline.seconds)
    headline.answers = answer_figures(run, target)
    personas = figures.by_persona(rows)
    for persona in personas:
        persona.judge = judged.rates_by_persona.get(persona.persona, {})
    diversity = diversity_figures(run.scan("conversations"), typed_turns(run), target)
    diversity.asked, diversity.courses = spreads(run, target)
    return TargetFigures(
        **msgspec.structs.asdict(headline),
        diversity=diversity,
        review=review_figures(run, rows.conversations, target),
        realism=realism_figures(run, target),
        personas=rows.conversations["persona"].n_unique(),
        by_persona=personas,
        by_stage=figures.by_stage(rows),
        by_turn=figures.by_turn(rows),
        upload_ms=figures.upload_times(run.scan("files"), rows, target),
        nodes=figures.slowest_nodes(run.scan("nodes"), rows, target),
        errors=commonest_errors(
            run.scan("conversations"), run.scan("turns"), target, platform_of(run.scenario, target)
        ),
    )
