"""Reads a gettext catalogue, and puts the values of a sentence into its translation.

A translation names its values bare, as `{n}`: the English template says how each is formatted. `{reason!t}`
says that the value may be a sentence that was read from a run's folder.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from string import Formatter

import polib

from simulator.core.language import recalled
from simulator.core.language.sentence import Sentence

# The comment on the entries that `english` makes.
STORED = "stored"
_CLAUSE_END = re.compile(r"^[.;](?=\s|$)")


class Catalogue:
    def __init__(self, text: str, edit: Callable[[str], str] | None = None) -> None:
        self._edit = cache(edit) if edit else str
        # By English template. Japanese has one form for every number.
        self.translations: dict[str, str] = {}
        self._without_values: set[str] = set()
        for entry in polib.pofile(text).translated_entries():
            for source in filter(None, (entry.msgid, entry.msgid_plural)):
                self.translations[source] = entry.msgstr or entry.msgstr_plural[0]
                if entry.comment == STORED and not any(name for _, name, *_ in Formatter().parse(source)):
                    self._without_values.add(source)

    def translate(self, text: str) -> str:
        sentence = recalled(text)
        if not isinstance(sentence, Sentence):
            source = text.replace("{", "{{").replace("}", "}}")
            return self._fill(source, {}) if source in self._without_values else text
        if not sentence.template:
            return self._join(list(sentence.values.values()))
        return self._fill(sentence.template, sentence.values)

    def _fill(self, source: str, values: dict[str, str]) -> str:
        text = ""
        template = self._edit(self.translations.get(source, source))
        for literal, name, _, conversion in Formatter().parse(template):
            # An English singular may leave its `n` out.
            value = values.get(name, "1") if name else ""
            text += literal + (self.translate(value) if conversion or isinstance(value, Sentence) else value)
        return text

    def _join(self, parts: list[str]) -> str:
        """What was put between sentences gets Japanese punctuation."""
        text, follows_sentence = "", False
        for part in parts:
            shown = self.translate(part)
            is_sentence = shown != part
            if follows_sentence and not is_sentence:
                shown = _CLAUSE_END.sub("。", shown).replace("。 ", "。", 1)
            text += shown.removeprefix(" ") if text.endswith(("。", "？")) else shown
            follows_sentence = is_sentence
        return text


class _English(Catalogue):
    """It only edits. Another language's file tells it which stored texts are sentences of ours."""

    def __init__(self, edit: Callable[[str], str] | None) -> None:
        super().__init__(_read("ja"), edit)
        self.translations = {}

    def _join(self, parts: list[str]) -> str:
        return "".join(map(self.translate, parts))


@cache
def catalogue_of(language: str, edit: Callable[[str], str] | None = None) -> Catalogue:
    return _English(edit) if language == "en" else Catalogue(_read(language), edit)


def _read(language: str) -> str:
    return files("simulator").joinpath("locale", f"{language}.po").read_text(encoding="utf-8")
