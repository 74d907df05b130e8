"""Reads a gettext catalogue, and finds the templates and values of sentences that were stored in English.

A translation names its values bare, as `{n}`: the English template says how each is formatted. `{reason!t}`
says that the value is itself made of `english` sentences.
"""

import re
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from string import Formatter
from typing import NamedTuple

import polib

# The comment on the entries that `translate` looks for.
STORED = "stored"
_FORMATTER = Formatter()
_NUMBER = r"[-+]?\d(?:[\d,.]*\d)?%?"
_BETWEEN_SENTENCES = re.compile(r"(^ +|\s*\n\s*|(?<=[.?!:;]) +)")
# These bound the work on a long text that a server wrote.
_LONGEST, _MOST_PARTS, _DEEPEST = 8000, 16, 4
_FEWEST_KNOWN = 10
# What a caller may put after a clause, and what stands for it in Japanese.
_CLAUSE_ENDS = {".": "。", ";": "。", ":": ":"}


class _Reading(NamedTuple):
    known: int  # characters of the English text that templates account for
    text: str
    is_anchored: bool = False  # its template begins with words, so no prefix can be in it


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
        # Parts and the gaps between them alternate.
        pieces = _BETWEEN_SENTENCES.split(text)
        if not templates or depth > _DEEPEST or len(text) > _LONGEST:
            return _Reading(0, text)
        # By the place of a part: the best reading of the text from there to its end.
        rests = {len(pieces) + 1: _Reading(0, "")}
        for first in reversed(range(0, len(pieces), 2)):
            lasts = {*range(first, len(pieces), 2)[:_MOST_PARTS], len(pieces) - 1}
            # Among equals the first wins: a prefix such as a file's name stays out of the next sentence,
            # and a value at the end of a sentence is as long as it can be.
            options = [(first, _Reading(0, pieces[first]))]
            for last in sorted(lasts, reverse=True):
                sentence = self._read_clause("".join(pieces[first : last + 1]), templates, depth)
                options += [(last, sentence)] if sentence.known else []
            if any(sentence.is_anchored for _, sentence in options):
                del options[0]
            last, best = max(options, key=lambda option: option[1].known + rests[option[0] + 2].known)
            gap, rest = "".join(pieces[last + 1 : last + 2]), rests[last + 2]
            gap = "" if gap == " " and best.known and best.text.endswith(("。", "？")) else gap
            rests[first] = _Reading(best.known + rest.known, best.text + gap + rest.text)
        return rests[0]

    def _read_clause(self, text: str, templates: list[_Template], depth: int) -> _Reading:
        whole = self._read_sentence(text, templates, depth)
        if (end := _CLAUSE_ENDS.get(text[-1:])) is None:
            return whole
        clause = self._read_sentence(text[:-1], templates, depth)
        return clause._replace(text=clause.text + end) if clause.known > whole.known else whole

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
                    best = _Reading(known, template.fill(values), bool(template.pieces[0][0]))
        return best


@cache
def catalogue_of(language: str) -> Catalogue:
    return Catalogue(files("simulator").joinpath("locale", f"{language}.po").read_text(encoding="utf-8"))
