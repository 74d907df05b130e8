"""Puts a mistake that a job names by its scenario key beside that key's field, in the form's words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from simulator.core.language import tr, translate, worded
from simulator.core.language.sentence import problems_by_key
from simulator.errors import DoppelsimError
from simulator.scenario.model import Scenario
from simulator.scenario.values import Data
from simulator.web.pages import FieldErrors
from simulator.web.setup.fields import FILES, OF_SCENARIO, WAYS_TO_ASK, Field, of_bot, of_model
from simulator.web.setup.labels import LABELS, general
from simulator.web.setup.reading import targets_of
from simulator.web.wording import in_page_words, with_remedy

_LEADING_KEY = re.compile(
    rf"(?m)^(?:{'|'.join(Scenario.model_fields)})(?:\.[^\s:,]+|\[\d+\][^\s:,]*)?(?=[:,])"
)
# A single word may be a name of the user's own, such as a column called `language`.
_QUOTED_KEY = re.compile(rf"`(?:\w+\.[\w.]+|{'|'.join(WAYS_TO_ASK)})`")
_SOURCE = re.compile(r"(?m)^(.*[/\\])?scenario: ")
_UPLOAD = re.compile(r"(?m)^.*[/\\]uploads[/\\]\w+[/\\]")
_ROW = re.compile(r"(persona|question)s\[(\d+)\]")


def input_field(bot: str, variable: str) -> str:
    return f"input{bot.removeprefix('bot')}-{variable}"


@contextmanager
def beside_fields(scenario: Data | None = None) -> Iterator[None]:
    try:
        yield
    except FieldErrors:
        raise
    except DoppelsimError as error:
        fields: dict[str, str] = {}
        for key, problem, line in problems_by_key(str(error)):
            name, text = _placed(key, problem, line, scenario or {})
            fields[name] = f"{fields.get(name, '')}\n{in_form_words(text)}".strip()
        raise FieldErrors(fields) from None


def in_form_words(message: str) -> str:
    """For an error, whose values can be keys, rows and paths too."""

    def row(found: re.Match[str]) -> str:
        n = int(found[2]) + 1
        return tr("Persona {n}", n=n) if found[1] == "persona" else tr("Question {n}", n=n)

    def label(found: re.Match[str]) -> str:
        return translate(LABELS.get(general(found[0]), found[0]))

    with worded(with_remedy):
        text = _UPLOAD.sub("", _SOURCE.sub("", translate(message)))
    text = _LEADING_KEY.sub(label, _ROW.sub(row, text))
    return _QUOTED_KEY.sub(lambda found: in_page_words(found[0]), text).strip()


def _placed(key: str | None, problem: str, line: str, scenario: Data) -> tuple[str, str]:
    """The field's name, and the problem without the key."""
    if key and (name := _field_at(key, scenario)):
        return name, problem
    # Other sentences begin with their key, or quote a persona's name.
    if (found := _LEADING_KEY.match(_SOURCE.sub("", line))) and (name := _field_at(found[0], scenario)):
        return name, re.sub(rf"{re.escape(found[0])}[:,：、]? ?", "", translate(line), count=1)
    personas = scenario.get("personas")
    for place, persona in enumerate(personas if isinstance(personas, list) else ()):
        if f"persona `{persona.get('name') or f'persona-{place + 1}'}`" in line:
            return f"persona-{place}", problem
    # A file's own mistakes name its path.
    paths = {name: OF_SCENARIO[name].shown(scenario) for name in FILES if name in OF_SCENARIO}
    named = (name for name, path in paths.items() if path and path in line.replace("\\", "/"))
    return next(named, "general"), line


def _field_at(key: str, scenario: Data) -> str | None:
    if row := _ROW.match(key):
        return f"{row[1]}-{row[2]}"
    for prefix, bot in _bots(scenario).items():
        if key.startswith(f"{prefix}.inputs."):
            return input_field(bot, key.removeprefix(f"{prefix}.inputs."))
        if key in (prefix, f"{prefix}.inputs", f"{prefix}.query_input", f"{prefix}.type"):
            return f"{bot}-app"
    field = _fields(scenario).get("ask.times" if key == "ask" else key)
    return field.name if field and field.label else None


def _fields(scenario: Data) -> dict[str, Field]:
    """By their keys in this scenario. Several fields share `thresholds`, so none stands for it."""
    fields = {field.key: field for field in OF_SCENARIO.values() if field.key != "thresholds"}
    fields |= {f"llm.{field.key}": field for field in of_model("").values()}
    for prefix, bot in _bots(scenario).items():
        own = of_bot(bot, "dify") | of_bot(bot, "openai")
        fields |= {f"{prefix}.{field.key}": field for field in own.values()}
    return fields


def _bots(scenario: Data) -> dict[str, str]:
    names = [f"targets.{name}" if name else "target" for name in targets_of(scenario) or [""]]
    return dict(zip(names, ("bot", "bot2"), strict=False))
