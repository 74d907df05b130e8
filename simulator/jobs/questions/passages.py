"""Cuts documents into passages, spreads questions over them, and finds those that are close to a question."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

from simulator.analysis.answers.spelling import spelled
from simulator.core.text.letters import JAPANESE
from simulator.scenario.files.prose import Document

_SHORT, _LONGEST = 300, 1500
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_BREAK = re.compile(r"\n\s*\n|\n(?=#{1,6}[ \t])")
_UNDER_HEADING = re.compile(r"^(#{1,6}[ \t].*\n)\s*\n", re.MULTILINE)
_TERM = re.compile(rf"(?=([{JAPANESE}]{{2}}))|([^\W{JAPANESE}]+)")
_GOLDEN_RATIO = 0.618


class Passage(NamedTuple):
    document: str
    text: str


def passages_of(document: Document) -> list[Passage]:
    """Each starts with the headings above it, which often say what it is about."""
    texts: list[str] = []
    headings: dict[int, str] = {}
    for block in filter(None, map(str.strip, _BREAK.split(_UNDER_HEADING.sub(r"\1", document.text)))):
        above, body = list(headings.values()), block
        if heading := _HEADING.match(block):
            level, body = len(heading[1]), block[heading.end() :]
            headings = {other: line for other, line in headings.items() if other < level}
            above = list(headings.values())
            headings[level] = heading[0][:_SHORT]
        if texts and len(texts[-1]) < _SHORT and len(texts[-1]) + len(block) <= _LONGEST:
            texts[-1] += f"\n\n{block}"
        else:
            above += [headings[level]] if heading else []
            texts += ["\n".join([*above, piece]).strip() for piece in _pieces(body.strip())]
    return [Passage(document.name, text) for text in texts]


def _pieces(block: str) -> Iterator[str]:
    """Cut at the end of a sentence or a line. Each piece of a table gets its first row."""
    head = block.partition("\n")[0][:_SHORT] + "\n" if block.startswith("|") else ""
    start = 0
    while True:
        piece = block[start : start + _LONGEST]
        is_last = start + _LONGEST >= len(block)
        if not is_last:
            cuts = (piece.rfind(mark) + 1 for mark in (("\n",) if head else ("。", ". ", "\n", " ")))
            piece = piece[: next((cut for cut in cuts if cut > _SHORT), _LONGEST)]
        yield (head if start else "") + piece.strip()
        if is_last:
            return
        start += len(piece)


def spread(documents: Sequence[Sequence[Passage]]) -> Iterator[Passage]:
    """Without end: one of each document, then by their lengths. Any start of it covers them evenly."""

    def turns(place: int, passages: Sequence[Passage]) -> Iterator[tuple[float, float, Passage]]:
        order = sorted(range(len(passages)), key=lambda at: (at + 1) * _GOLDEN_RATIO % 1)
        share, turn = sum(len(passage.text) for passage in passages), 0
        while True:
            yield turn / share, place * _GOLDEN_RATIO % 1, passages[order[turn % len(order)]]
            turn += 1

    each = (turns(place, passages) for place, passages in enumerate(documents) if passages)
    return (passage for *_, passage in heapq.merge(*each))


class Search:
    """By the rare words, or pairs of Japanese letters, that a passage shares with the question."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for place, passage in enumerate(passages):
            for term in _terms(passage.text):
                self._places[term].append(place)

    def closest(self, question: str) -> list[Passage]:
        scores: Counter[int] = Counter()
        for places in filter(None, map(self._places.get, sorted(_terms(question)))):
            weight = round(100 * log(1 + len(self._passages) / len(places)))
            scores.update(dict.fromkeys(places, weight))
        return [self._passages[place] for place, _ in scores.most_common()]


def _terms(text: str) -> set[str]:
    return {pair or word for pair, word in _TERM.findall(text.casefold())}


def holds(text: str, words: str) -> bool:
    """Whatever their width, Markdown or line breaks. 11,000円 does not hold 1,000円."""
    text, words = (spelled(" ".join(one.split())).strip("。. ") for one in (text, words))
    edges = r"(?<![0-9a-z])(?<![0-9]\.)" if words[:1].isascii() and words[:1].isalnum() else ""
    end = r"(?![0-9a-z]|\.[0-9])" if words[-1:].isascii() and words[-1:].isalnum() else ""
    return bool(words and re.search(edges + re.escape(words) + end, text))
