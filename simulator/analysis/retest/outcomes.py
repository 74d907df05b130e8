"""Whether each finding is fixed. That takes evidence: the conversation went well at the same place."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl

from simulator.analysis.figures.target import SUCCEEDED
from simulator.analysis.findings.find import faults_of
from simulator.analysis.findings.kind import Kind, Replay, fixed_if
from simulator.analysis.findings.kinds import kind_of
from simulator.analysis.findings.kinds.no_answer import reasons_in
from simulator.analysis.findings.model import Finding
from simulator.analysis.findings.rule import TURN, finding_id
from simulator.analysis.retest.baseline import StrictRows, exchanges_of, node_times, read_baseline
from simulator.analysis.retest.model import Baseline, Case, Exchange, Pair, Result, Retest, Retested, Subject
from simulator.core.language import english, english_template
from simulator.store.run import Run

_RESULTS: tuple[Result, ...] = ("still_failing", "fixed", "not_reached")
_PAIRS = 3
_LOAD_REACHED = 0.8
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
_UNCHECKED = english(
    "Some replies changed and are unchecked. `doppelsim findings --with-model` has a model grade them."
)
_OF_THE_DSL: dict[Result, str] = {
    "fixed": english_template("A conversation now takes this branch."),
    "still_failing": english_template(
        "It is still in the DSL. If you changed the app, export `target.dsl` again."
    ),
    "not_reached": english_template(
        "No conversation took this branch, so nothing is known. Publish the app. If these people cannot take "
        "it, aim new ones at it with `init --dsl`."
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
    targets = {name: _NewRows(run, name, baseline) for name in run.manifest.targets}
    times = node_times(run)

    def is_new(found: Finding) -> bool:
        then, now = (ms[found.target].get(found.node_id or "", 0.0) for ms in (baseline.node_ms, times))
        return found.id not in baseline.known[found.target] and kind_of(found).is_new(then, now)

    return Retest(
        run=baseline.run,
        findings=[
            _in_the_dsl(subject.finding, run, findings)
            if kind_of(subject.finding).needs == "dsl"
            else _retested(subject, targets[subject.finding.target])
            for subject in baseline.subjects
        ],
        new=list(filter(is_new, findings)),
    )


class _NewRows:
    def __init__(self, run: Run, target: str, baseline: Baseline) -> None:
        self.people = people = baseline.people
        self.rows = rows = StrictRows(run, target)
        ended = rows.scan("conversations").select("conversation", "termination").collect()
        self.endings: dict[int, str] = dict(ended.iter_rows())
        self.exchanges = exchanges_of(rows, ended)
        self.faults = {fault.id: set(fault.turns["conversation"]) for fault in faults_of(rows)}
        self.peak: int = rows.scan("turns").select(pl.max("in_flight")).collect().item() or 0
        # With more conversations than people, the people come round again.
        self.numbers: defaultdict[int, list[int]] = defaultdict(list)
        places = [*range(people - len(baseline.repeated)), *baseline.repeated]
        for number in self.endings:
            self.numbers[places[number % people]].append(number)

    def has_unchecked(self, subject: Subject) -> bool:
        numbers = [number for case in subject.cases for number in self.numbers[case.person]]
        replied = self.rows.scan("turns").filter(SUCCEEDED)
        answers = self.rows.scan("answers").filter(pl.col("conversation").is_in(numbers), result="unchecked")
        return not answers.join(replied, on=TURN, how="semi").head(1).collect().is_empty()

    def replay(self, subject: Subject, case: Case, number: int) -> Replay:
        pairs = [(old, self.exchanges.get(number, {}).get(old.turn)) for old in case.exchanges]
        return Replay(subject, case, self.rows, number, self.endings[number], pairs)


def _in_the_dsl(finding: Finding, run: Run, findings: Sequence[Finding]) -> Retested:
    """A DSL can show that a branch is dead, but not that the published app has changed. Only a turn can."""
    taken = run.scan("tags").filter(name="branch", target=finding.target, node_id=finding.node_id)
    branches = taken.select("value").unique().collect()["value"]
    result = fixed_if(any(finding_id(finding.kind, finding.node_id, one) == finding.id for one in branches))
    if any((found.id, found.target) == (finding.id, finding.target) for found in findings):
        result = "still_failing"
    named = {name: getattr(finding, name) for name in ("id", "kind", "target", "title")}
    return Retested(**named, result=result, reason=_OF_THE_DSL[result], conversations={}, replies=[])


def _retested(subject: Subject, new: _NewRows) -> Retested:
    finding, kind = subject.finding, kind_of(subject.finding)
    again = new.faults.get(finding.id, set()) if kind.rule_decides else set()
    outcomes: list[tuple[Result, Case, int | None]] = []
    for case in subject.cases:
        numbers = new.numbers[case.person]
        outcomes += [
            (("still_failing" if n in again else _outcome(kind, new.replay(subject, case, n))), case, n)
            for n in numbers
        ]
        if not numbers:
            outcomes.append(("not_reached", case, None))
    counted = Counter(outcome for outcome, _, _ in outcomes)
    counts = {name: counted[name] for name in _RESULTS}
    result, reason = _result(subject, counts, new, elsewhere=bool(again))
    if subject.typical_ms:
        runs = new.rows.scan("nodes").filter(node_id=finding.node_id).group_by(TURN).agg(pl.max("elapsed_ms"))
        if (now := runs.select(pl.median("elapsed_ms")).collect().item()) is not None:
            reason = reason + " " + _NODE_TIME.format(now=now, before=subject.typical_ms)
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


def _outcome(kind: Kind, replay: Replay) -> Result:
    """An apology mends nothing. A failure that became one still stands; any other fault is hidden by it."""
    if (result := kind.outcome(replay)) != "fixed":
        return result
    reasons = reasons_in(replay)
    if "error" in reasons:
        return "still_failing" if kind.part == "errors" else "not_reached"
    # A failed request may have hidden that the bot has no answer, or the fix may be these words.
    return fixed_if(not (reasons and kind.part == "errors"))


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
        if kind_of(finding).is_graded and new.has_unchecked(subject):
            return "not_reached", _UNCHECKED
        return "not_reached", kind_of(finding).undecided or _NOT_REACHED.format_map(values)
    if new.peak < subject.in_flight * _LOAD_REACHED:
        return "not_reached", _NEEDS_LOAD.format(needed=subject.in_flight, peak=new.peak)
    reason = (_FIXED_IN_MOST if counts["still_failing"] else _FIXED).format_map(values)
    if counts["fixed"] < subject.needed:
        needed = max(math.ceil(subject.needed / counts["fixed"]) * len(new.endings), new.people)
        return "not_reached", reason + " " + _BY_CHANCE.format(share=subject.rate, needed=needed)
    return "fixed", reason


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
