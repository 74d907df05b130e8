"""Sorts real conversations into groups that are alike in topic and in manner."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import polars as pl

from simulator.analysis.realism.features import marked, unit_of
from simulator.analysis.realism.measure import message_table

_DIMENSIONS, _TOPIC_CHARS, _ROUNDS = 512, 200, 15
# Two unrelated topics are about 1.4 apart. At this weight, manner divides a topic before it joins two.
_MANNER_WEIGHT = 0.3
Matrix = np.ndarray[Any, np.dtype[np.float32]]


class Group(NamedTuple):
    # Places in the list of conversations, the most typical first.
    members: list[int]
    # The features of the most typical one, as in a profile.
    manner: dict[str, float]
    unit: str


def groups_of(conversations: Sequence[Sequence[str]], most: int, seed: int) -> list[Group]:
    """Largest first. Every conversation needs a message with text. Equal ones always share a group."""
    messages, script = marked(message_table(conversations))
    manners = messages.group_by("conversation", maintain_order=True).agg(
        pl.col("log_length").mean(), pl.col(pl.Boolean).mean(), turns=pl.len()
    )
    style = manners.select(
        pl.col("log_length"), pl.col("^(politeness|end_punctuation|questions)$")
    ).to_numpy()
    points = np.hstack([_topics(conversations), _MANNER_WEIGHT * style]).astype(np.float32)
    centres = _first_centres(points, most, np.random.default_rng(seed))
    for _ in range(_ROUNDS):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        members = [np.flatnonzero(nearest == group) for group in np.unique(nearest)]
        centres = np.array([points[places].mean(axis=0) for places in members])
    groups = []
    for places, centre in zip(members, centres, strict=True):
        ordered = places[_distances(points[places], centre).argsort(kind="stable")].tolist()
        manner = manners.with_columns(length=pl.col("log_length").exp()).row(ordered[0], named=True)
        groups.append(Group(ordered, manner, unit_of(script)))
    return sorted(groups, key=lambda group: -len(group.members))


def _topics(conversations: Sequence[Sequence[str]]) -> Matrix:
    """TF-IDF of the character trigrams at the start of each, which needs no word boundaries."""
    found = np.zeros((len(conversations), _DIMENSIONS), np.float32)
    for row, texts in zip(found, conversations, strict=True):
        start = " ".join(texts)[:_TOPIC_CHARS].casefold()
        row[[crc32(start[at : at + 3].encode()) % _DIMENSIONS for at in range(max(1, len(start) - 2))]] = 1
    found *= np.log((1 + len(found)) / (1 + found.sum(axis=0))) + 0.1
    topics: Matrix = found / np.linalg.norm(found, axis=1, keepdims=True)
    return topics


def _first_centres(points: Matrix, most: int, chance: np.random.Generator) -> Matrix:
    """k-means++: each next centre is likelier to be a point that is far from those chosen."""
    chosen = [int(chance.integers(len(points)))]
    distances = _distances(points, points[chosen[0]]).astype(float)
    while len(chosen) < most and distances.any():
        chosen.append(int(chance.choice(len(points), p=distances / distances.sum())))
        distances = np.minimum(distances, _distances(points, points[chosen[-1]]))
    return points[chosen]


def _distances(points: Matrix, centre: Matrix) -> Matrix:
    squared: Matrix = ((points - centre) ** 2).sum(axis=1)
    return squared
