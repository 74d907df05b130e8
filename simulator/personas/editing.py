"""Makes a message terse, or gives it the form of an example, with no model.

Numbers, addresses and the texts in `kept` are never changed, so a bot can still find an order.
"""

import re
from collections.abc import Collection

from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import HIRAGANA
from simulator.personas.words import UNSPACED, letters_of, words_of

MOST_TERSE_WORDS = 3
MOST_TERSE_CHARS = 10
_EXACT = lazy_regex(r"(?<![!-~])(?=[!-~]*[0-9@/_])[!-~]++|[０-９]++")
_NEGATION = lazy_regex(r"\W*(?:no|not|never|cannot|\w+n['’]t)\W*", re.IGNORECASE)
_CLAUSE = lazy_regex(r"(?:[^、。！？!?,.\n]|(?<=[!-~])[,.](?=[!-~]))+[？?]?")
# A Japanese phrase is a word with the hiragana that follow it.
_PHRASE = lazy_regex(rf"[{HIRAGANA}]*+[^{HIRAGANA}]++[{HIRAGANA}ー？?]*+|[{HIRAGANA}ー]++")
_BESIDE_A_NUMBER = lazy_regex(r"[ァ-ヺー一-鿿]|(?<=[日週月年])に(?=\d)")


def is_terse(text: str, times: float = 1) -> bool:
    if UNSPACED.search(text):
        return len(letters_of(text)) <= MOST_TERSE_CHARS * times
    return len(text.split()) <= MOST_TERSE_WORDS * times


def shortened(text: str, kept: Collection[str] = ()) -> str:
    """The words that carry most of the meaning, in their order."""
    fixed = exact_places(text, kept)
    if UNSPACED.search(text):
        return _exact_phrases(text, fixed) if fixed else _last_phrases(text)
    words = list(re.finditer(r"\S+", text))

    def weight(word: re.Match[str]) -> tuple[bool, bool, int, int]:
        # Long words mean more than short ones, and without its "not" a message would say the opposite.
        is_exact = not fixed.isdisjoint(range(*word.span()))
        return is_exact, bool(_NEGATION.fullmatch(word[0])), len(letters_of(word[0])), word.start()

    count = max(MOST_TERSE_WORDS, sum(weight(word)[0] for word in words))
    chosen = sorted(sorted(words, key=weight)[-count:], key=re.Match.start)
    return " ".join(word[0].rstrip(".,!?;:") or word[0] for word in chosen)


def _exact_phrases(text: str, fixed: set[int]) -> str:
    """Each number or fact, with the kanji and katakana beside it: 週に3回, 34歳."""
    marked = "".join(
        char if at in fixed or _BESIDE_A_NUMBER.match(text, at) else "\0" for at, char in enumerate(text)
    )
    runs = re.finditer("[^\0]+", marked)
    return " ".join(run[0] for run in runs if not fixed.isdisjoint(range(*run.span())))


def _last_phrases(text: str) -> str:
    """The end of the clause with the most kanji and katakana: Japanese puts the verb last."""
    clause = max(_CLAUSE.findall(text) or [text], key=lambda part: len(re.sub(rf"[{HIRAGANA}\W]", "", part)))
    # A name in katakana is most often the answer, unless the sentence denies it.
    if (names := re.findall("[ァ-ヺ][ァ-ヺー]{3,}", clause)) and not re.search("ない|ません", clause):
        return str(max(names, key=len))
    *earlier, short = _PHRASE.findall(clause.strip()) or [text]
    while earlier and is_terse(earlier[-1] + short):
        short = earlier.pop() + short
    return str(short)


def typed_like(example: str, text: str, kept: Collection[str] = ()) -> str:
    """The text with the example's habits, which a model does not take from being told. No word is changed."""
    example = example.strip()
    if "\n" in text or not (letters_of(example) and letters_of(text)):
        return text
    fixed = exact_places(text, kept)
    if not re.search("[!！]", example):
        stop = "。" if UNSPACED.search(text) else "."
        text = re.sub(r"(?<=\w)(?:!++(?!\S)|！++)", lambda m: m[0] if m.start() in fixed else stop, text)
    if example[-1].isalnum():
        text = re.sub(r"(?<=\w)[.。]\Z", "", text)
    if example[0].islower() and 0 not in fixed and not text[1:2].isupper():
        text = text[0].lower() + text[1:]
    return text


def exact_places(text: str, kept: Collection[str]) -> set[int]:
    found = list(_EXACT.finditer(text))
    for value in filter(words_of, kept):
        found += re.finditer(rf"(?<![a-z]){re.escape(value)}(?![a-z])", text, re.IGNORECASE)
    return {place for one in found for place in range(*one.span())}
