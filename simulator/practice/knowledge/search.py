"""A keyword search that weighs rare terms more. Japanese has no spaces, so its terms are pairs of letters."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from simulator.core.text.letters import folded
from simulator.practice.knowledge.documents import Passage

TOP_K = 3
# A passage must hold more than this share of the query's weight.
_LEAST_COVERAGE = 0.5
_STEM = 6
# Hiragana is mostly grammar, and so is what follows 何.
_WORD = re.compile(r"何[一-鿿]*|([a-z]+)|([ァ-ヿ一-鿿]+)")
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a about an and are at be can do does for get how i if in is it last lasts long many me much my of "
        "on please s tell that the there to we what when where which who you your 教",
    )
)


def terms(text: str) -> set[str]:
    found: set[str] = set()
    for latin, japanese in _WORD.findall(folded(text)):
        if (latin or japanese) not in _EMPTY_WORDS:
            found.add(latin.removesuffix("s")[:_STEM])
            found.update(japanese[start : start + 2] for start in range(max(len(japanese) - 1, 1)))
    return found - {""}


class Index:
    def __init__(self, passages: Iterable[Passage]) -> None:
        self._terms = {passage: terms(passage.content) for passage in passages}
        self._counts = Counter(term for own in self._terms.values() for term in own)
        self.subjects = {term for passage in self._terms for term in terms(passage.heading)}

    def weight(self, some: set[str]) -> float:
        """A term that no passage has weighs most."""
        return math.fsum(math.log(1 + len(self._terms) / (self._counts[term] or 0.5)) for term in some)

    def search(self, query: str) -> list[tuple[Passage, float]]:
        """The best first, by cosine: of two passages with the same terms, the shorter wins."""
        wanted = terms(query)
        whole = self.weight(wanted)
        scored = [
            (passage, shared / math.sqrt(whole * self.weight(own)))
            for passage, own in self._terms.items()
            if (shared := self.weight(wanted & own)) > _LEAST_COVERAGE * whole
        ]
        return sorted(scored, key=lambda hit: -hit[1])[:TOP_K]
