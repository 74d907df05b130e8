"""When OpenAI shuts its models down. Its package says so only in a docstring."""

import re
from datetime import date
from functools import cache
from importlib.resources import files

_ENTRY = re.compile(r'- ((?:"[^"]+",? ?)+): Announced shutdown date: ([0-9]{4}-[0-9]{2}-[0-9]{2})')


def model_notes() -> str:
    return " ".join((files("openai") / "types" / "shared" / "chat_model.py").read_text("utf-8").split())


@cache
def shutdown_dates() -> dict[str, date]:
    return {
        model: date.fromisoformat(day)
        for models, day in _ENTRY.findall(model_notes())
        for model in re.findall(r'"([^"]+)"', models)
    }


def is_retired(model: str) -> bool:
    """At OpenAI. Another server may still have a model of that name."""
    return shutdown_dates().get(model, date.max) <= date.today()
