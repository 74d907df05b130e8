"""The benchmark server's replies, built once so that a turn costs only a few substitutions.

A Dify reply is a chat app's: `message` events of about 300 bytes, then `message_end` with usage. An OpenAI
reply has the same number of events, then [DONE]. Every event is an HTTP chunk of its own.
"""

import itertools
import json
from typing import NamedTuple

# Placeholders are as long as what replaces them, so that the chunk sizes stay right.
CONVERSATION = "C" * 36
SERIAL = "#" * 12
WORDS = "Thank you for that answer, and now may I ask how often you visit our café in a usual week?"
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n"
    b"Transfer-Encoding: chunked\r\nX-Version: 1.15.0\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"


class ReplyTemplate(NamedTuple):
    content: bytes
    bounds: tuple[int, ...]  # event i is content[bounds[i] : bounds[i + 1]]

    def fill(self, conversation_id: bytes, serial: int) -> bytes:
        content = self.content.replace(CONVERSATION.encode(), conversation_id)
        return content.replace(SERIAL.encode(), b"%012d" % serial)


def dify_template(events: int) -> ReplyTemplate:
    message_id = f"00000000-0000-4000-9000-{SERIAL}"
    envelope = {
        "conversation_id": CONVERSATION,
        "message_id": message_id,
        "created_at": 1798219918,
        "task_id": f"00000000-0000-4000-a000-{SERIAL}",
        "id": message_id,
    }
    usage = {
        "prompt_tokens": 40,
        "prompt_unit_price": "0.15",
        "prompt_price_unit": "0.000001",
        "prompt_price": "0.0000060",
        "completion_tokens": 20,
        "completion_unit_price": "0.6",
        "completion_price_unit": "0.000001",
        "completion_price": "0.0000120",
        "total_tokens": 60,
        "total_price": "0.0000180",
        "currency": "USD",
        "latency": 0.2,
    }
    frames = [
        _frame({"event": "message", **envelope, "answer": token, "from_variable_selector": []})
        for token in _tokens(events - 1)
    ]
    metadata = {"retriever_resources": [], "usage": usage}
    return _template(
        [*frames, _frame({"event": "message_end", **envelope, "metadata": metadata, "files": []})]
    )


def openai_template(events: int) -> ReplyTemplate:
    envelope = {"id": f"chatcmpl-{SERIAL}", "object": "chat.completion.chunk", "created": 1798219918}
    frames = [
        _frame({**envelope, "choices": [{"index": 0, "delta": {"content": token}, "finish_reason": None}]})
        for token in _tokens(events - 1)
    ]
    usage = {"prompt_tokens": 40, "completion_tokens": events - 1, "total_tokens": 39 + events}
    last = _frame(
        {**envelope, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}
    )
    return _template([*frames, last + _chunk(b"data: [DONE]\n\n")])


def page(request_head: bytes) -> bytes:
    """The whole response to anything but a chat request."""
    status, body = b"200 OK", {}
    if request_head.startswith(b"GET /v1/info"):
        body = {"name": "benchmark", "description": "", "tags": [], "mode": "chat"}
    elif request_head.startswith(b"GET /v1/parameters"):
        body = {"opening_statement": "", "suggested_questions": [], "user_input_form": []}
    else:
        status = b"404 Not Found"
    content = json.dumps(body).encode()
    head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(content)) + content


def _tokens(count: int) -> list[str]:
    words = itertools.cycle(f" {word}" for word in WORDS.split())
    return [f"Q{SERIAL}:", *itertools.islice(words, count - 1)]


def _frame(event: object) -> bytes:
    return _chunk(b"data: %b\n\n" % json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode())


def _chunk(content: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(content), content)


def _template(frames: list[bytes]) -> ReplyTemplate:
    # As from a Dify chat app, the headers leave with the first event.
    frames[0] = STREAM_HEAD + frames[0]
    frames[-1] += LAST_CHUNK
    return ReplyTemplate(b"".join(frames), (0, *itertools.accumulate(map(len, frames))))
