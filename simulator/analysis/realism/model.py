"""The realism figure, and what a run keeps of its reference."""

from typing import Literal

from msgspec import Struct

Script = Literal["latin", "unspaced", "other"]


class Profile(Struct):
    """The features of a set of user messages. It holds none of their text."""

    conversations: int
    messages: int
    script: Script
    values: dict[str, float]
    # Variety falls as a sample grows, so it is kept for several numbers of bigrams.
    variety: dict[int, float]


class Reference(Struct):
    profile: Profile
    baseline: float | None
    # By feature: the root mean square of the logarithm of the ratio between two halves.
    noise: dict[str, float]


class Feature(Struct):
    name: str
    run: float
    reference: float


class Realism(Struct, kw_only=True):
    score: float | None
    baseline: float | None
    features: list[Feature] = []
    unit: Literal["words", "characters"]
    messages: int
    reference_messages: int
    # Sentences: what differs most, largest first, and what limits the score.
    differences: list[str] = []
    notes: list[str] = []
