"""Counts and compares the words of messages, also in scripts that put no space between them."""

import re
from difflib import SequenceMatcher

from simulator.core.text import letters
from simulator.core.text.lazy import lazy_regex

UNSPACED = lazy_regex(f"[{letters.JAPANESE}]")
KANA = lazy_regex(letters.KANA)
# A Japanese word has about two characters.
_WORD = lazy_regex(rf"[{letters.JAPANESE}]{{1,2}}|(?:[^\W{letters.JAPANESE}]|(?<=\w)['’](?=\w))+")
# The dot of "Mr.", "e.g." or "1." may not end a sentence.
SENTENCE_END = lazy_regex(
    r"(?:(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\.[a-z])(?<!^\d)\.|[!?])(?=\s|\Z)|[。！？]", re.MULTILINE
)
_NO_LETTERS = lazy_regex(r"[\W_]+")
_LONGEST_COMMON_PHRASE = 5
_COPIED_SHARE = 0.9
_MOST_COMPARED_CHARS = 2000


def words_of(text: str) -> list[str]:
    return _WORD.findall(letters.folded(text))


def length_of(text: str) -> int:
    """In words, or in characters where there are no spaces between words."""
    return len(text) if UNSPACED.search(text) else len(text.split())


def letters_of(text: str) -> str:
    """Without case, spaces and punctuation."""
    return _NO_LETTERS.sub("", letters.folded(text))


def copies(message: str, source: str) -> bool:
    """The message holds all or nearly all of a source of over five words. Shorter ones are anybody's."""
    if len(words_of(source)) <= _LONGEST_COMMON_PHRASE:
        return False
    written, original = letters_of(message), letters_of(source)
    if original in written:
        return True
    match = SequenceMatcher(None, written[:_MOST_COMPARED_CHARS], original[:_MOST_COMPARED_CHARS], False)
    return (
        min(match.real_quick_ratio(), match.quick_ratio()) >= _COPIED_SHARE and match.ratio() >= _COPIED_SHARE
    )
