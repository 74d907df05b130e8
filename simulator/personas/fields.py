"""A persona's answer in fields: the message, the wish to leave, and the file to attach.

They are JSON, or a frame around the message in plain text. What a model writes outside them is not sent.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from simulator.llm.structured import TEXT, Schema, object_of, objects_with
from simulator.protocols import Attachment, Leaving
from simulator.scenario.model import LlmSettings

_LEAVING: dict[str, Leaving | None] = {"continue": None, "done": "persona_done", "gave_up": "persona_gave_up"}
NO_FILE = "none"
_STARTS_AS_JSON = re.compile(r"\s*+(?:```(?:json)?\s*+)?\{")
_MESSAGE_START = re.compile(r'"message"\s*+:\s*+"')
# With no end, <done> is a marker, which `clean` reads.
_FRAME = re.compile(r"<(say|done|gave_up)>(?:(?<=say>)|(?=[^<]*+</))", re.IGNORECASE)
_FRAME_END = re.compile(r"</(?:say|done|gave_up)>?|<say>", re.IGNORECASE)
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Fields(NamedTuple):
    message: str
    leaving: Leaving | None
    file: str | None


def response_format(files: Sequence[Attachment]) -> dict[str, Any]:
    """`status` comes first: in benchmarks/leaving.py, a small model then left neither early nor late."""
    fields: dict[str, Schema] = {"status": TEXT | {"enum": list(_LEAVING)}, "message": TEXT}
    if files:
        fields["file"] = TEXT | {"enum": list(dict.fromkeys([NO_FILE, *(file.name for file in files)]))}
    schema = {"name": "answer", "strict": True, "schema": object_of(**fields)}
    return {"type": "json_schema", "json_schema": schema}


@lru_cache(maxsize=2**14)
def as_written(message: str, file: str | None) -> str:
    """An earlier message, as the model would have written it. Every later turn needs it again."""
    fields = {"status": "continue", "message": message, "file": file}
    return _to_json({name: text for name, text in fields.items() if text is not None})


def framed(message: str) -> str:
    return f"<say>{message}</say>"


def read_frame(answer: str) -> tuple[Fields | None, str | None]:
    """The first frame, and what follows it if it closes."""
    if not (start := _FRAME.search(answer)):
        return None, None
    message, *rest = _FRAME_END.split(answer[start.end() :], maxsplit=1)
    return Fields(message, _LEAVING.get(start[1].lower()), None), rest[0] if rest else None


def starts_as_json(answer: str) -> bool:
    return _STARTS_AS_JSON.match(answer) is not None


def from_message_on(answer: str) -> str:
    """Of broken JSON, such as one that the token limit cut off: what `clean` can read of it, if anything."""
    start = _MESSAGE_START.search(answer)
    return "{" + answer[start.start() :] if start else ""


def read(answer: str) -> Fields | None:
    """None unless the answer starts with a whole object that has a message."""
    found = next(objects_with("message", answer), {}) if starts_as_json(answer) else {}
    message, file = found.get("message"), found.get("file")
    if isinstance(message, bool) or not isinstance(message, str | int | float):
        return None
    text = str(message).encode(errors="replace").decode()
    named = file if isinstance(file, str) and file not in ("", NO_FILE) else None
    return Fields(text, _LEAVING.get(str(found.get("status")).lower()), named)


class Support:
    """Whether the server writes the fields. The first real call finds out, so no call is spent on a test."""

    def __init__(self, settings: LlmSettings) -> None:
        own_form = settings.prompt or "response_format" in settings.params
        self.is_forced = settings.output != "auto"
        # None until it is known.
        self.works: bool | None = settings.output == "json" if self.is_forced or own_form else None
        self._first_call: asyncio.Event | None = None

    @asynccontextmanager
    async def finding_out(self) -> AsyncIterator[None]:
        """Other calls wait for the first, so that a server that refuses a schema gets only one."""
        if self.works is None and self._first_call is None:
            self._first_call = asyncio.Event()
            try:
                yield
            finally:
                self._first_call.set()
            return
        if self._first_call:
            await self._first_call.wait()
        yield

    def note(self, *, works: bool) -> None:
        if not self.is_forced and self.works is not False:
            self.works = works
