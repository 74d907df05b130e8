"""Reads a gettext catalogue, and finds the templates and values of sentences that were stored in English.

A translation names its values bare, as `{n}`: the English template says how each is formatted. `{reason!t}`
says that the value is itself made of `english` sentences.
"""

import re
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from itertools import pairwise
from string import Formatter
from typing import NamedTuple

import polib

# The comment on the entries that `translate` looks for.
STORED = "stored"
_FORMATTER = Formatter()
_NUMBER = r"[-+]?\d(?:[\d,.]*\d)?%?"
_BETWEEN_SENTENCES = re.compile(r"(\s*\n\s*|(?<=[.?!:;]) +)")
# These bound the work on a long text that a server wrote.
_MOST_PARTS, _DEEPEST = 16, 4
_FEWEST_KNOWN = 12


class _Reading(NamedTuple):
    known: int  # characters of the English text that templates account for
    text: str


class _Template:
    def __init__(self, source: str, translation: str) -> None:
        self.pieces = list(_FORMATTER.parse(source))
        self.translation = list(_FORMATTER.parse(translation))
        self.nested = {name for _, name, _, conversion in self.translation if name and conversion}
        self.known = sum(len(literal) for literal, *_ in self.pieces)
        self.longest_literal = max((literal for literal, *_ in self.pieces), key=len)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Each text value is in an atomic group with what follows it, so matching never backtracks far."""
        pattern, seen = "(?>", set()
        for literal, name, spec, _ in self.pieces:
            pattern += re.escape(literal)
            if name in seen:
                pattern += f"(?P={name})"
            elif name:
                pattern += f"(?P<{name}>{_NUMBER})" if spec else f")(?>(?P<{name}>.*?)"
                seen.add(name)
        return re.compile(pattern + r"\Z)", re.DOTALL)

    def fill(self, values: Mapping[str, str]) -> str:
        # An English singular may leave its `n` out.
        values = {"n": "1", **values}
        return "".join(literal + (values[name] if name else "") for literal, name, *_ in self.translation)


class Catalogue:
    def __init__(self, text: str) -> None:
        # By English template. Japanese has one form for every number.
        self.translations: dict[str, str] = {}
        self._stored: list[_Template] = []
        for entry in polib.pofile(text).translated_entries():
            translation = entry.msgstr or entry.msgstr_plural[0]
            for source in filter(None, (entry.msgid, entry.msgid_plural)):
                self.translations[source] = translation
                if entry.comment == STORED:
                    self._stored.append(_Template(source, translation))
        self._read = lru_cache(maxsize=4096)(self._read_sentences)

    def format(self, source: str, values: Mapping[str, object]) -> str:
        if source not in self.translations:
            return source.format_map(values)
        template = _Template(source, self.translations[source])
        texts = {name: format(values[name], spec or "") for _, name, spec, _ in template.pieces if name}
        return template.fill(texts | {name: self.translate(texts[name]) for name in template.nested})

    def translate(self, text: str) -> str:
        return self._read(text, 0).text

    def _read_sentences(self, text: str, depth: int) -> _Reading:
        """Of all the ways to cut the text into sentences, takes the one that templates account for best."""
        templates = [template for template in self._stored if template.longest_literal in text]
        if not templates or depth > _DEEPEST:
            return _Reading(0, text)
        cuts = [0, *(end for gap in _BETWEEN_SENTENCES.finditer(text) for end in gap.span()), len(text)]
        parts = list(pairwise(cuts))[::2]
        # By first part: the best reading of the text from there to its end.
        rests = {len(parts): _Reading(0, "")}
        for first in reversed(range(len(parts))):
            readings = []
            for last in sorted({*range(first, len(parts))[:_MOST_PARTS], len(parts) - 1}, reverse=True):
                start, end = parts[first][0], parts[last][1]
                sentence = self._read_sentence(text[start:end], templates, depth)
                if sentence.known or last == first:
                    gap, rest = text[end : cuts[min(2 * last + 2, len(cuts) - 1)]], rests[last + 1]
                    gap = "" if gap == " " and sentence.text.endswith(("。", "？")) else gap
                    readings.append(_Reading(sentence.known + rest.known, sentence.text + gap + rest.text))
            rests[first] = max(readings, key=lambda reading: reading.known)
        return rests[0]

    def _read_sentence(self, text: str, templates: list[_Template], depth: int) -> _Reading:
        best = _Reading(0, text)
        for template in templates:
            if template.longest_literal in text and (found := template.pattern.match(text)):
                inner = {name: self._read(found[name], depth + 1) for name in template.nested}
                known = template.known + sum(reading.known for reading in inner.values())
                # A few characters around a value, as in "{label}, max", prove nothing by themselves.
                is_proof = not inner or known > template.known or known >= _FEWEST_KNOWN
                if is_proof and known > best.known:
                    values = found.groupdict() | {name: reading.text for name, reading in inner.items()}
                    best = _Reading(known, template.fill(values))
        return best


@cache
def catalogue_of(language: str) -> Catalogue:
    return Catalogue(files("simulator").joinpath("locale", f"{language}.po").read_text(encoding="utf-8"))
