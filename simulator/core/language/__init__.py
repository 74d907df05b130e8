"""The reader's language, and the functions that mark a sentence for the catalogue.

`tr` makes a sentence in the reader's language. `english` makes one that is stored, raised or sent between
processes, and `translate` shows it later. docs/architecture.md says how to add a sentence.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from simulator.core.language.sentence import Sentence, Template, filled
from simulator.core.language.sentence import about as about
from simulator.core.language.sentence import edited as edited
from simulator.core.language.sentence import joined as joined
from simulator.core.language.sentence import plain as plain

if TYPE_CHECKING:
    from simulator.core.language.catalogue import Catalogue

VARIABLE = "DOPPELSIM_LANG"
_NAMES = {"en": r"(en|eng|english)(?![a-z])|英語", "ja": r"(ja|jp|jpn|japanese)(?![a-z])|日本語|にほんご"}
_chosen: ContextVar[str | None] = ContextVar("language", default=None)
_wording: ContextVar[Callable[[str], str] | None] = ContextVar("wording", default=None)
# By their English text: the sentences of the run folders that this process has opened.
_stored: dict[str, Sentence] = {}


def language_named(name: object) -> str | None:
    """`ja` for ja, ja_JP.UTF-8, Japanese or 日本語. None for a language that has no catalogue."""
    if not name:
        return None
    text = str(name).strip().casefold()
    return next((code for code, pattern in _NAMES.items() if re.match(pattern, text)), None)


def asked_language() -> str | None:
    """What the reader asked for, with `in_language` or DOPPELSIM_LANG."""
    return _chosen.get() or language_named(os.environ.get(VARIABLE))


def current_language() -> str:
    return asked_language() or "en"


def set_language(language: str | None) -> None:
    """For the rest of this task or thread, and for the tasks and `in_thread` calls that it starts."""
    _chosen.set(language)


@contextmanager
def in_language(language: str | None) -> Iterator[None]:
    token = _chosen.set(language)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def worded(edit: Callable[[str], str] | None) -> Iterator[None]:
    """`edit` changes each template in the reader's language. It never sees a value, such as a bot's reply."""
    token = _wording.set(edit)
    try:
        yield
    finally:
        _wording.reset(token)


def in_scenario_language(name: str | None) -> AbstractContextManager[None]:
    """The scenario's `language` applies where the reader asked for none."""
    return in_language(asked_language() or language_named(name))


def tr(template: str, /, **values: object) -> str:
    """The sentence in the reader's language."""
    catalogue = current_catalogue()
    return catalogue.translate(filled(template, values)) if catalogue else template.format_map(values)


def tr_plural(one: str, many: str, n: float, /, **values: object) -> str:
    """Both templates can use `{n}`."""
    return tr(one if n == 1 else many, n=n, **values)


def english(template: str, /, **values: object) -> str:
    """The sentence in English, whoever reads it. Show it with `translate`."""
    return filled(template, values)


def english_plural(one: str, many: str, n: float, /, **values: object) -> str:
    return english(one if n == 1 else many, n=n, **values)


def english_template(template: str, /) -> str:
    """For a table of sentences whose values come later: `.format` then gives what `english` would."""
    return Template(template)


def translate(text: str | None) -> str:
    """What `english` made, in the reader's language. Any other text stays as it is."""
    catalogue = current_catalogue()
    return catalogue.translate(text) if catalogue and text else plain(text or "")


def remember(sentences: Iterable[Sentence]) -> None:
    _stored.update((plain(sentence), sentence) for sentence in sentences)


def recalled(text: str) -> str:
    """Text from a run's folder, as the sentence that it was before it was stored."""
    return text if isinstance(text, Sentence) else _stored.get(text, text)


def current_catalogue() -> "Catalogue | None":
    language, edit = current_language(), _wording.get()
    if language == "en" and not edit:
        return None
    # Imported here, so that English reads no catalogue.
    from simulator.core.language.catalogue import catalogue_of

    return catalogue_of(language, edit)
