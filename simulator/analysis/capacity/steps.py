"""Judges each step of a capacity search from its rows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import msgspec
import polars as pl

from simulator.analysis.answers.figures import answer_figures
from simulator.analysis.capacity.quality import CHANGED, Sample, Sampler, compared_replies, rise
from simulator.analysis.capacity.stuck_steps import (
    is_one_reply_to_everything,
    stuck_at_any_load,
)
from simulator.analysis.figures.canned import canned_share, commonest_reply, reply_marks
from simulator.analysis.figures.faults import fault_shares, goodput, node_error_rate, with_faults
from simulator.analysis.figures.target import (
    FAILED,
    SUCCEEDED,
    WAS_SENT,
    Rows,
    headline_figures,
    ratio,
    requests_of,
)
from simulator.analysis.model import CapacityStep, HeadlineFigures, RunWarning, ThresholdResult
from simulator.analysis.verdict.case import part_of_metric
from simulator.analysis.verdict.named_thresholds import named_verdict
from simulator.analysis.verdict.thresholds import verdict
from simulator.analysis.warnings.ports import with_port_shortage
from simulator.analysis.warnings.rows import canned_warnings, one_reply_warnings, quoted, target_warnings
from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.core.language import english, english_template
from simulator.core.net.settings import PORT_SHORTAGE
from simulator.scenario.checks import thresholds_of
from simulator.scenario.load_settings import LoadSettings
from simulator.scenario.model import Scenario
from simulator.scenario.rules import Rule, parse_rule
from simulator.store.run import Run

# A bot that refuses what it cannot serve stays fast, so errors count even where no threshold names them.
_IMPLIED = parse_rule("error_rate < 5%")
_SIMULATOR_WARNINGS = (PORT_SHORTAGE, "generator_saturated", "load_not_reached")
_CANNED = "canned_replies"
_RATES = ("requests_per_second", "tokens_per_second", "goodput")
# With fewer replies compared, even a large rise could hide, so nothing is said of a step's answers.
_FEWEST_COMPARED = 30
_TIMES_LOWER = (8, 2, 1)
_ROSE = {
    "cross_talk": english_template("{share:.1%} of the replies held another person's data"),
    "wrong": english_template("{share:.1%} of the answers were wrong"),
    "no_answer": english_template("{share:.1%} of the replies gave no answer"),
    "cut_off": english_template("{share:.1%} of the replies were cut off"),
    "empty_search": english_template("{share:.1%} of the replies followed a search that found nothing"),
    CHANGED: english_template("{share:.1%} of the replies were unlike the usual ones"),
}


class _Outcome(NamedTuple):
    passed: bool | None
    limited_by: str | None = None
    detail: str | None = None
    too_few: bool = False


def rules_of_step(scenario: Scenario) -> list[Rule]:
    """With the limit on errors that is implied."""
    rules = thresholds_of(scenario)
    has_own = any(rule.metric in ("error_rate", "conversation_error_rate") for rule in rules)
    return rules if has_own else [*rules, _IMPLIED]


class StepJudge:
    """Keeps a sample of each step's replies, to see what changes under load."""

    def __init__(self) -> None:
        # In the order tried. A step's answers are judged again whenever a lower load adds to the evidence.
        self.steps: list[CapacityStep] = []
        self._by_rules: list[tuple[CapacityStep, Sample]] = []
        self._sampler = Sampler()
        self._proven: set[str | frozenset[str]] = set()

    def judge(
        self,
        step: Run,
        scenario: Scenario,
        seconds: float,
        abort_reason: str | None = None,
        brief: bool = False,
    ) -> CapacityStep:
        """`step` holds this step's rows only, `scenario` has its load, and `seconds` of it were measured."""
        turns = with_faults(step, requests_of(step))
        judged = self._by_thresholds(step, turns, scenario, seconds, abort_reason)
        sample = self._sampler.sample(_replies(step, turns))
        judged.brief, judged.cached_rate = brief, sample.cached_rate
        self._by_rules.append((judged, sample))
        known = len(self._proven)
        self._hold_against_lower_loads(judged.concurrency)
        if len(self._proven) > known:
            self._hold_against_lower_loads(0)
        return self.steps[-1]

    def _hold_against_lower_loads(self, lowest_changed: int) -> None:
        steps = {step.stage: step for step in self.steps}
        right: list[tuple[int, Sample]] = []
        for step, sample in sorted(self._by_rules, key=lambda pair: pair[0].concurrency):
            if step.concurrency > lowest_changed or step.stage not in steps:
                steps[step.stage] = _with_answers(step, sample, right, self._proven)
            if steps[step.stage].right is not False:
                right.append((step.concurrency, sample))
        self.steps = list(steps.values())

    def _by_thresholds(
        self, step: Run, turns: pl.LazyFrame, scenario: Scenario, seconds: float, abort_reason: str | None
    ) -> CapacityStep:
        (target,), load, rules = step.manifest.targets, scenario.load, rules_of_step(scenario)
        conversations = step.scan("conversations")
        rows = Rows.measured(conversations, turns, target)
        figures, endings = headline_figures(rows), _endings(conversations, rows)
        seconds = figures.seconds or 0 if abort_reason else seconds
        figures.node_error_rate = node_error_rate(step, target)
        figures.answers = answer_figures(step, target, rows.turns["conversation"].unique())
        figures.goodput = goodput(rows, rules, seconds)
        marks = reply_marks(conversations, turns, target).join(
            rows.turns, on=["conversation", "turn", "attempt"], how="semi"
        )
        warnings = target_warnings(rows, figures, load, rules) + canned_warnings(marks, turns, target)
        warnings += one_reply_warnings(marks, turns, target)
        warnings = with_port_shortage(warnings, step, target)
        waited, codes = (
            _with_failures_from_warm_up(rows, step, turns, load.warm_up),
            {w.code for w in warnings},
        )

        def verdict_on(rule: Rule, rows: Rows) -> ThresholdResult:
            if rule.subject:
                return named_verdict(rule, step, target, rows, codes, None)
            return self._unless_too_little_load(verdict(rule, target, rows, figures, codes), rule, load)

        def outcome_of(verdicts: list[ThresholdResult], canned: _Outcome | None = None) -> _Outcome:
            own = [item for item in verdicts if item.rule != _IMPLIED.text or item.passed is False]
            return _failure(own, figures, abort_reason) or canned or _doubt(own, warnings, figures)

        verdicts = [verdict_on(rule, waited) for rule in rules]
        outcome = outcome_of(verdicts, _canned(step, scenario, marks, endings))
        # An apology in HTTP 200 counts as an error, but it came quickly: it is the answer that is missing.
        unread = replace(waited, turns=waited.turns.with_columns(no_answer=pl.lit(None, pl.String)))
        speed = outcome_of([verdict_on(r, unread) for r in rules if part_of_metric(r.metric) != "answers"])
        events = int(rows.turns["chunks"].sum()) + 2 * len(
            step.scan("nodes").join(rows.turns.lazy(), on=["conversation", "turn"], how="semi").collect()
        )
        return CapacityStep(
            stage=len(self.steps) + 1,
            concurrency=load.peak_concurrency or 0,
            passed=outcome.passed,
            fast=speed.passed,
            right=False if outcome.passed is False and speed.passed is not False else None,
            limited_by=outcome.limited_by,
            detail=outcome.detail,
            seconds=seconds,
            requests_per_second=ratio(figures.requests - figures.unsent_requests, seconds),
            events_per_second=ratio(events, seconds),
            goodput=figures.goodput,
            in_flight=rows.turns.filter(WAS_SENT).select(pl.mean("in_flight")).item(),
            requests=figures.requests,
            error_rate=figures.error_rate,
            ttft_ms=figures.ttft_ms,
            latency_ms=figures.latency_ms,
            thresholds=verdicts[: len(thresholds_of(scenario))],
            warnings=warnings,
            termination_counts=endings,
            cancelled_requests=figures.cancelled_requests,
            canned_rate=canned_share(marks),
            faults=fault_shares(rows.turns.filter(SUCCEEDED)),
            too_few=outcome.too_few or speed.too_few,
        )

    def _unless_too_little_load(
        self, result: ThresholdResult, rule: Rule, load: LoadSettings
    ) -> ThresholdResult:
        """A few people cannot meet `goodput > 3`. That is no limit, as long as more people raise the rate."""
        lower = (step for step in self.steps if step.concurrency < (load.peak_concurrency or 0))
        before = [item.value or 0 for step in lower for item in step.thresholds if item.rule == rule.text]
        is_rising = not rule.holds(value := result.value or 0) and value > max(before, default=0)
        if rule.metric in _RATES and not rule.is_upper_limit and is_rising:
            why = english("so few people cannot send that much")
            return msgspec.structs.replace(result, passed=None, reason=why, too_few=True)
        return result


def _replies(step: Run, turns: pl.LazyFrame) -> pl.DataFrame:
    right = step.scan("answers").select("conversation", "turn", is_right=pl.col("result") == "right")
    return (
        turns.filter(SUCCEEDED, pl.col("bot_message").is_not_null())
        .join(step.scan("conversations").select("conversation", "persona"), on="conversation")
        .join(right, on=["conversation", "turn"], how="left")
        .collect()
    )


def _with_answers(
    step: CapacityStep, sample: Sample, right: list[tuple[int, Sample]], proven: set[str | frozenset[str]]
) -> CapacityStep:
    """The far lower loads are tried first: a slow decline would hide among the nearer ones.

    What has risen is added to `proven`.
    """
    step, lower = copy(step), [(load, old) for load, old in right if load < step.concurrency]
    everything = [old for _, old in lower]
    counts = {sum(times * load <= step.concurrency for load, _ in lower) for times in _TIMES_LOWER}
    references = [everything[:count] for count in sorted(counts)]
    step.compared = compared_replies(sample, everything)
    if not (found := next(filter(None, (rise(sample, old, proven) for old in references if old)), None)):
        step.right = step.right if step.right is False else step.compared >= _FEWEST_COMPARED or None
        return step
    proven |= {found.sign, found.stock or found.sign}
    step.right, step.worse_in, step.passed = False, found.sign, False
    if step.fast is not False:
        step.limited_by = "answers"
        step.detail = english(
            "{what}, against {before:.1%} with fewer people. One was {reply}.",
            what=_ROSE[found.sign].format_map({"share": found.share}),
            before=found.before,
            reply=quoted(found.example),
        )
    return step


def _canned(step: Run, scenario: Scenario, marks: pl.DataFrame, endings: dict[str, int]) -> _Outcome | None:
    def example(replies: pl.DataFrame) -> str:
        return quoted(commonest_reply(replies, step.scan("turns"), step.manifest.targets[0]))

    # The user has said that the bot may repeat itself, or how often.
    has_own_limit = any(
        rule.metric.endswith(".loop") and not rule.subject for rule in thresholds_of(scenario)
    )
    if not scenario.stop.repeats or has_own_limit:
        return None
    # Those that the end of the step cut off had not looped.
    loops = ratio(endings["loop"], sum(endings[cause] for cause in (*BOT_OUTCOMES, "cancelled")))
    if (stuck := stuck_at_any_load(marks, loops)) is not None:
        detail = english(
            "The bot keeps repeating a reply, such as {stuck}. If it is meant to, set `stop.repeats: 0`.",
            stuck=example(stuck),
        )
        return _Outcome(False, _CANNED, detail)
    if is_one_reply_to_everything(marks):
        detail = english(
            "Every message got the same reply, {marks}, which may be an apology. If it is "
            "the right reply, set `stop.repeats: 0`.",
            marks=example(marks),
        )
        return _Outcome(None, _CANNED, detail)
    return None


def _endings(conversations: pl.LazyFrame, rows: Rows) -> dict[str, int]:
    """Also of those that began in the warm-up: a long conversation may never begin in the measured time."""
    took_part = pl.col("measured") | pl.col("conversation").is_in(
        rows.turns["conversation"].unique().to_list()
    )
    counts = conversations.filter(took_part).group_by("termination").len().collect()
    return dict.fromkeys(CAUSES, 0) | dict(counts.iter_rows())


def _with_failures_from_warm_up(rows: Rows, step: Run, turns: pl.LazyFrame, warm_up: float) -> Rows:
    """Adds requests that hung from the warm-up into the measured time: those people sent no other."""
    sent = pl.col("sent_at")
    measured_from = sent.min() + timedelta(seconds=warm_up)
    ended = sent + pl.duration(milliseconds=pl.col("latency_ms").cast(pl.Int64))
    hung = turns.filter(FAILED, ~pl.col("measured"), sent < measured_from, ended > measured_from)
    added = Rows.measured(
        step.scan("conversations"), hung.with_columns(measured=True), step.manifest.targets[0]
    )
    plain = pl.col(pl.Categorical).cast(pl.String)
    return replace(rows, turns=pl.concat(part.turns.with_columns(plain) for part in (rows, added)))


def _failure(
    verdicts: Sequence[ThresholdResult], figures: HeadlineFigures, abort_reason: str | None
) -> _Outcome | None:
    if missed := next((item for item in verdicts if item.passed is False), None):
        return _Outcome(
            False, missed.rule, missed.reason and english("It missed: {reason}.", reason=missed.reason)
        )
    if abort_reason:
        return _Outcome(False, "abort_when", abort_reason)
    if figures.error_rate == 1:
        return _Outcome(False, _IMPLIED.text)
    return None


def _doubt(
    verdicts: Sequence[ThresholdResult], warnings: Sequence[RunWarning], figures: HeadlineFigures
) -> _Outcome:
    """A step that missed nothing holds, unless its load was not reached or a rule is undecided."""
    if ours := next((item for item in warnings if item.code in _SIMULATOR_WARNINGS), None):
        return _Outcome(None, "simulator", ours.message)
    if lost := sum(figures.termination_counts[cause] for cause in ("dropped", "persona_error")):
        return _Outcome(
            None,
            "simulator",
            english("{lost} conversations were dropped or lost their persona model.", lost=lost),
        )
    if undecided := [item for item in verdicts if item.passed is None]:
        unsure = undecided[0]
        is_thin = all(item.too_few for item in undecided)
        advice = " " + english("Try a longer --step-duration.") if unsure.value is None or is_thin else ""
        detail = english("It cannot be judged: {reason}.", reason=unsure.reason) + advice
        return _Outcome(None, unsure.rule, detail, is_thin)
    return _Outcome(True)
