"""The interfaces of targets and personas. Implement one to bring your own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from simulator.core.attachment import Attachment
from simulator.core.records import File, Spend, Tag
from simulator.protocols.form import Form, FormAnswer
from simulator.protocols.reply import Reply
from simulator.scenario.person import Person

__all__ = [
    "Attachment",
    "ClosingSession",
    "Exchange",
    "FileSession",
    "FormSession",
    "Leaving",
    "Message",
    "Person",
    "Persona",
    "Reply",
    "Session",
    "Target",
    "Transcript",
    "Uploads",
]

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
    # The persona's own `files`, which a message may carry.
    files: tuple[Attachment, ...] = ()
    # The files that were sent, by the index of their exchange.
    attached: dict[int, Sequence[Attachment]] = field(default_factory=dict)
    # The names of the files that the bot sent, by the index of their exchange.
    received: dict[int, list[str]] = field(default_factory=dict)
    # The most characters that the bot takes in a message, if it has a limit.
    longest_message: int | None = None
    # The questions that the bot offers to begin with.
    starters: Sequence[str] = ()
    # The forms that the bot showed, by the index of their exchange.
    forms: dict[int, Form] = field(default_factory=dict)
    # For someone who explores: the tags of each reply, by the index of its exchange.
    tags: dict[int, Sequence[Tag]] = field(default_factory=dict)

    @property
    def open_form(self) -> Form | None:
        """The form at which the bot waits."""
        return self.forms.get(len(self.exchanges) - 1)


@dataclass(slots=True)
class Message:
    """With `leaving`, the text is the persona's last words, and may be empty."""

    text: str
    leaving: Leaving | None = None
    files: Sequence[Attachment] = ()
    # Stored with each request that sends the message.
    tags: Sequence[Tag] = field(default=(), compare=False)
    # For a message that answers the open form.
    form: FormAnswer | None = None

    def __post_init__(self) -> None:
        # A persona may give a generator, or go on to change its list.
        self.files = tuple(self.files or ())


class Persona(Protocol):
    async def speak(self, person: Person, transcript: Transcript) -> Message | str:
        """The next message. An exception ends this conversation as `persona_error`."""


class Session(Protocol):
    async def send(self, message: str, reply: Reply) -> None:
        """Pass each piece of the answer to `reply.add` as it arrives. Raise BotError if the bot fails."""


class FileSession(Protocol):
    """The session of a target that has `takes_files = True`."""

    async def send(self, message: str, reply: Reply, files: Sequence[Attachment] = ()) -> None:
        """As `Session.send`. `files` is passed only with a message that has some."""


class FormSession(Protocol):
    """A built-in session whose replies may hold a form."""

    async def answer(self, answer: FormAnswer, reply: Reply, files: Sequence[Attachment]) -> None:
        """Answers the form of the last reply. `reply` gets what the bot says after it."""


class ClosingSession(Protocol):
    """A built-in session that can ask the bot for facts about its conversation, once that has ended."""

    @property
    def has_closing_tags(self) -> bool: ...

    async def closing_tags(self) -> list[Tag]:
        """It is not timed, and must have a deadline of its own."""


@dataclass(slots=True)
class Uploads:
    """What goes with a request. A built-in session's `upload(files, uploads)` fills it before `send`."""

    files: list[File] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    # Of the upload that failed.
    http_status: int | None = None


class Target(Protocol):
    def open(self, person: Person, user: str) -> Session:
        """Begins a conversation. `user` is unique to it, and is stored as `remote_user`."""
