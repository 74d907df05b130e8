"""Did it fail? And did the conversations get far enough to tell?"""

from collections.abc import Iterator

import polars as pl

from simulator.analysis.compare.replays import stored_personas
from simulator.analysis.figures.segments import retried
from simulator.analysis.verdict.case import Case, Check
from simulator.analysis.verdict.model import Reason
from simulator.analysis.verdict.thresholds import IS_APOLOGY, verdict
from simulator.core.endings import BOT_FAILURES, BOT_OUTCOMES
from simulator.core.language import english, english_plural
from simulator.scenario.rules import parse_rule

_IMPLIED = "conversation_error_rate < 5%"
_OF_OUTAGES = ("connection_error", "http_error", "timeout")
# With more than this share of its conversations left open, a run without failures has not shown much.
# A run of a fixed duration always cuts its last conversations off, so those may be more.
_MOST_OPEN, _MOST_CUT_OFF = 0.1, 0.5


def failures(case: Case) -> Iterator[Reason]:
    counts, total = case.figures.termination_counts, case.figures.conversations
    counted, failed = (sum(counts[cause] for cause in causes) for causes in (BOT_OUTCOMES, BOT_FAILURES))
    if not counted:
        yield Reason("unclear", english("No measured conversation ran to its end."))
    else:
        text = english_plural(
            "{failed:,} of {n:,} conversation failed ({percent:.3g}%).",
            "{failed:,} of {n:,} conversations failed ({percent:.3g}%).",
            counted,
            failed=failed,
            percent=100 * failed / counted,
        )
        yield Reason("problems" if failed else "good", text + _warm_up(case))
    if not failed and (requests := case.figures.failed_requests):
        yield Reason("problems", english_plural("{n:,} request failed.", "{n:,} requests failed.", requests))
    if apologies := len(case.rows.turns.filter(IS_APOLOGY)):
        text = english_plural("{n:,} reply told of an error.", "{n:,} replies told of an error.", apologies)
        yield Reason("problems", text)
    lost = total - counted
    if counted and (lost > _MOST_CUT_OFF * total or lost - counts["cancelled"] > _MOST_OPEN * total):
        text = english(
            "Only {counted:,} of {total:,} conversations ran to their end.", counted=counted, total=total
        )
        yield Reason("unclear", text)


def _warm_up(case: Case) -> str:
    if not (count := case.figures.warm_up_conversations):
        return ""
    rows = case.run.scan("conversations").filter(~pl.col("measured"), target=case.target, fault="bot")
    failed = rows.select(pl.len()).collect().item()
    return " " + english(
        "That leaves out {count:,} in the warm-up, of which {failed:,} failed.", count=count, failed=failed
    )


def replaced(case: Case) -> Iterator[Reason]:
    """Second tries leave only the good results. An outage is no such choice."""
    counts = retried(case.run.manifest, case.target)
    if count := sum(n for cause, n in counts.items() if cause in BOT_OUTCOMES and cause not in _OF_OUTAGES):
        text = english_plural(
            "{n:,} conversation was held again, and its first try is not counted.",
            "{n:,} conversations were held again, and their first tries are not counted.",
            count,
        )
        yield Reason("unclear", text)


def implied_limit(case: Case) -> Iterator[Reason]:
    """A retest holds only conversations that failed before, so its own results are its gate."""
    if case.retest or case.has_threshold("error_rate", "conversation_error_rate"):
        return
    figures, rule = case.figures, parse_rule(_IMPLIED)
    if figures.conversation_error_rate is None:
        # Conversations can outlast a run of a fixed duration. Their requests still tell.
        rule = parse_rule(_IMPLIED.removeprefix("conversation_"))
    result = verdict(rule, case.target, case.rows, figures, case.warning_codes)
    if result.passed is False:
        text = english("With no threshold on errors, fewer than {limit:.0%} may fail.", limit=rule.limit)
        yield Reason("problems", text, is_gate=True)
    elif result.passed is None:
        text = english("`{rule}` cannot be judged: {reason}.", rule=rule.text, reason=result.reason)
        yield Reason("unclear", text, is_gate=True)


def left_open(case: Case) -> Iterator[Reason]:
    """These endings are no failures, but the person did not get what they came for."""
    total = case.figures.conversations
    paused = case.figures.termination_counts["paused"]
    if paused > _MOST_OPEN * total and not case.has_threshold("termination.paused"):
        text = english(
            "{paused:,} of {total:,} conversations paused at a form, so what follows it was not tested.",
            paused=paused,
            total=total,
        )
        yield Reason("unclear", text)
    # An app that takes one message always ends like this.
    cut = len(case.rows.conversations.filter(pl.col("termination") == "max_turns", pl.col("turns") > 1))
    if (
        cut > _MOST_OPEN * total
        and not case.has_threshold("termination.max_turns")
        and any(persona.get("goal") for persona in stored_personas(case.run))
    ):
        text = english(
            "{cut:,} of {total:,} conversations ran into the turn limit before the person's goal was met.",
            cut=cut,
            total=total,
        )
        yield Reason("unclear", text)


def hidden_failures(case: Case) -> Iterator[Reason]:
    if "cancelled_waiting" in case.warning_codes:
        yield Reason("unclear", english("The bot may have stalled: requests were still waiting at the end."))
    if "canned_replies" in case.warning_codes:
        yield Reason("unclear", english("Many replies were stuck or canned, and may be errors in words."))


CHECKS: tuple[Check, ...] = (failures, replaced, implied_limit, left_open, hidden_failures)
