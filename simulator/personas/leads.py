"""What a text gives a reader to ask about, with no model and no dictionary."""

import re
from functools import lru_cache
from statistics import fmean

from simulator.core.text.lazy import lazy_regex
from simulator.core.text.letters import KANJI, folded

_NOUN = f"[{KANJI}々ァ-ヺー]{{2,}}"
_HEADING = lazy_regex(r"【([^【】\d]{2,30})】|^#+ +([^\d\n]{2,40})$|\A([^\W\d][^\d\n:.,。、]{2,40}): ", re.M)
# What a sentence is about: the words before は, or before the verb.
_THEME = lazy_regex(
    rf"(?<![\d{KANJI}々ァ-ヺー])({_NOUN}(?:の{_NOUN})?)(?:について)?は|"
    r"(?:^|[.:] )((?:The|Your) [a-z]+(?: [a-z]+){0,5}?) (?:is|are|must|can|may|will|has|have) ",
    re.M,
)
_NAME = lazy_regex(
    rf"(?<![\d{KANJI}])([{KANJI}々ァ-ヺー]{{4,20}})|"
    r"\b(?:[Tt]he|[Yy]our|about) ((?:[A-Z]{2,} |[a-z]{4,} )?[a-z]{4,})(?=[.,?]| (?:is|are|for|and|or|to|of) )"
)
_PARTS = lazy_regex(rf"(?=([{KANJI}]{{2}}|[ァ-ヺー]{{3}}|[가-힣]{{2}}))|\b([a-z]{{4,5}})")
# A shorter theme, such as 日数, means nothing outside its sentence.
_SHORTEST_THEME = 4


@lru_cache(maxsize=1024)
def subjects_in(passage: str) -> tuple[str, ...]:
    """Its headings, and what its sentences are about. A bot that has the passage can speak of these."""
    themes = [theme for theme in _found(_THEME, passage) if len(theme) >= _SHORTEST_THEME]
    themes = [re.sub("^Your ", "my ", theme) for theme in themes]
    return tuple(dict.fromkeys([*_found(_HEADING, passage), *themes]))


@lru_cache(maxsize=1024)
def names_in(text: str) -> tuple[str, ...]:
    """Things that it only mentions."""
    return tuple(dict.fromkeys(_found(_NAME, text)))


def share_in(text: str, subject: str) -> float:
    """How much of the subject the text holds, by stems, or by pairs of letters where there are no spaces."""
    plain, wanted = folded(text), folded(subject)
    return fmean(part in plain for part in _found(_PARTS, wanted) or [wanted])


def _found(pattern: re.Pattern[str], text: str) -> list[str]:
    return [match[match.lastindex or 0].strip() for match in pattern.finditer(text)]
