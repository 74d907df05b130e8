"""Markdown in which what a bot or a user wrote stays text."""

import re
from collections.abc import Iterable

from simulator.views.text import inert

# Punctuation that Markdown, HTML or GitHub would act on. An underscore inside a word is plain.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these even when they are escaped, and a link to a person notifies them.
_LINK = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|(?<=www)(?=\.))", re.IGNORECASE)


def escaped(text: str) -> str:
    unlinked = _LINK.sub("\\1\u200b", inert(" ".join(text.split())))
    return _MARKUP.sub(r"\\\g<0>", unlinked)


def bullets(items: Iterable[str]) -> list[str]:
    # A leading "1." or "-" would open a list inside the list.
    lines = [re.sub(r"^(\d+(?=[.)] )|(?=[-+]))", r"\1\\", escaped(item)) for item in items]
    return ["", *(f"- {line}" for line in lines)] if lines else []


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
