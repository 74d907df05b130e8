"""Each field of the form, once: its key in a scenario, how it is shown and read, and its label."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from simulator.core.language import english, tr
from simulator.errors import InputError
from simulator.scenario.files.documents import parse_json
from simulator.scenario.load_settings import MAX_CONCURRENCY, MAX_CONVERSATIONS
from simulator.scenario.rules import parse_rule
from simulator.scenario.secrets import REFERENCE
from simulator.scenario.values import Data, at
from simulator.web.setup.form import CAPS, Form, Reader


class Kind(NamedTuple):
    show: Callable[[Any], str]
    # Gets the field's name and the key's present value. None removes the key.
    read: Callable[[Reader, str, Any], Any]
    mode: str = ""  # the keyboard of a phone


class Field(NamedTuple):
    name: str
    key: str  # dotted, from the scenario, a target, a model or a search
    kind: Kind
    label: str = ""
    hint: str = ""
    placeholder: str = ""

    def shown(self, holder: Data) -> str:
        value = at(holder, *self.key.split("."))
        return "" if value is None else self.kind.show(value)

    def is_edited(self, holder: Data, form: Form) -> bool:
        return form[self.name] != self.shown(holder).strip()

    def write(self, holder: Data, reader: Reader, *, always: bool = False) -> None:
        """A value that the field still shows stays as it is written."""
        if always or self.is_edited(holder, reader.form):
            path = self.key.split(".")
            put(holder, path, self.kind.read(reader, self.name, at(holder, *path)))

    def clear(self, holder: Data) -> None:
        self.write(holder, Reader(Form()))


def put(holder: Data, path: Sequence[str], value: Any) -> None:
    """None removes the key, and any section that is then empty."""
    first, *rest = path
    if rest:
        section = holder[first] if isinstance(holder.get(first), dict) else {}
        put(section, rest, value)
        value = section or None
    if value is None:
        holder.pop(first, None)
    else:
        holder[first] = value


def _number(lowest: float, highest: float, *, unit: int = 1, optional: bool = True) -> Kind:
    def read(reader: Reader, name: str, _: Any) -> float | None:
        number = reader.number(name, lowest, highest, optional=optional)
        return number and round(number * unit, 9)

    def show(value: Any) -> str:
        return f"{value / unit:.15g}" if isinstance(value, int | float) else ""

    return Kind(show, read, "numeric" if isinstance(lowest, int) else "decimal")


def _threshold(template: str, unit: float, highest: float) -> Kind:
    """One rule among the others. `unit` is the field's, in the metric's."""
    metric, comparison, _ = template.split()
    is_own = re.compile(rf"{re.escape(metric)}\s*{comparison[0]}").match

    def read(reader: Reader, name: str, rules: list[str] | None) -> list[str] | None:
        limit = reader.number(name, 0.0, highest, optional=True)
        others = [rule for rule in rules or () if not is_own(rule)]
        try:
            own = [] if limit is None else [parse_rule(template.format(limit)).text]
        except InputError:
            reader.errors[name] = tr("With this limit, the result is the same whatever the bot does.")
            own = []
        return [*others, *own] or None

    def show(rules: list[str]) -> str:
        return next((f"{parse_rule(rule, ()).limit / unit:.10g}" for rule in rules if is_own(rule)), "")

    return Kind(show, read, "decimal")


def _list(separator: str) -> Kind:
    def read(reader: Reader, name: str, _: Any) -> list[str] | None:
        return list(filter(None, map(str.strip, reader.form[name].split(separator)))) or None

    return Kind(separator.join, read)


_TEXT = Kind(str, lambda reader, name, _: reader.form[name] or None)
_URL = Kind(str, lambda reader, name, _: reader.url(name))
_MODEL = Kind(str, lambda reader, name, _: reader.text(name, tr("Enter the model's name.")))
# Only a variable. With an empty key, the provider's usual variable is not sent.
_KEY = Kind(str, lambda reader, name, _: reader.form[name] if REFERENCE.search(reader.form[name]) else "")
_SWITCH = Kind(
    lambda on: "on" if on else "", lambda reader, name, old: (old or True) if reader.form[name] else None
)
_JSON = Kind(
    lambda value: json.dumps(value, ensure_ascii=False),
    lambda reader, name, _: parse_json(reader.form[name] or "{}", name) or None,
)
# The same key can hold a list, which the form shows as rows.
_FILE = Kind(lambda value: value if isinstance(value, str) else "", _TEXT.read)


def _by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


# A purpose shows some of these.
OF_PURPOSES = _by_name(
    Field(
        "conversations",
        "load.conversations",
        _number(1, MAX_CONVERSATIONS),
        english("Number of conversations"),
        placeholder=english("Each once"),
    ),
    Field(
        "concurrency", "load.concurrency", _number(1, MAX_CONCURRENCY), english("People at once"), "", "10"
    ),
    Field(
        "review",
        "review",
        _SWITCH,
        english("Review of the replies"),
        english("The model reads the replies and their sources at the end. It counts towards the cap."),
    ),
    Field(
        "minutes", "load.duration", _number(0.01, 1440, unit=60, optional=False), english("Length (minutes)")
    ),
    Field(
        "think",
        "load.think_time",
        _number(0.0, 3600),
        english("Think time (seconds)"),
        english("From a reply to the next message."),
    ),
    Field(
        "first_token",
        "thresholds",
        _threshold("ttft_ms.p95 < {:g}s", 1000, 3600),
        english("Longest wait (seconds)"),
        english("95% of replies must begin by then."),
    ),
    Field(
        "failures",
        "thresholds",
        _threshold("error_rate <= {:g}%", 0.01, 100),
        english("Failures allowed (%)"),
    ),
)
OF_SEARCH = _by_name(
    Field("most", "highest", _number(1, MAX_CONCURRENCY, optional=False), english("Most people to try")),
    Field("step", "step_seconds", _number(1, 3600, optional=False), english("Each step (seconds)")),
)
# Shown where there are questions.
OF_QUESTIONS = _by_name(
    Field("ask_forms", "ask.forms", _list(","), english("How each question is asked")),
    Field("times", "ask.times", _number(1, 1000), english("Times in each way"), placeholder="1"),
    Field(
        "right",
        "thresholds",
        _threshold("answers.right >= {:g}%", 0.01, 100),
        english("Right answers needed (%)"),
        placeholder="100",
    ),
)
WAYS_TO_ASK = {
    "as_written": english("As written"),
    "retyped": english("With a typo or other spacing"),
    "after_another": english("After another question"),
    "reworded": english("In other words"),
    "follow_up": english("As a follow-up"),
}
ALWAYS = _by_name(
    Field("persona_file", "personas", _FILE, english("Persona file")),
    Field("question_file", "questions", _FILE, english("Question sheet")),
    Field("population_file", "population.people.table", _FILE, english("Table of attributes")),
    Field("replay", "replay", _TEXT, english("Logs to replay")),
    Field("reference", "reference", _TEXT, english("Real logs to compare with")),
    Field("log_columns", "log_columns", _JSON),
    Field(
        "phrases",
        "stop.phrases",
        _list("\n"),
        english("The bot's closing phrase"),
        english("A conversation ends when the bot says this. One on each line."),
    ),
    Field("max_turns", "stop.max_turns", _number(1, 1000), english("Most turns"), placeholder="20"),
    Field("cap_usd", "budget.usd", _number(*CAPS["usd"]), english("Cap (US dollars)"), "", english("None")),
    Field(
        "cap_tokens", "budget.tokens", _number(*CAPS["tokens"]), english("Cap (tokens)"), "", english("None")
    ),
)
FILES = ("persona_file", "question_file", "population_file", "replay", "reference", "dsl")
OF_SCENARIO = OF_PURPOSES | OF_QUESTIONS | ALWAYS


def of_bot(bot: str, kind: str) -> dict[str, Field]:
    """`bot` is `bot` or `bot2`."""
    address = [
        Field(f"{bot}_url", "url", _URL, english("API URL")),
        Field(f"{bot}_key", "api_key", _KEY, english("API key")),
    ]
    own = {
        "openai": [Field(f"{bot}_model", "model", _MODEL, english("The bot's model"))],
        "dify": [
            Field(f"{bot}_type", "type", _TEXT),
            Field(f"{bot}_query_input", "query_input", _TEXT),
            Field("dsl" if bot == "bot" else f"{bot}_dsl", "dsl", _TEXT, english("DSL file")),
            Field(
                f"{bot}_version",
                "workflow_id",
                _TEXT,
                english("Version ID"),
                english("From the app's Version History in Dify. One key serves all its versions."),
                english("The newest"),
            ),
        ],
    }
    return {} if kind == "practice" else _by_name(*address, *own.get(kind, ()))


def of_model(provider: str) -> dict[str, Field]:
    key, price = "headers.api-key" if provider == "azure" else "api_key", _number(0.0, 10_000)
    return _by_name(
        Field("model_url", "url", _URL, english("The model's URL")),
        Field("model_name", "model", _MODEL, english("Model")),
        Field("model_key", key, _KEY, english("The model's API key")),
        Field(
            "price_input",
            "price.input",
            price,
            english("Model price, input"),
            english("US dollars for a million tokens."),
        ),
        Field(
            "price_output",
            "price.output",
            price,
            english("Model price, output"),
            english("Check them with your provider."),
        ),
    )


def values_of(fields: dict[str, Field], holder: Data) -> dict[str, str]:
    return {name: field.shown(holder) for name, field in fields.items()}
