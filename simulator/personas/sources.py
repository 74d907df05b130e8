"""What personas are written from. Each kind of source gives the writer the same two things."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from simulator.plan.aims.model import Value
from simulator.scenario.template import fold


@dataclass(frozen=True)
class Role:
    """What is settled about a persona before the model writes it."""

    note: str  # for the model
    attributes: dict[str, Value] = field(default_factory=dict)
    opening: str | None = None
    goal: str = ""  # follows the goal that the model writes
    off_topic: bool = False


@dataclass(frozen=True)
class Source:
    brief: str  # who the people are, for the model
    roles: Sequence[Role] = ()  # given out in turn
    language: str | None = None  # unless the user names one


def new_name(given: str, taken: set[str]) -> str:
    """Adds it to `taken`. Figures are grouped by name, so two people must not share one."""
    spellings = (f"{given or 'persona'} {n}" if n > 1 or not given else given for n in count(1))
    name = next(name for name in spellings if fold(name) not in taken)
    taken.add(fold(name))
    return name
