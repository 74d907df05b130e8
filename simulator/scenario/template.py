"""`{{ name }}` filling. It is one pass, so braces in a filled value stay text."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from simulator.scenario.values import as_text

# `{{ "{{" }}` stands for two braces, and has no name.
_PLACEHOLDER = re.compile(r'\{\{(?: ?"\{\{" ?|([^{}\n]{1,100}))\}\}')


class Expanded(str):
    """A template whose ${VAR} references are replaced. Braces in a variable's value stay text."""

    # Template text and variables' values in turn, starting with template text.
    parts: list[str]


def expanded(parts: list[str]) -> str:
    text = "".join(parts)
    if len(parts) == 1 or "{{" not in text:
        return text
    template = Expanded(text)
    template.parts = parts
    return template


def fold(name: str) -> str:
    """Placeholders match attributes whatever their case and spacing, as sheet headers vary."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def placeholders(template: Any) -> Iterator[str]:
    """The folded names used anywhere in a text or a JSON structure."""
    if isinstance(template, Expanded):
        yield from placeholders(template.parts[::2])
    elif isinstance(template, str):
        yield from (fold(name) for name in _PLACEHOLDER.findall(template) if name)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def as_template(text: str) -> str:
    """The template that gives exactly this text."""
    return text.replace("{{", '{{ "{{" }}') if _PLACEHOLDER.search(text) else text


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    def spelled(match: re.Match[str]) -> str:
        value = values[fold(match[1])] if match[1] else "{{"
        if isinstance(value, list):
            return escape(json.dumps(value, ensure_ascii=False))
        return escape("" if value is None else as_text(value))

    return _PLACEHOLDER.sub(spelled, template) if "{{" in template else template


def fill_structure(template: Any, values: Mapping[str, Any], *, keep_types: bool = False) -> Any:
    """With `keep_types`, a text that is one placeholder and nothing else becomes the value itself."""
    if isinstance(template, Expanded):
        return "".join(part if n % 2 else fill_text(part, values) for n, part in enumerate(template.parts))
    if isinstance(template, str):
        whole = _PLACEHOLDER.fullmatch(template) if keep_types else None
        return values[fold(whole[1])] if whole and whole[1] else fill_text(template, values)
    if isinstance(template, dict):
        return {key: fill_structure(item, values, keep_types=keep_types) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_structure(item, values, keep_types=keep_types) for item in template]
    return template
