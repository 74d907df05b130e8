"""The interfaces of targets and personas. Implement one to bring your own."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from simulator.core.records import Spend
from simulator.protocols.reply import Reply
from simulator.scenario.person import Person

__all__ = ["Exchange", "Leaving", "Message", "Person", "Persona", "Reply", "Session", "Target", "Transcript"]

Leaving = Literal["persona_done", "persona_gave_up", "script_end"]


class Exchange(NamedTuple):
    user: str
    bot: str


@dataclass(slots=True)
class Transcript:
    """One conversation so far, as its persona sees it."""

    greeting: str | None = None
    exchanges: list[Exchange] = field(default_factory=list)
    # What writing this conversation's messages has cost; a persona that calls a model adds to it.
    spent: Spend = field(default_factory=Spend)


class Message(NamedTuple):
    """With `leaving`, the text is the persona's last words, and may be empty."""

    text: str
    leaving: Leaving | None = None


class Persona(Protocol):
    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        """The next message. An exception ends this conversation as `persona_error`."""


class Session(Protocol):
    async def send(self, message: str, reply: Reply) -> None:
        """Pass each piece of the answer to `reply.add` as it arrives. Raise BotError if the bot fails."""


class Target(Protocol):
    def open(self, person: Person, user: str) -> Session:
        """Begins a conversation. `user` is unique to it, and is stored as `remote_user`."""
