"""What the form would run, from the very scenario that Start would send."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from simulator.core.language import tr, tr_plural, translate
from simulator.errors import InputError
from simulator.scenario.model import StopSettings
from simulator.scenario.rules import parse_rule
from simulator.scenario.template import fold, placeholders
from simulator.scenario.values import Data
from simulator.views.names import metric_name
from simulator.web.setup.building import Builder
from simulator.web.setup.fields import ALWAYS, OF_QUESTIONS, of_bot, of_model
from simulator.web.setup.labels import BEHAVIOURS, LABELS, general
from simulator.web.setup.purposes import conversations_in, fields_of, search_of, take_preset
from simulator.web.setup.reading import targets_of

# The form shows these in other ways.
_SEEN = ("name", "personas", "questions")
_SEEN_OF_ENDPOINTS = ("url", "api_key", "model", "type", "dsl", "inputs")
_LONGEST = 80


def plan_line(builder: Builder, scenario: Data) -> str:
    name, load, count = scenario["name"], scenario.get("load", {}), conversations_in(scenario)
    if builder.purpose == "capacity":
        line = tr("Up to {n:,} people at once", n=search_of(builder).highest)
    elif count is None and load.get("duration") and not load.get("arrival_rate"):
        people, minutes = load.get("concurrency", 10), load["duration"] / 60
        line = tr("{n:,} at once for {minutes:g} min", n=people, minutes=minutes)
    elif count is None:
        line = tr("You see the cost and the time before a large run starts.")
    elif builder.purpose == "answers" and not scenario.get("personas"):
        line = tr_plural("{n:,} question is asked", "{n:,} questions are asked", count)
    else:
        line = tr_plural(
            "{n} conversation, of at most {turns} turns",
            "{n} conversations, of at most {turns} turns",
            count or 1,
            turns=scenario.get("stop", {}).get("max_turns", StopSettings().max_turns),
        )
    return f"{name} · {line}" if builder.form["name"] or builder.form["app_name"] else line


def unseen(builder: Builder, scenario: Data) -> list[tuple[list[str], str]]:
    """Each setting that runs though no field shows it: its path in the opened scenario, and its text."""
    data, form = copy.deepcopy(scenario), builder.form
    take_preset(builder.purpose, data)
    in_inputs = set(placeholders([form.inputs, form.inputs2]))
    data["population"] = {
        name: one for name, one in data.get("population", {}).items() if fold(name) not in in_inputs
    }
    if builder.is_practice:
        del data["language"]
    shown = [*ALWAYS.values(), *fields_of(builder.purpose)]
    for field in (*shown, *(OF_QUESTIONS.values() if data.get("questions") else ())):
        field.clear(data)
    bots = zip(("bot", "bot2"), targets_of(data).values(), strict=False)
    endpoints = [(target, of_bot(bot, form["bot_kind"])) for bot, target in bots]
    for endpoint, fields in (*endpoints, (data.get("llm", {}), of_model(form["provider"]))):
        for field in fields.values():
            field.clear(endpoint)
        for key in _SEEN_OF_ENDPOINTS:
            endpoint.pop(key, None)
    settings = _leaves({key: value for key, value in data.items() if key not in _SEEN}, [])
    return [(path, _text(path, value)) for path, value in settings] if form.base else []


def _leaves(value: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    if isinstance(value, dict) and (len(path) < 2 or path[:-1] == ["targets"]):
        for key, item in value.items():
            yield from _leaves(item, [*path, key])
    elif path == ["thresholds"]:
        yield from (([*path, rule], None) for rule in value)
    elif value not in (None, [], {}, {"api-key": ""}):
        yield path, value


def _text(path: list[str], value: Any) -> str:
    """The label of the longest key that has one. What follows that key is a name that the user chose."""
    keys = ((end, general(".".join(path[:end]))) for end in range(len(path), 0, -1))
    end, key = next(((end, key) for end, key in keys if key in LABELS), (0, ""))
    owner = {"targets": path[1:2], "target": [tr("Bot")], "llm": [tr("Model")]}.get(path[0], [])
    names, shown = path[end:], _plainly(value)
    if key == "behaviours":
        names, shown = [translate(BEHAVIOURS[name]) for name in names], f"{100 * value:.10g}%"
    elif key == "thresholds":
        with suppress(InputError):
            rule = parse_rule(path[-1])
            figure = " ".join(filter(None, [rule.subject, metric_name(rule.inner.metric)]))
            names = [rule.text.replace(rule.metric, figure)]
    text = ": ".join(filter(None, [*owner, translate(LABELS.get(key)), *names, shown]))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _plainly(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_plainly(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plainly, value))
    if isinstance(value, bool):
        return tr("On") if value else tr("Off")
    return f"{value:.10g}" if isinstance(value, float) else str("" if value is None else value)
