"""Whether each finding is fixed. That takes evidence: the conversation went well at the same place."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import median

import polars as pl

from simulator.analysis.coverage.paths import NODE_FAILED
from simulator.analysis.findings.find import faults_of
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN
from simulator.analysis.retest.baseline import StrictRows, exchanges_of, node_times, read_baseline
from simulator.analysis.retest.model import Case, Exchange, Pair, Result, Retest, Retested, Subject
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import english_template
from simulator.store.graphs import read_graphs
from simulator.store.run import Run
from simulator.store.unmet import with_unmet

_RESULTS: tuple[Result, ...] = ("still_failing", "fixed", "not_reached")
_PAIRS = 3
# For these kinds, the rule that found the fault cannot tell whether it is back.
_JUDGED_HERE = ("unmet", "never_closes", "gave_up")
_LOAD_REACHED, _SLOWER = 0.8, 1.5
_STILL = english_template("It showed again in {still_failing:,} of {total:,} conversations.")
_ELSEWHERE = english_template("It showed again, in other conversations than before.")
_FIXED = english_template("{fixed:,} of {total:,} conversations came to the same place, and none showed it.")
_FIXED_IN_MOST = english_template(
    "{fixed:,} of {total:,} conversations came to the same place, and were much quicker."
)
_BY_CHANCE = english_template(
    "Before, only {share:.1%} of those who could meet it did. If it comes at random, this may be luck: "
    "repeat them with `--set load.conversations={needed}`."
)
_NODE_TIME = english_template("The node took about {now:,.0f} ms, and {before:,.0f} ms before.")
_NOT_REACHED = english_template(
    "{not_reached:,} of {total:,} conversations no longer went where the fault was, so nothing is known."
)
_NEEDS_PEOPLE = english_template(
    "The replies changed, but a script cannot give up. Run the scenario again to see if people still do."
)
_NEEDS_MODEL = english_template(
    "No rule can judge the new replies. Read them, or run `findings --with-model` on this run."
)
_OF_THE_DSL: dict[Result, str] = {
    "fixed": english_template("In the DSL, the condition can now hold."),
    "still_failing": english_template(
        "It is still in the DSL. If you changed the app, export `target.dsl` again."
    ),
    "not_reached": english_template(
        "No DSL of the running app has this branch. Give one with `--set target.dsl=FILE`."
    ),
}
_NEEDS_LOAD = english_template(
    "It showed with {needed:,} requests in flight, and this run had at most {peak:,}. "
    "Raise `load.concurrency` and `load.conversations` with --set."
)


def retest_of(run: Run, findings: Sequence[Finding]) -> Retest | None:
    """None for a run that is no retest. `findings` are the run's own."""
    if not (baseline := read_baseline(run)):
        return None
    targets = {name: _NewRows(run, name, baseline.people) for name in run.manifest.targets}
    times = node_times(run)

    def is_new(found: Finding) -> bool:
        node = found.node_id or ""
        # Among other nodes, the same time can look slow.
        was = baseline.node_ms[found.target].get(node, 0.0)
        if found.kind == "slow_node" and times[found.target][node] < _SLOWER * was:
            return False
        return found.source == "rule" and found.id not in baseline.known[found.target]

    return Retest(
        run=baseline.run,
        findings=[
            _retested(subject, targets[subject.finding.target])
            if subject.cases
            else _in_the_dsl(subject.finding, run, findings)
            for subject in baseline.subjects
        ],
        new=list(filter(is_new, findings)),
    )


class _NewRows:
    def __init__(self, run: Run, target: str, people: int) -> None:
        self.people = people
        self.rows = rows = StrictRows(run, target)
        ended = rows.scan("conversations").select("conversation", "termination").collect()
        self.endings: dict[int, str] = dict(ended.iter_rows())
        self.exchanges = exchanges_of(rows, ended)
        self.faults = {fault.id: set(fault.turns["conversation"]) for fault in faults_of(rows)}
        self.peak: int = rows.scan("turns").select(pl.max("in_flight")).collect().item() or 0
        # With more conversations than people, the people come round again.
        self.numbers: defaultdict[int, list[int]] = defaultdict(list)
        for number in self.endings:
            self.numbers[number % people].append(number)

    @cached_property
    def node_runs(self) -> dict[tuple[int, int, str], tuple[float | None, bool]]:
        """By conversation, turn and node: its longest run, and whether one failed."""
        runs = self.rows.scan("nodes").group_by(*TURN, "node_id").agg(pl.max("elapsed_ms"), NODE_FAILED.any())
        return {row[:3]: row[3:] for row in runs.collect().iter_rows()}

    @cached_property
    def queued(self) -> dict[str, dict[int, float | None]]:
        """By timing and conversation. One long reply is no sign of a queue."""
        replies = self.rows.scan("turns").filter(pl.col("error").is_null())
        waits = replies.group_by("conversation").agg(pl.max("queue_ms"), pl.median("latency_ms")).collect()
        return {name: dict(waits.select("conversation", name).iter_rows()) for name in waits.columns[1:]}

    @cached_property
    def checks(self) -> dict[tuple[int, str], list[tuple[bool | None, bool]]]:
        checks = with_unmet(self.rows.scan("checks"), self.rows.scan("conversations"))
        return (
            checks.select("conversation", "check", "passed", "unmet")
            .collect()
            .rows_by_key(["conversation", "check"])
        )


def _in_the_dsl(finding: Finding, run: Run, findings: Sequence[Finding]) -> Retested:
    """For a fault that no conversation shows."""
    graph = read_graphs(run.paths).get(finding.target)
    result = _fixed_if(bool(graph and not graph.differences and finding.node_id in graph.by_id))
    if any((found.id, found.target) == (finding.id, finding.target) for found in findings):
        result = "still_failing"
    named = {name: getattr(finding, name) for name in ("id", "kind", "target", "title")}
    return Retested(**named, result=result, reason=_OF_THE_DSL[result], conversations={}, replies=[])


def _retested(subject: Subject, new: _NewRows) -> Retested:
    finding = subject.finding
    again = set() if finding.kind in _JUDGED_HERE else new.faults.get(finding.id, set())
    outcomes: list[tuple[Result, Case, int | None]] = []
    for case in subject.cases:
        numbers = new.numbers[case.person]
        outcomes += [
            (("still_failing" if n in again else _outcome(subject, case, n, new)), case, n) for n in numbers
        ]
        if not numbers:
            outcomes.append(("not_reached", case, None))
    counted = Counter(outcome for outcome, _, _ in outcomes)
    counts = {name: counted[name] for name in _RESULTS}
    result, reason = _result(subject, counts, new, elsewhere=bool(again))
    if subject.typical_ms and (
        times := [ms or 0 for key, (ms, _) in new.node_runs.items() if key[2] == finding.node_id]
    ):
        reason = f"{reason} {_NODE_TIME.format(now=median(times), before=subject.typical_ms)}"
    shown = sorted(outcomes, key=lambda outcome: outcome[0] != result)
    pairs = [_pair(case, number, new) for _, case, number in shown if case.exchanges]
    different = {(pair.old, pair.new): pair for pair in reversed(pairs)}
    return Retested(
        id=finding.id,
        result=result,
        kind=finding.kind,
        target=finding.target,
        title=finding.title,
        reason=reason,
        conversations=counts,
        replies=[pair for pair in pairs if different[pair.old, pair.new] is pair][:_PAIRS],
    )


def _result(
    subject: Subject, counts: dict[Result, int], new: _NewRows, *, elsewhere: bool
) -> tuple[Result, str]:
    finding, total = subject.finding, sum(counts.values())
    values = {"total": total} | {str(name): count for name, count in counts.items()}
    # One slow run is chance. The fault was that most were.
    tolerated = (counts["fixed"] + counts["still_failing"]) // 10 if subject.limit_ms else 0
    if counts["still_failing"] > tolerated:
        return "still_failing", _STILL.format_map(values)
    if elsewhere:
        return "still_failing", _ELSEWHERE
    if counts["fixed"] * 2 < total:
        if finding.kind == "gave_up" or finding.source == "model":
            return "not_reached", _NEEDS_MODEL if finding.source == "model" else _NEEDS_PEOPLE
        return "not_reached", _NOT_REACHED.format_map(values)
    if new.peak < subject.in_flight * _LOAD_REACHED:
        return "not_reached", _NEEDS_LOAD.format(needed=subject.in_flight, peak=new.peak)
    reason = (_FIXED_IN_MOST if counts["still_failing"] else _FIXED).format_map(values)
    # Were the fault to strike at random, this many conversations would all miss it one time in twenty.
    needed = math.ceil(math.log(0.05) / math.log1p(-subject.rate)) if 0 < subject.rate < 1 else 1
    if counts["fixed"] < needed:
        rounds = math.ceil(needed / len(subject.cases))
        reason = f"{reason} {_BY_CHANCE.format(share=subject.rate, needed=rounds * new.people)}"
    return "fixed", reason


def _outcome(subject: Subject, case: Case, number: int, new: _NewRows) -> Result:
    kind, ending = subject.finding.kind, new.endings[number]
    said = new.exchanges.get(number, {})
    if kind == "unmet":
        checks = new.checks.get((number, subject.check or ""), [(None, False)])
        if any(passed is False or (unmet and case.unchecked) for passed, unmet in checks):
            return "still_failing"
        return _fixed_if(all(passed for passed, _ in checks))
    if kind == "never_closes":
        if ending in BOT_FAILURES or ending not in BOT_OUTCOMES:
            return "not_reached"
        return "fixed" if ending == "stop_phrase" else "still_failing"
    if kind == "queueing":
        return _of_time(new.queued[subject.timing].get(number), subject.limit_ms, ending)
    if kind in ("node_failed", "slow_node"):
        keys = ((number, old.turn, subject.finding.node_id or "") for old in case.exchanges)
        times = [
            new.node_runs[key][0] or 0.0 for key in keys if key in new.node_runs and not new.node_runs[key][1]
        ]
        return (
            _of_time(max(times, default=None), subject.limit_ms, ending)
            if kind == "slow_node"
            else _fixed_if(bool(times))
        )
    pairs = [(old, said.get(old.turn)) for old in case.exchanges]
    if kind == "request_failed":
        if any(now and now.error in BOT_FAILURES for _, now in pairs):
            return "still_failing"
        node = subject.finding.node_id
        return _fixed_if(
            bool(pairs) and all(now and not now.error and (not node or node in now.nodes) for _, now in pairs)
        )
    return _of_replies(subject, case, pairs)


def _of_replies(subject: Subject, case: Case, pairs: list[tuple[Exchange, Exchange | None]]) -> Result:
    """For a fault in the bot's words."""
    finding = subject.finding
    answered = [(old, now) for old, now in pairs if now and not now.error]
    if not answered:
        return "not_reached"
    if any(now.reply in subject.refusals for _, now in answered):
        return "still_failing"
    if case.mark and any(case.mark in (now.reply or "") for _, now in answered):
        return "still_failing"
    if len(answered) == len(pairs) and all(old.reply == now.reply for old, now in answered):
        return "still_failing"
    if finding.kind == "gave_up" or finding.source == "model":
        return "not_reached"
    if finding.kind == "stuck":
        # A bot that is no longer stuck takes another path, and may close before the script ends.
        return _fixed_if(
            any(old.reply != now.reply for old, now in answered)
            and all(not (now and now.error) for _, now in pairs)
        )
    # The last node shows the reply, and the one before it usually wrote it.
    old, now = answered[0]
    same_place = not old.nodes or bool(set(old.nodes[-2:]) & set(now.nodes[-2:]))
    return _fixed_if(len(answered) == len(pairs) and same_place)


def _of_time(took: float | None, limit: float | None, ending: str) -> Result:
    if took is None or limit is None:
        return "not_reached"
    return "still_failing" if took > limit else _fixed_if(ending != "timeout")


def _fixed_if(evidence: bool) -> Result:
    return "fixed" if evidence else "not_reached"


def _pair(case: Case, number: int | None, new: _NewRows) -> Pair:
    said = {} if number is None else new.exchanges.get(number, {})

    def shown(exchange: Exchange) -> str:
        if exchange.error:
            return f"{exchange.error}: {exchange.detail}" if exchange.detail else exchange.error
        return exchange.reply or exchange.detail or ""

    changed = (old for old in case.exchanges if old.turn in said and shown(said[old.turn]) != shown(old))
    old = next(changed, case.exchanges[0])
    now = said.get(old.turn)
    texts = shown(old), shown(now) if now else None
    failed = bool(old.error), bool(now and now.error)
    return Pair(case.conversation, number, old.turn, old.message, *texts, *failed)
