"""Logged conversations, whichever format they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from simulator.core.language import about, english, english_plural
from simulator.errors import InputError, did_you_mean
from simulator.scenario.model import MAX_PERSONAS
from simulator.scenario.values import plain

# Only the start of a reply is kept, to show what the next message answers.
REPLY_CHARS = 300

Role = Literal["user", "bot", "system", "tool"]
_ROLE_NAMES: dict[Role, str] = {
    "user": "user human customer end_user visitor ユーザー ユーザ お客様 お客さま 顧客 利用者 質問者",
    "bot": "assistant bot chatbot ai gpt chatgpt model agent account "
    "アシスタント ボット チャットボット オペレーター",
    "system": "system developer システム",
    "tool": "tool function function_call observation ツール",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}


class Message(NamedTuple):
    role: Role
    text: str
    files: Sequence[str] = ()
    # In seconds: when a user's message was sent, or when a reply was complete.
    at: float | None = None
    # The expected answer, from either row of the exchange.
    expected: str = ""


class LoggedTurn(NamedTuple):
    text: str
    files: Sequence[str] = ()
    reply: str = ""
    # Seconds since the reply before it.
    pause: float | None = None
    expected: str = ""
    # Where a run answered a form: the `form` of a script step.
    form: dict[str, Any] | None = None


class Logged(NamedTuple):
    where: str
    turns: list[LoggedTurn]
    # As the log has them. Only `replay` needs them to be valid.
    persona: Any = None
    attributes: Any = None


@dataclass
class Logs:
    """The conversations that have a user message, and what the reader should be told about them."""

    path: Path
    conversations: list[Logged] = field(default_factory=list)
    joined: int = 0
    files_left_out: int = 0
    remarks: list[str] = field(default_factory=list)

    def add(self, where: str, messages: Iterable[Message], persona: Any, attributes: Any) -> None:
        turns: list[LoggedTurn] = []
        replied_at = None
        spoken = (message for message in messages if message.role != "system")
        for role, group in groupby(spoken, attrgetter("role")):
            same = list(group)
            texts = [message.text for message in same if message.text.strip()]
            files = [file for message in same for file in message.files]
            if role == "bot":
                replied_at = same[-1].at
                if turns and texts:
                    turns[-1] = turns[-1]._replace(reply="\n".join(texts)[:REPLY_CHARS])
            elif role == "user" and (texts or files):
                self.joined += len(texts) > 1
                sent_at = same[0].at
                pause = None if not turns or sent_at is None or replied_at is None else sent_at - replied_at
                turns.append(LoggedTurn("\n".join(texts), files, pause=pause))
            if turns and (expected := "\n".join(message.expected for message in same if message.expected)):
                turns[-1] = turns[-1]._replace(expected=expected)
        if turns:
            self.conversations.append(Logged(where, turns, persona, attributes))
            self.refuse_past_limit(len(self.conversations))

    def refuse_past_limit(self, conversations: int) -> None:
        if conversations > MAX_PERSONAS:
            raise problem(
                self.path,
                english(
                    "holds more than the limit of {most:,} conversations. Use a part of the logs.",
                    most=MAX_PERSONAS,
                ),
            )

    @property
    def warnings(self) -> list[str]:
        said = list(self.remarks)
        if self.joined:
            said.append(
                english_plural(
                    "In {n:,} place, consecutive user messages were joined into one.",
                    "In {n:,} places, consecutive user messages were joined into one.",
                    self.joined,
                )
            )
        if self.files_left_out:
            said.append(
                english_plural(
                    "{n:,} attached file is left out, because the logs do not hold it.",
                    "{n:,} attached files are left out, because the logs do not hold them.",
                    self.files_left_out,
                )
            )
        return [about(self.path, sentence) for sentence in said]


def problem(where: object, sentence: str) -> InputError:
    return InputError(about(where, sentence))


def role_named(name: object, where: str) -> Role:
    if isinstance(name, str) and name in _ROLES:
        return _ROLES[name]
    folded = plain(name or "").lower()
    if folded not in _ROLES:
        needs = english("needs a `role` of user, assistant, system or tool.")
        raise problem(where, needs + did_you_mean(folded, _ROLES))
    return _ROLES[folded]
