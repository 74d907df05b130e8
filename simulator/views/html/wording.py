"""Figures as the page words them. What was not measured says so, and is never 0."""

import math
import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from markupsafe import Markup, escape

from simulator.analysis.capacity.deciding import best_step
from simulator.analysis.figures.target import Figures
from simulator.analysis.model import CapacityResult, CapacityStep, ErrorGroup, Summary
from simulator.core.language import tr, tr_plural, translate
from simulator.core.metrics import metric_named
from simulator.scenario.load_settings import LoadSettings
from simulator.views import text
from simulator.views.capacity import (
    answers_sentence,
    fast_but_wrong,
    queue_sentences,
    step_faults,
    why_no_capacity,
)
from simulator.views.names import ending_name, listed, sentences, short_names
from simulator.views.text import not_measured


def clip(value: object, longest: int = 120) -> str:
    """Cut in the middle: the end of a name or of an error often tells it from the others."""
    whole, tail = str(value), longest // 3
    return text.inert(whole if len(whole) <= longest else f"{whole[: longest - tail - 1]}…{whole[-tail:]}")


def with_code(message: str) -> Markup:
    """A message of ours, whose `backticks` mark keys and commands."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(clip(message, 1500)))))


def number(value: float | None) -> str:
    return text.number(value, not_measured())


def percent(share: float | None) -> str:
    return text.percent(share, not_measured())


def money(amount: float | None, currency: str | None = "USD") -> str:
    return text.money(amount, currency and clip(currency, 12), not_measured())


def milliseconds(value: float | None) -> str:
    if value is None:
        return not_measured()
    return "<0.1 ms" if 0 < value < 0.1 else f"{text.number(value)} ms"


def of_metric(value: float | None, metric: str) -> str:
    """Beside a threshold, with more digits: 1.04% shown as 1% would seem to meet `<= 1%`."""
    if value is None:
        return not_measured()
    kind = metric_named(metric).kind
    scaled, unit = {"ms": (value, " ms"), "share": (value * 100, "%")}.get(kind, (value, ""))
    decimals = max(2 - math.floor(math.log10(abs(scaled) or 1)), 1)
    return f"{scaled:,.{decimals}f}".rstrip("0").removesuffix(".") + unit


def moment(iso_time: str) -> Markup:
    """In UTC, until the page's script puts it in the reader's zone."""
    time = datetime.fromisoformat(iso_time).astimezone(UTC)
    return Markup(f'<time datetime="{time:%Y-%m-%dT%H:%M:%SZ}">{time:%Y-%m-%d %H:%M} UTC</time>')


def transcripts_url(**filters: object) -> str:
    return "#transcripts?" + urlencode({name: value for name, value in filters.items() if value})


def status_text(status: str) -> str:
    return {
        "running": tr("This run had not finished when the report was written."),
        "interrupted": tr("This run was interrupted."),
        "aborted": tr("This run was aborted."),
        "budget": tr("This run stopped because its budget was spent."),
        "failed": tr("This run failed."),
    }.get(status, status)


def recorded(total: int, summary: Summary) -> str:
    count = tr_plural("{n:,} conversation", "{n:,} conversations", total)
    if len(summary.targets) > 1:
        count = tr("{conversations} with {n:,} targets", conversations=count, n=len(summary.targets))
    unmeasured = total - sum(target.conversations for target in summary.targets.values())
    if unmeasured:
        return tr("{conversations}, {n:,} of them not measured", conversations=count, n=unmeasured)
    return count


def load_shape(load: LoadSettings) -> str:
    if load.stages:
        return tr_plural("load in {n:,} stage", "load in {n:,} stages", len(load.stages))
    if load.arrival_rate is not None:
        return tr("set to {rate} new people a second", rate=text.number(load.arrival_rate))
    return tr_plural("set to {n:,} person at once", "set to {n:,} people at once", load.peak_concurrency or 0)


def error_names(errors: dict[str, ErrorGroup]) -> dict[str, str]:
    """By id, short enough for a menu."""
    details = short_names((translate(error.detail) for error in errors.values()), 60)
    return {
        name: ": ".join(filter(None, (ending_name(error.cause), details[translate(error.detail)])))
        for name, error in errors.items()
    }


def capacity_headline(capacity: CapacityResult) -> str:
    if (found := capacity.capacity) is None:
        return why_no_capacity(capacity)
    if both := fast_but_wrong(capacity):
        return both
    if capacity.is_floor:
        return tr_plural(
            "The bot can serve at least {n:,} person at once.",
            "The bot can serve at least {n:,} people at once.",
            found,
        )
    return tr_plural(
        "The bot can serve {n:,} person at once.", "The bot can serve {n:,} people at once.", found
    )


def capacity_context(capacity: CapacityResult) -> str:
    if (best := best_step(capacity)) is None:
        return queue_sentences(capacity)
    load = tr(
        "At {people} it took {rate} requests a second, with {in_flight} in progress at a time. "
        "Each person thought for {seconds} s between messages.",
        people=tr_plural("{n:,} person", "{n:,} people", best.concurrency),
        rate=number(best.requests_per_second),
        in_flight=number(best.in_flight),
        seconds=number(capacity.think_time),
    )
    return sentences(load, answers_sentence(capacity), queue_sentences(capacity))


def step_counts(step: CapacityStep) -> str:
    counts = sorted(step.termination_counts.items(), key=lambda item: -item[1])
    endings = listed(f"{ending_name(cause)} {count:,}" for cause, count in counts if count)
    cut_off = tr_plural(
        "{n:,} request was cut off by the end of the step.",
        "{n:,} requests were cut off by the end of the step.",
        step.cancelled_requests,
    )
    return sentences(
        step_faults(step),
        endings and tr("Conversations by ending: {endings}.", endings=endings),
        cut_off if step.cancelled_requests else None,
    )


def timeline_note(timeline: Figures | None) -> str:
    if timeline is None:
        return tr("Load, timings and errors on one time axis.")
    shaded = tr("Shaded stretches, such as a warm-up, are left out of every other figure.")
    dashed = tr("A dashed line marks a resume or a new step; the pause before it is cut out.")
    return sentences(
        tr(
            "Each point covers {seconds} s; a request counts where it was sent.",
            seconds=number(timeline["slice_seconds"]),
        ),
        shaded if any(timeline["unmeasured"]) else None,
        dashed if timeline["restarts"] else None,
    )
