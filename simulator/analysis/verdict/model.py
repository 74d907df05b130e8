"""The typed form of `verdict` in summary.json and in every `--json`. docs/data.md explains it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

Level = Literal["problems", "unclear", "unchecked", "good"]
PartName = Literal["errors", "speed", "answers"]
LEVELS: tuple[Level, ...] = get_args(Level)  # worst first
PARTS: tuple[PartName, ...] = get_args(PartName)
LEVEL_OF: dict[bool | None, Level] = {False: "problems", None: "unclear", True: "good"}


class Part(Struct):
    level: Level
    reasons: list[str]  # worst first, and never empty


class Parts(Struct):
    errors: Part
    speed: Part
    answers: Part

    def named(self) -> dict[PartName, Part]:
        return {name: getattr(self, name) for name in PARTS}

    @property
    def level(self) -> Level:
        return worst(part.level for part in self.named().values())


class Verdict(Struct):
    level: Level
    exit_code: int
    targets: dict[str, Parts]


class Reason(NamedTuple):
    """One thing that the evidence shows."""

    level: Level
    text: str
    # It also decides the exit code: 1 for `problems`, 3 for `unclear`.
    is_gate: bool = False
    # It is `unclear` only as it looked at too little, so it gives way to a reason that is `good`.
    is_thin: bool = False


def worst(levels: Iterable[Level]) -> Level:
    return min(levels, key=LEVELS.index, default="unchecked")
