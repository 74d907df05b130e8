"""How varied the users' messages are, by measures that are also known for real people's messages."""

import gzip
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from itertools import pairwise
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import msgspec
import polars as pl

from simulator.analysis.figures.target import distribution
from simulator.analysis.model import AttributeCoverage, Diversity, MessageLength
from simulator.core.text.letters import JAPANESE

BIGRAMS, COMPRESSED_BYTES, SHUFFLES = 2_000, 10_000, 20
# Enough for both measures, unless fewer than one message in five has a second word.
_SAMPLE = 10_000
_COMMONEST_VALUES = 10
_UNSPACED = f"[{JAPANESE}]"
_MESSAGE = pl.col("user_message")


class HumanFigures(NamedTuple):
    corpus: str
    unit: str
    distinct_2: float
    compression: float


# The user messages of public corpora, by the same measures.
HUMAN_FIGURES = (
    HumanFigures("SimulatorArena, writing", "words", 0.856, 2.17),
    HumanFigures("SimulatorArena, maths", "words", 0.783, 2.20),
    HumanFigures("DBDC3, English", "words", 0.697, 2.23),
    HumanFigures("DBDC3, Japanese", "characters", 0.537, 2.61),
    HumanFigures(
        "Accommodation Search Dialog Corpus, Japanese (two people, no bot)", "characters", 0.512, 2.80
    ),
)
# The median is 4 to 5 words in DBDC3 and 7 in SimulatorArena's maths; its writing task's 18 is an outlier.
USUAL_MEDIAN_LENGTH = {"words": "4-7", "characters": "14"}


def diversity_figures(conversations: pl.LazyFrame, turns: pl.LazyFrame, target: str) -> Diversity:
    ours = (pl.col("target") == target) & pl.col("measured")
    # A later attempt is the same message again.
    messages = turns.filter(ours, pl.col("attempt") == 1).select("conversation", "turn", "user_message")
    sample = _sample(messages)
    texts = sample.to_list()
    # A bare number belongs to no language.
    unspaced = sample.str.contains(_UNSPACED).sum() * 2 > sample.str.contains(r"\p{L}").sum()
    length = _MESSAGE.str.len_chars() if unspaced else _MESSAGE.str.count_matches(r"\S+")
    lengths = distribution(messages.select(length).collect().to_series())
    return Diversity(
        distinct_2=distinct_2(texts, by_character=unspaced),
        compression=compression(texts),
        unit="characters" if unspaced else "words",
        message_length=MessageLength(lengths.n, lengths.p50, lengths.p90, lengths.mean),
        duplicate_rate=_duplicate_rate(messages),
        attribute_coverage=_attribute_coverage(conversations.filter(ours)),
    )


def distinct_2(messages: Sequence[str], *, by_character: bool, among: int = BIGRAMS) -> float | None:
    """The share of distinct bigrams among that many. No bigram spans two messages; case is ignored."""
    shares = []
    for shuffle in range(SHUFFLES):
        bigrams: list[tuple[str, str]] = []
        for message in _shuffled(messages, shuffle):
            words = message.lower().split()
            bigrams += pairwise("".join(words) if by_character else words)
            if len(bigrams) >= among:
                break
        else:
            return None
        shares.append(len(set(bigrams[:among])) / among)
    return fmean(shares)


def compression(messages: Sequence[str]) -> float | None:
    """Raw over gzip size of 10,000 bytes, a message to a line. Higher is more repetitive."""
    ratios = []
    for shuffle in range(SHUFFLES):
        text = bytearray()
        for message in _shuffled(messages, shuffle):
            text += message.encode() + b"\n"
            if len(text) >= COMPRESSED_BYTES:
                break
        else:
            return None
        ratios.append(COMPRESSED_BYTES / len(gzip.compress(text[:COMPRESSED_BYTES])))
    return fmean(ratios)


def _shuffled(messages: Sequence[str], seed: int) -> Iterator[str]:
    """Shuffles only as far as it is read."""
    left, chance = list(messages), Random(seed).random
    while left:
        place = int(chance() * len(left))
        left[place], left[-1] = left[-1], left[place]
        yield left.pop()


def _sample(messages: pl.LazyFrame) -> pl.Series:
    total = messages.select(pl.len()).collect().item()
    if total > _SAMPLE:
        # By hash, because every nth row could always be the same line of a script.
        hashed = pl.struct("conversation", "turn").hash(seed=0)
        messages = messages.filter(hashed % total < _SAMPLE)
    # Neither measure reads further into a message than this.
    cut = messages.with_columns(_MESSAGE.str.head(10 * BIGRAMS))
    return cut.collect().sort("conversation", "turn")["user_message"]


def _duplicate_rate(messages: pl.LazyFrame) -> float | None:
    """The share of conversations whose user side repeats another's word for word; the first is no repeat."""
    hashes = messages.group_by("conversation").agg(hash=pl.struct("turn", "user_message").hash().sum())
    total, distinct = hashes.select(pl.len(), pl.col("hash").n_unique()).collect().row(0)
    return (total - distinct) / total if total else None


def _attribute_coverage(conversations: pl.LazyFrame) -> dict[str, AttributeCoverage]:
    """Shares are of the conversations that have the attribute."""
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, times in conversations.group_by("attributes").len().drop_nulls().collect().iter_rows():
        for name, value in decode(text).items():
            if value is not None:
                counts[name][value if isinstance(value, str) else msgspec.json.encode(value).decode()] += (
                    times
                )
    return {name: _coverage(counts[name]) for name in sorted(counts)}


def _coverage(values: Counter[str]) -> AttributeCoverage:
    total = values.total()
    commonest = nsmallest(_COMMONEST_VALUES, values, key=lambda value: (-values[value], value))
    return AttributeCoverage(total, len(values), {value: values[value] / total for value in commonest})
