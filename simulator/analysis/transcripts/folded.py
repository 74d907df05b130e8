"""Finds a word in many texts, whatever its width and case, by the rules of the report's search.js.

Folding every text of a large run takes seconds. So a pattern matches each way to write the word's letters,
and only the few texts that it cannot decide are folded.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import polars as pl

# Beside a Japanese letter, a comma parts words as 、 does.
_WORD = r"(?:[^\s、「」『』,]|(?<![^ -~]),(?![^ -~]))+"
_TERM = re.compile(rf"""["“”「『]([^"“”」』]+)["“”」』]|{_WORD}: {_WORD}|[0-9,.]+ ms(?![a-z0-9_])|{_WORD}""")
# Every letter that folding changes or joins is in one of these.
_BLOCKS = (range(0x3400), range(0xA640, 0xAC00), range(0xF900, 0x1FC00), range(0x2F800, 0x2FA20))
_HANGUL_ENDS = range(0x1161, 0x11C3)
# A pattern for a longer word is slow to build, and its start leaves few texts to fold.
_LONGEST_PATTERN = 24


class _Letters(NamedTuple):
    spellings: dict[str, str]  # by letter: the others that fold to it
    compounds: dict[str, str]  # by letter: those that fold to several, it among them, as ㈱ does to (株)
    joining: str  # what folds differently beside another letter, as ﾞ does


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def search_terms(search: str) -> list[str]:
    return [found[1] or found[0] for found in _TERM.finditer(re.sub(r"\s+", " ", folded(search)))]


def spellings_of(term: str) -> set[str]:
    """The page writes `age: 34`, and Japanese has no space after its colon."""
    return {term, *(re.sub(": ?(?=.)", colon, term) for colon in (":", ": "))}


def has_odd_letters(texts: pl.Expr) -> pl.Expr:
    """Whether some term could need the text to be folded. It saves each search a pass over all texts."""
    letters = _letters()
    return texts.str.contains(_any_of("".join({*letters.joining}.union(*letters.compounds.values()))))


def holding(texts: pl.Series, term: str, has_odd: pl.Series) -> pl.Series:
    """The places of the texts that, folded, have this folded term. `has_odd` is `has_odd_letters`."""
    letters, start = _letters(), term[:_LONGEST_PATTERN]
    plain = "".join(_any_of(letter + letters.spellings.get(letter, "")) for letter in start)
    odd = _any_of(letters.joining + "".join(letters.compounds.get(letter, "") for letter in set(start)))
    found = texts.str.contains(plain).arg_true()
    unsure = has_odd.arg_true().filter(texts.filter(has_odd).str.contains(odd))
    if start != term:
        unsure = pl.concat([unsure, found]).unique()
    exact = texts.gather(unsure).str.normalize("NFKC").str.to_lowercase().str.contains(term, literal=True)
    return pl.concat([found.filter(~found.is_in(unsure.implode())), unsure.filter(exact)])


def _any_of(letters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(letter):x}}}" for letter in letters) + "]"


@cache
def _letters() -> _Letters:
    spellings: defaultdict[str, str] = defaultdict(str)
    compounds: defaultdict[str, str] = defaultdict(str)
    joining = ["Σ"]  # lower case has another letter for it at the end of a word
    for letter in (chr(code) for block in _BLOCKS for code in block):
        result = folded(letter)
        first = result[0]
        if unicodedata.combining(first) or unicodedata.category(first) == "Mc" or ord(first) in _HANGUL_ENDS:
            joining.append(letter)
        elif len(result) > 1:
            for part in set(result):
                compounds[part] += letter
        elif result != letter:
            spellings[result] += letter
    return _Letters(dict(spellings), dict(compounds), "".join(joining))
