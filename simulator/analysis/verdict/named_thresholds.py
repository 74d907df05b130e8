"""Verdicts on thresholds on findings, or that name one persona or node. They are computed from the rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec
import polars as pl

from simulator.analysis.answers.figures import answer_figures
from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.figures.judged import judged_figures
from simulator.analysis.figures.target import SUCCEEDED, Rows, headline_figures
from simulator.analysis.findings.kinds import kind_named
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import REQUEST
from simulator.analysis.model import HeadlineFigures, ThresholdResult
from simulator.analysis.verdict.thresholds import is_too_long, statistic, too_few, verdict
from simulator.core.language import english
from simulator.scenario.graph import Graph
from simulator.scenario.rules import Rule
from simulator.scenario.values import plain
from simulator.store.run import Run

_WAIT = pl.col("wait")
# A node that was running when its request ended like this has no row.
_CUT_OFF = ("timeout", "cancelled", "connection_error")
_NEVER_RAN = english("the node never ran")
_Outcome = tuple[float | None, bool | None, str | None] | tuple[float, None, str | None, bool]


def named_verdict(
    rule: Rule,
    run: Run,
    target: str,
    rows: Rows,
    warning_codes: Collection[str],
    graph: Graph | None,
    findings: Sequence[Finding] = (),
) -> ThresholdResult:
    if rule.figure == "findings":
        own = [found for found in findings if found.target == target]
        return ThresholdResult(rule.text, target, rule.metric, *_of_findings(rule, own, rows, graph))
    if rule.figure == "personas":
        result = _of_persona(rule, run, target, rows, warning_codes)
        return msgspec.structs.replace(result, metric=rule.metric)
    return ThresholdResult(rule.text, target, rule.metric, *_of_nodes(rule, run, target, rows, graph))


def findings_verdict(
    rule: Rule, target: str, findings: Sequence[Finding], figures: HeadlineFigures
) -> ThresholdResult:
    """With no request that ended there is nothing to find, and that is no pass."""
    count = sum(finding.target == target for finding in findings)
    if not count and figures.requests == figures.cancelled_requests:
        return ThresholdResult(rule.text, target, rule.metric, None, None, english("nothing was measured"))
    return ThresholdResult(rule.text, target, rule.metric, count, rule.holds(count), None)


def _of_findings(rule: Rule, findings: list[Finding], rows: Rows, graph: Graph | None) -> _Outcome:
    count = sum(rule.subject in (found.id, found.kind) for found in findings)
    if not rule.holds(count):
        return count, False, None
    if kind_named(rule.subject.partition("-")[0]).needs == "dsl" and (graph is None or graph.differences):
        return None, None, english("it needs the DSL of the running app")
    if not rows.turns.select(SUCCEEDED.any()).item():
        return None, None, english("there was no reply to examine")
    return count, True, None


def _of_persona(rule: Rule, run: Run, target: str, rows: Rows, codes: Collection[str]) -> ThresholdResult:
    def own(table: pl.DataFrame) -> pl.DataFrame:
        persona = pl.col("persona").cast(pl.String)
        names = [name for name in table.select(persona.unique())["persona"] if plain(name) == rule.subject]
        return table.filter(persona.is_in(names))

    rows = replace(rows, conversations=own(rows.conversations), turns=own(rows.turns))
    figures = headline_figures(rows)
    if rule.inner.figure == "judge":
        judged = judged_figures(run.scan("judgments"), rows, target)
        figures.judge, figures.judge_counts = judged.rates, judged.counts
    if rule.inner.figure == "answers":
        figures.answers = answer_figures(run, target, rows.conversations["conversation"])
    return verdict(rule.inner, target, rows, figures, codes)


def _of_nodes(rule: Rule, run: Run, target: str, rows: Rows, graph: Graph | None) -> _Outcome:
    """Where nodes share the title, each has to meet the rule. Together, a quick one would hide a slow one."""
    ours = pl.col("target") == target
    nodes = run.scan("nodes").filter(ours, pl.col("node_id").is_not_null())
    titles = nodes.select("node_id", "title").unique().collect().iter_rows()
    ids = {node_id for node_id, title in titles if rule.subject in (node_id, plain(title or ""))}
    ids |= {node.id for node in graph.nodes_named(rule.subject)} if graph else set()
    if not ids:
        return None, None, _NEVER_RAN
    branches = run.scan("tags").filter(ours, name="branch").select(*REQUEST, "node_id", branch="value")
    outcomes = {}
    for node_id in sorted(ids):
        own = nodes.filter(node_id=node_id).join(rows.turns.lazy(), on=REQUEST, how="semi")
        runs = own.select(wait="elapsed_ms", failed=NODE_FAILED.fill_null(False)).collect()
        outcomes[node_id] = _of_node(rule.inner, runs, _unfinished(node_id, nodes, branches, rows, graph))

    def badness(node_id: str) -> tuple[int, float]:
        value, passed = outcomes[node_id][:2]
        return (True, None, False).index(passed), (value or 0) * (-1 if rule.comparison[0] == ">" else 1)

    worst = max(outcomes, key=badness)
    value, passed, reason = outcomes[worst][:3]
    if len(ids) == 1:
        return outcomes[worst]
    if not passed:
        which = english(
            "{count} nodes have this title, and this is the one with the id {worst}",
            count=len(ids),
            worst=worst,
        )
        reason = which + "; " + reason if reason else which
    return value, passed, reason


def _of_node(rule: Rule, runs: pl.DataFrame, unfinished: pl.DataFrame) -> _Outcome:
    """As for the other thresholds, what the figure leaves out can take a pass away, and never gives one."""
    timed_out = unfinished.filter("sure", error="timeout")
    if rule.metric == "runs":
        holds = rule.holds(len(runs))
        return (0, None, _NEVER_RAN) if holds and runs.is_empty() else (len(runs), holds, None)
    if rule.metric == "error_rate":
        failed = int(runs["failed"].sum())

        def share(more: int) -> float | None:
            return (failed + more) / (len(runs) + more) if len(runs) + more else None

        value, counted = share(0), share(len(timed_out))
        at_most = share(len(unfinished.filter(pl.col("error") != "cancelled")))
        why = english(
            "it is {counted:.1%}, counting the requests that timed out in it ({count:,})",
            counted=counted or 0,
            count=len(timed_out),
        )
    else:
        too_long = is_too_long(rule)
        value = counted = at_most = statistic(rule, runs)
        if rule.is_upper_limit:
            # A quick failure would make the rest look faster.
            kept = runs.filter(~pl.col("failed") | too_long)
            unknown = unfinished.filter(too_long | (pl.col("error") == "timeout"))
            counted = statistic(rule, kept, timed_out.filter(too_long))
            at_most = statistic(rule, kept, unknown.with_columns(wait=_WAIT.clip(rule.limit + 1)))
        why = english(
            "it took at least {counted:,.0f} ms, counting timeouts and leaving out quick failures",
            counted=counted or 0,
        )
    if value is not None and not rule.holds(value):
        return value, False, None
    if counted is not None and not rule.holds(counted) and rule.comparison[0] != ">":
        return value, False, why
    if value is None or counted is None:
        return value, None, _NEVER_RAN if runs.is_empty() else english("no run of the node succeeded")
    if at_most is not None and not rule.holds(at_most):
        return value, None, english("requests that were cut off, perhaps in this node, could overturn it")
    if thin := too_few(rule, runs["wait"].count()):
        return value, None, thin.reason, True
    return value, True, None


def _unfinished(
    node_id: str, nodes: pl.LazyFrame, branches: pl.LazyFrame, rows: Rows, graph: Graph | None
) -> pl.DataFrame:
    """The requests that were cut off while this node may have been running.

    `wait` is the time that no finished node explains, and `sure` says that no other node could come next.
    """
    schema = pl.Schema({"error": pl.String, "wait": pl.Float64, "sure": pl.Boolean})
    cut = rows.turns.with_columns(pl.col("error").cast(pl.String)).filter(pl.col("error").is_in(_CUT_OFF))
    if cut.is_empty():
        return pl.DataFrame(schema=schema)
    key = [*REQUEST, "node_id"]
    steps = nodes.join(branches.unique(key), on=key, how="left", maintain_order="left")
    followers: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    if graph and graph.nodes and not graph.differences:
        for edge in graph.edges:
            is_choice = graph.by_id[edge.source].branches and edge.branch != "source"
            followers[edge.source, edge.branch if is_choice else None].add(edge.target)
    else:
        pairs = steps.select("node_id", "branch", after=pl.col("node_id").shift(-1).over(REQUEST))
        for before, branch, after in pairs.drop_nulls("after").unique().collect().iter_rows():
            followers[before, branch].add(after)
    paths = (
        steps.join(cut.lazy(), on=REQUEST, how="semi", maintain_order="left")
        .group_by(REQUEST)
        .agg("node_id", "branch", took=pl.col("elapsed_ms").sum())
        .join(cut.lazy(), on=REQUEST)
        .select(
            "node_id",
            "branch",
            "error",
            pl.col("latency_ms") - pl.col("queue_ms").fill_null(0) - pl.col("took"),
        )
    )
    found = []
    for finished, taken, error, wait in paths.collect().iter_rows():
        path = zip(finished, taken, strict=True)
        running = {after for step in path for after in followers[step]} - set(finished)
        if node_id in running or not (running or node_id in finished):
            found.append((error, max(wait or 0.0, 0.0), running == {node_id}))
    return pl.DataFrame(found, schema=schema, orient="row")
