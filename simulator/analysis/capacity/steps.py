"""Judges each step of a capacity search from its rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from simulator.analysis.capacity.stuck_steps import (
    canned_under_load,
    is_one_reply_to_everything,
    stuck_at_any_load,
)
from simulator.analysis.figures.canned import canned_share, commonest_reply, reply_marks
from simulator.analysis.figures.target import FAILED, WAS_SENT, Rows, headline_figures, ratio, requests_of
from simulator.analysis.model import CapacityStep, HeadlineFigures, RunWarning, ThresholdResult
from simulator.analysis.verdict.finding_thresholds import node_error_rate
from simulator.analysis.verdict.named_thresholds import named_verdict
from simulator.analysis.verdict.thresholds import verdict
from simulator.analysis.warnings.ports import with_port_shortage
from simulator.analysis.warnings.rows import canned_warnings, one_reply_warnings, quoted, target_warnings
from simulator.core.endings import BOT_OUTCOMES, CAUSES
from simulator.core.language import english
from simulator.core.net.settings import PORT_SHORTAGE
from simulator.scenario.checks import thresholds_of
from simulator.scenario.model import Scenario
from simulator.store.run import Run

# A bot that refuses what it cannot serve stays fast, so errors count even where no threshold names them.
_MOST_ERRORS = 0.05
_SIMULATOR_WARNINGS = (PORT_SHORTAGE, "generator_saturated", "load_not_reached")
_CANNED = "canned_replies"


class _Outcome(NamedTuple):
    passed: bool | None
    limited_by: str | None = None
    detail: str | None = None
    too_few: bool = False


class StepJudge:
    """Remembers the replies of the steps that held, to see what changes under load."""

    def __init__(self, step_seconds: float) -> None:
        self._seconds = step_seconds
        self._held: list[pl.DataFrame] = []

    def judge(self, step: Run, scenario: Scenario, stage: int, abort_reason: str | None) -> CapacityStep:
        """`step` holds this step's rows only, and `scenario` has its load."""
        (target,), load, rules = step.manifest.targets, scenario.load, thresholds_of(scenario)
        conversations, turns = step.scan("conversations"), requests_of(step)
        rows = Rows.measured(conversations, turns, target)
        figures, endings = headline_figures(rows), _endings(conversations, rows)
        figures.node_error_rate = node_error_rate(step, target)
        marks = reply_marks(conversations, turns, target).join(
            rows.turns, on=["conversation", "turn", "attempt"], how="semi"
        )
        warnings = target_warnings(rows, figures, load, rules) + canned_warnings(marks, turns, target)
        warnings += one_reply_warnings(marks, turns, target)
        warnings = with_port_shortage(warnings, step, target)
        waited = _with_failures_from_warm_up(rows, step, load.warm_up)
        codes = {item.code for item in warnings}
        verdicts = [
            named_verdict(rule, step, target, waited, codes, None)
            if rule.subject
            else verdict(rule, target, waited, figures, codes)
            for rule in rules
        ]
        canned = self._canned(step, scenario, marks, endings)
        outcome = _failure(verdicts, figures, abort_reason) or canned or _doubt(verdicts, warnings, figures)
        if outcome.passed or outcome.too_few:
            self._held.append(marks.select("turn", "form", "stuck", "latency_ms"))
        seconds = figures.seconds if abort_reason else self._seconds
        return CapacityStep(
            stage=stage,
            concurrency=load.peak_concurrency or 0,
            passed=outcome.passed,
            limited_by=outcome.limited_by,
            detail=outcome.detail,
            requests_per_second=ratio(figures.requests - figures.unsent_requests, seconds or 0),
            in_flight=rows.turns.filter(WAS_SENT).select(pl.mean("in_flight")).item(),
            requests=figures.requests,
            error_rate=figures.error_rate,
            ttft_ms=figures.ttft_ms,
            latency_ms=figures.latency_ms,
            thresholds=verdicts,
            warnings=warnings,
            termination_counts=endings,
            cancelled_requests=figures.cancelled_requests,
            canned_rate=canned_share(marks),
            too_few=outcome.too_few,
        )

    def _canned(
        self, step: Run, scenario: Scenario, marks: pl.DataFrame, endings: dict[str, int]
    ) -> _Outcome | None:
        def example(replies: pl.DataFrame) -> str:
            return quoted(commonest_reply(replies, step.scan("turns"), step.manifest.targets[0]))

        if self._held and (canned := canned_under_load(marks, pl.concat(self._held))) is not None:
            detail = english(
                "{share:.0%} of the replies were stuck or canned, more than at lower loads, such "
                "as {canned}. If that is an error, add it to `target.error_phrases`.",
                share=len(canned) / len(marks),
                canned=example(canned),
            )
            return _Outcome(False, _CANNED, detail)
        # The user has said that the bot may repeat itself, or how often.
        has_own_limit = any(
            rule.metric.endswith(".loop") and not rule.subject for rule in thresholds_of(scenario)
        )
        if not scenario.stop.repeats or has_own_limit:
            return None
        loops = ratio(endings["loop"], sum(endings[cause] for cause in BOT_OUTCOMES))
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


def _with_failures_from_warm_up(rows: Rows, step: Run, warm_up: float) -> Rows:
    """Adds requests that hung from the warm-up into the measured time: those people sent no other."""
    turns, sent = requests_of(step), pl.col("sent_at")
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
    errors = figures.error_rate or 0
    has_own_limit = any(item.metric in ("error_rate", "conversation_error_rate") for item in verdicts)
    if errors == 1 or (errors >= _MOST_ERRORS and not has_own_limit):
        detail = english(
            "{errors:.0%} of the requests failed, and timings cover only the rest.", errors=errors
        )
        return _Outcome(False, f"error_rate < {_MOST_ERRORS:.0%}", detail)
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
