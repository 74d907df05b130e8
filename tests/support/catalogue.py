"""Finds the marked sentences in the source. `python -m tests.support.catalogue` updates ja.po with them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from string import Formatter

import jinja2
import polib
from jinja2 import nodes

from simulator.core.language.catalogue import STORED, catalogue_of
from simulator.views.html.messages import script_templates

PACKAGE = Path(__file__).parents[2] / "simulator"
# By function: how many templates it takes.
MARKS = {"tr": 1, "tr_plural": 2, "english": 1, "english_plural": 2, "english_template": 1, "bad_input": 1}
_DEFINITIONS = ("core/language/__init__.py", "views/html/messages.py")


@dataclass
class Marked:
    forms: tuple[str, ...]  # the template, or its singular and plural
    file: str
    stored: bool = False
    given: set[str] | None = None  # the values that the call passes, where that is known
    fault: str | None = None


def marked_sentences(package=PACKAGE) -> list[Marked]:
    found = []
    for path in sorted(package.rglob("*")):
        file = path.relative_to(package).as_posix()
        if path.suffix not in (".py", ".js", ".html", ".j2") or file in _DEFINITIONS:
            continue
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".js":
            found += [Marked(forms, file) for forms in script_templates(text)]
        elif path.suffix != ".py":
            found += _in_jinja(text, file)
        elif "core.language import" in text or "bad_input" in text:
            found += _in_python(text, file)
    return found


def _in_python(text, file) -> Iterator[Marked]:
    everything = list(ast.walk(ast.parse(text)))
    calls = [node for node in everything if isinstance(node, ast.Call)]
    flattened = [node.value for node in everything if isinstance(node, ast.FormattedValue)]
    for call in (call for call in calls if getattr(call.func, "attr", None) == "join"):
        flattened += [
            part for given in call.args for part in getattr(given, "elts", [getattr(given, "elt", None)])
        ]
    for node in flattened:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in (
            "english",
            "english_plural",
            "about",
        ):
            yield Marked(
                (), file, fault=f"{file}:{node.lineno}: this loses the template. Use `+` or `joined`"
            )
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(call.func, ast.Name) and call.func.id in MARKS:
            texts = [node.value if isinstance(node, ast.Constant) else None for node in call.args]
            yield _marked(call.func.id, texts, {word.arg for word in call.keywords}, file, call.lineno)


def _in_jinja(text, file) -> Iterator[Marked]:
    for call in jinja2.Environment().parse(text).find_all(nodes.Call):
        if isinstance(call.node, nodes.Name) and call.node.name in MARKS:
            texts = [node.value if isinstance(node, nodes.Const) else None for node in call.args]
            given = {word.key for word in call.kwargs} | ({None} if call.dyn_kwargs else set())
            yield _marked(call.node.name, texts, given, file, call.lineno)


def _marked(function, texts, given, file, line) -> Marked:
    forms = tuple(texts[: MARKS[function]])
    if not forms or not all(isinstance(form, str) and form for form in forms):
        return Marked((), file, fault=f"{file}:{line}: `{function}` needs its template written out")
    is_open = None in given or function == "english_template"
    given = None if is_open else given | ({"n"} if len(forms) == 2 else set())
    found = Marked(forms, file, not function.startswith("tr"), given)
    names = set().union(*map(placeholders, forms))
    if not all(name.isidentifier() for name in names) or given not in (None, names, names | {"n"}):
        found.fault = f"{file}:{line}: the template has {sorted(names)}, but the call gives {given}"
    elif any(conversion for form in forms for *_, conversion in Formatter().parse(form)):
        found.fault = f"{file}:{line}: an English template takes no `!r` or `!t`"
    return found


def placeholders(template) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def fits(forms, translation) -> bool:
    """Whether the translation has exactly the template's values, with no format of its own."""
    try:
        pieces = list(Formatter().parse(translation))
    except ValueError:
        return False
    bare = all(not spec and conversion in (None, "t") for _, _, spec, conversion in pieces)
    names = placeholders(translation)
    return bare and names == placeholders(forms[-1]) and names - {"n"} == placeholders(forms[0]) - {"n"}


def read_translations(path) -> dict[str, str]:
    entries = polib.pofile(str(path)).translated_entries()
    return {entry.msgid: entry.msgstr or entry.msgstr_plural[0] for entry in entries}


def catalogue_text(sentences, translations) -> str:
    """The catalogue as it should be: every marked sentence once, in the order of the source."""
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = {
        "Project-Id-Version": "doppelsim",
        "Language": "ja",
        "MIME-Version": "1.0",
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "8bit",
        "Plural-Forms": "nplurals=1; plural=0;",
    }
    entries = {}
    for marked in (marked for marked in sentences if marked.forms):
        entry = entries.setdefault(marked.forms[0], polib.POEntry(msgid=marked.forms[0]))
        entry.msgid_plural = marked.forms[1] if len(marked.forms) == 2 else entry.msgid_plural
        entry.comment = STORED if marked.stored else entry.comment
        if (marked.file, "") not in entry.occurrences:
            entry.occurrences.append((marked.file, ""))
    for source, entry in entries.items():
        if entry.msgid_plural:
            entry.msgstr_plural = {0: translations.get(source, "")}
        else:
            entry.msgstr = translations.get(source, "")
        catalogue.append(entry)
    return str(catalogue)


def english_in(shown) -> list[str]:
    """The English words of templates that a Japanese reader was shown."""
    words = " ".join(re.findall(r"[\w']+", shown))
    return [phrase for phrase in _english_phrases() if f" {phrase} " in f" {words} "]


@cache
def _english_phrases() -> set[str]:
    """Any three words in a row that a template has, and no translation."""

    def phrases(text):
        for literal, *_ in Formatter().parse(text):
            words = re.findall(r"[\w']+", literal)
            yield from (" ".join(words[at : at + 3]) for at in range(len(words) - 2))

    known = catalogue_of("ja").translations
    english = {*chain(*map(phrases, known))} - {*chain(*map(phrases, known.values()))}
    # A run's own figures could spell one that has a number.
    return {phrase for phrase in english if not re.search(r"\d", phrase)}


if __name__ == "__main__":
    po = PACKAGE / "locale" / "ja.po"
    po.write_text(catalogue_text(marked_sentences(), read_translations(po)), encoding="utf-8")
