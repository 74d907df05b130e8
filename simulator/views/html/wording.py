"""Figures as the page words them. What was not measured says so, and is never 0."""

import math
import re
from datetime import UTC, datetime

from markupsafe import Markup, escape

from simulator.analysis.figures import Figures
from simulator.analysis.model import CapacityResult
from simulator.core.metrics import metric_named
from simulator.scenario.model import LoadSettings
from simulator.views import text
from simulator.views.capacity import limit_sentences, queue_sentences, why_no_capacity
from simulator.views.capacity import step_endings as step_endings
from simulator.views.text import NOT_MEASURED

STATUSES = {
    "running": "This run had not finished when the report was written",
    "interrupted": "This run was interrupted",
    "aborted": "This run was aborted",
    "budget": "This run stopped because its budget was spent",
    "failed": "This run failed",
}


def clip(value: object, longest: int = 120) -> str:
    whole = str(value)
    return text.inert(whole if len(whole) <= longest else whole[: longest - 1] + "…")


def with_code(message: str) -> Markup:
    """A message of ours, whose `backticks` mark keys and commands."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(clip(message, 1500)))))


def number(value: float | None) -> str:
    return text.number(value, NOT_MEASURED)


def percent(share: float | None) -> str:
    return text.percent(share, NOT_MEASURED)


def money(amount: float | None, currency: str | None = "USD") -> str:
    return text.money(amount, currency and clip(currency, 12), NOT_MEASURED)


def milliseconds(value: float | None) -> str:
    if value is None:
        return NOT_MEASURED
    return "<0.1 ms" if 0 < value < 0.1 else f"{text.number(value)} ms"


def of_metric(value: float | None, metric: str) -> str:
    """Beside a threshold, with more digits: 1.04% shown as 1% would seem to meet `<= 1%`."""
    if value is None:
        return NOT_MEASURED
    kind = metric_named(metric).kind
    scaled, unit = {"ms": (value, " ms"), "share": (value * 100, "%")}.get(kind, (value, ""))
    decimals = max(2 - math.floor(math.log10(abs(scaled) or 1)), 1)
    return f"{scaled:,.{decimals}f}".rstrip("0").removesuffix(".") + unit


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(iso_time: str) -> str:
    return datetime.fromisoformat(iso_time).astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def load_shape(load: LoadSettings) -> str:
    if load.stages:
        return f"load in {counted(len(load.stages), 'stage')}"
    if load.arrival_rate is not None:
        return f"arrivals set to {text.number(load.arrival_rate)} a second"
    return f"concurrency set to {load.peak_concurrency:,}"


def capacity_headline(capacity: CapacityResult) -> str:
    found = capacity.capacity
    if found is None:
        return why_no_capacity(capacity)
    at_least = "at least " if capacity.is_floor else ""
    return f"The bot holds {at_least}{counted(found, 'conversation')} at once."


def capacity_context(capacity: CapacityResult) -> str:
    sentences = []
    if best := capacity.best_step:
        sentences.append(
            f"That is {number(best.requests_per_second)} requests a second, with "
            f"{number(best.in_flight)} in flight and {number(capacity.think_time)} s of think time."
        )
    return " ".join([*sentences, limit_sentences(capacity), queue_sentences(capacity)]).strip()


def timeline_note(timeline: Figures | None) -> str:
    if timeline is None:
        return "Load, latency and errors on one time axis."
    note = f"Each point covers {number(timeline['slice_seconds'])} s; a request counts where it was sent."
    if any(timeline["unmeasured"]):
        note += " Shaded stretches, such as a warm-up, are left out of every other figure."
    if timeline["restarts"]:
        note += " A dashed line marks a resume or a new step; the pause before it is cut out."
    return note
