"""What a test can be for: the few settings of each purpose, and the scenario keys that they become."""

import re
from typing import Any, NamedTuple

from simulator.core.language import english
from simulator.scenario.model import MAX_CONCURRENCY, MAX_CONVERSATIONS
from simulator.scenario.rules import parse_rule
from simulator.web.setup.form import Form, Reader

Data = dict[str, Any]
MOST_TRIED = 5


class Purpose(NamedTuple):
    title: str
    summary: str
    defaults: dict[str, str]


_LIMITS = {"think": "10", "first_token": "5", "failures": "1"}
PURPOSES = {
    "try": Purpose(english("Try a conversation"), english("See how a persona and your bot get on."), {}),
    "logs": Purpose(
        english("Generate logs"),
        english("Many varied conversations to read or export."),
        {"conversations": "50", "concurrency": "5"},
    ),
    "problems": Purpose(
        english("Find problems"),
        english("Difficult users, and a list of what went wrong."),
        {"conversations": "100", "concurrency": "5", "review": "on"},
    ),
    "stress": Purpose(
        english("Stress test"),
        english("Does it stay quick with many people at once?"),
        {"concurrency": "50", "minutes": "3", **_LIMITS},
    ),
    "capacity": Purpose(
        english("Find the capacity"),
        english("Adds people until the bot is too slow."),
        {"most": "200", "step": "30", **_LIMITS},
    ),
    "compare": Purpose(
        english("Compare versions"),
        english("The same people talk to two apps."),
        {"conversations": "100", "concurrency": "10", "review": "on"},
    ),
    # For an opened scenario whose load the form cannot show.
    "saved": Purpose(english("As in the file"), english("Keeps the load that the file sets."), {}),
}
_SHAPE = ("conversations", "duration", "grace", "concurrency", "ramp_up", "arrival_rate", "stages", "warm_up")
_DIFFICULT = {
    "terse": "15%",
    "typo": "10%",
    "ask_back": "10%",
    "impatient": "5%",
    "digress": "5%",
    "change_mind": "5%",
    "unsupported": "5%",
}
# By field: the metric, the field's unit in the metric's, and the rule.
_THRESHOLDS = {
    "first_token": ("ttft_ms.p95", 1000, "ttft_ms.p95 < {:g}s"),
    "failures": ("error_rate", 0.01, "error_rate <= {:g}%"),
}


class Search(NamedTuple):
    """The arguments of `capacity`."""

    lowest: int
    highest: int
    step_seconds: float


def search_of(reader: Reader) -> Search:
    highest = int(reader.number("most", 1, MAX_CONCURRENCY) or 1)
    return Search(min(max(highest // 16, 5), highest), highest, reader.number("step", 1, 3600) or 1)


def purpose_values(data: Data) -> dict[str, str]:
    """The fields that show a scenario's load. `data` has its durations in seconds."""
    load, personas = data.get("load", {}), data.get("personas")
    count = load.get("conversations") or (len(personas) if isinstance(personas, list) else None)
    if len(data.get("targets") or ()) > 1:
        purpose = "compare"
    elif (
        load.get("stages") or load.get("arrival_rate") or (load.get("duration") and load.get("conversations"))
    ):
        purpose = "saved"
    elif load.get("duration"):
        purpose = "stress"
    elif data.get("behaviours"):
        purpose = "problems"
    else:
        purpose = "try" if count and count <= MOST_TRIED else "logs"
    think = load.get("think_time", 1)
    values = {
        "purpose": purpose,
        "conversations": shown(load.get("conversations")),
        "concurrency": shown(load.get("concurrency")),
        "review": "on" if data.get("review") else "",
        "minutes": shown(load.get("duration") and load["duration"] / 60),
        "think": shown(think if isinstance(think, int | float) else None),
    }
    for field, (metric, unit, _) in _THRESHOLDS.items():
        rule = next((text for text in data.get("thresholds", ()) if _is_limit_on(metric, text)), None)
        values[field] = shown(parse_rule(rule, ()).limit / unit if rule else None)
    return values


def apply_purpose(data: Data, reader: Reader, opened: Form, personas: int | None) -> None:
    """While the purpose is that of the opened scenario, only the fields that were edited are written."""
    form, load = reader.form, data.setdefault("load", {})
    purpose = form["purpose"] if form["purpose"] in PURPOSES else "try"
    # A search sets its own load, so the scenario's is left for `run`.
    is_new = not form.base or purpose not in (opened["purpose"], "saved", "capacity")
    if is_new:
        for key in _SHAPE:
            load.pop(key, None)
        if opened["purpose"] == "problems":
            data.pop("behaviours", None)
        if opened["purpose"] == "stress":
            load.pop("think_time", None)
    edited = [field for field in PURPOSES[purpose].defaults if is_new or form[field] != opened[field]]
    if "conversations" in edited:
        load["conversations"] = reader.number("conversations", 1, MAX_CONVERSATIONS)
    if "concurrency" in edited:
        load["concurrency"] = reader.number("concurrency", 1, MAX_CONCURRENCY)
    if "review" in edited and form["review"]:
        data["review"] = data.get("review") or True
    elif "review" in edited or (
        is_new and "review" in PURPOSES.get(opened["purpose"], PURPOSES["try"]).defaults
    ):
        data.pop("review", None)
    if "think" in edited:
        load["think_time"] = reader.number("think", 0.0, 3600)
    if "minutes" in edited and (minutes := reader.number("minutes", 0.01, 1440)):
        load["duration"] = seconds = round(minutes * 60, 3)
        if is_new or max(load.get("ramp_up") or 0, load.get("warm_up") or 0) >= seconds:
            load["ramp_up"] = load["warm_up"] = round(min(seconds / 5, 60), 3)
    for field in (field for field in _THRESHOLDS if field in edited):
        metric, _, rule = _THRESHOLDS[field]
        limit = reader.number(field, 0.0, 100 if field == "failures" else 3600, optional=True)
        kept = [text for text in data.get("thresholds", ()) if not _is_limit_on(metric, text)]
        data["thresholds"] = kept if limit is None else [*kept, rule.format(limit)]
    if purpose == "try" and not load.get("conversations") and (personas or MOST_TRIED + 1) > MOST_TRIED:
        load["conversations"] = MOST_TRIED
    if is_new and purpose == "stress":
        # Without `grace`, the last conversations would go on long after the time is up.
        load["grace"] = 10
        load.setdefault("abort_when", ["error_rate > 50%"])
    if is_new and purpose == "problems":
        data.setdefault("behaviours", dict(_DIFFICULT))


def shown(number: float | None) -> str:
    return "" if number is None else f"{number:.10g}"


def _is_limit_on(metric: str, rule: str) -> bool:
    return bool(re.match(rf"{re.escape(metric)}\s*<", rule))
