"""Logs in JSON: OpenAI's and ShareGPT's conversations, Dify's pages, and rows written as objects."""

from collections.abc import Iterator
from typing import Any

from simulator.core.language import english
from simulator.scenario.files.logs.attachments import address_in, file_inputs, files_in, is_attachment
from simulator.scenario.files.logs.model import Logs, Message, problem, role_named
from simulator.scenario.files.logs.rows import RowReader
from simulator.scenario.files.logs.times import seconds_of

_LISTS = ("messages", "conversations", "conversation", "data")


def add_value(value: Any, where: str, logs: Logs, rows: RowReader) -> None:
    """A conversation, a row, or a list or page of either."""
    record = value if isinstance(value, dict) else {}
    key = next((key for key in _LISTS if isinstance(record.get(key), list)), "")
    items = record[key] if key else value
    if not isinstance(items, list):
        columns, cells = rows.columns(tuple(record)), list(record.values())
        if not columns.usable and (mistake := _not_a_row(record)):
            raise problem(where, mistake)
        rows.check(columns, cells, where)
        rows.add(columns, cells, where)
    elif items and _are_messages(items, key, rows):
        labels = record | record["metadata"] if isinstance(record.get("metadata"), dict) else record
        names = iter(labels["file_names"] if isinstance(labels.get("file_names"), list) else ())
        messages = [_message(item, names, f"{where}: {key}[{n}]") for n, item in enumerate(items)]
        attributes = labels.get("attributes") or {}
        if isinstance(attributes, dict):
            # An attribute may name the file where it was on the machine that made the export.
            attributes = attributes | file_inputs(labels.get("file_inputs"))
        logs.add(where, messages, labels.get("persona") or labels.get("name"), attributes)
    else:
        for number, item in enumerate(items, 1):
            add_value(item, f"{where}, item {number}", logs, rows)


def _are_messages(items: list[Any], key: str, rows: RowReader) -> bool:
    """Whether the list is one conversation, in order."""
    first = items[0] if isinstance(items[0], dict) else {}
    if "role" in first or "from" in first:
        if key == "messages":
            return True
        return key not in ("", "data") or "conversation" not in rows.columns(tuple(first)).places
    return key == "messages" and not rows.columns(tuple(first)).usable


def _not_a_row(record: dict[str, Any]) -> str | None:
    if {"id", "name", "created_at"} <= record.keys():
        return english(
            "is from a list of conversations, which has no messages. Save the pages of `/messages` or of "
            "`chat-messages`."
        )
    if sum(isinstance(value, str) for value in record.values()) > 1:
        return None
    example = '{"messages": [{"role": "user", "content": "hello"}]}'
    return english(
        "has no `messages` list, no `conversations` list and no `query`. "
        "Write a conversation like {example}.",
        example=example,
    )


def _message(item: Any, names: Iterator[Any], where: str) -> Message:
    """`names` are those of the files still to come."""
    item = item if isinstance(item, dict) else {}
    role = role_named(item.get("role", item.get("from")), where)
    content = item.get("content", item.get("value"))
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") if isinstance(part, dict) else part for part in parts if not is_attachment(part)
    ]
    written = item.get("created_at") or item.get("timestamp")
    at = seconds_of(str(written), day_first=False) if written else None
    if role != "user":
        return Message(role, "\n".join(text for text in texts if isinstance(text, str)), at=at)
    if not all(isinstance(text, str) for text in texts):
        example = '{"type": "text", "text": "hi"}'
        raise problem(where, english("needs `content` as text, or as parts like {example}.", example=example))
    inline = (address_in(part, next(names, None)) for part in parts if is_attachment(part))
    beside = files_in(item.get("files"))[0] if "from" in item else []
    return Message(role, "\n".join(map(str, texts)), [*filter(None, inline), *beside], at)
