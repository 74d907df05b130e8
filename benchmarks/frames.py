"""The benchmark server's replies, built once so that a turn costs only a few substitutions.

A chat app's reply is `message` events of about 300 bytes, then `message_end` with usage. A chatflow's also
has the events of six nodes, in the sizes that Dify 0.15 sent for a support app. An OpenAI reply has the same
number of events, then [DONE]. Every event is an HTTP chunk of its own.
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
MESSAGE_ID = f"00000000-0000-4000-9000-{SERIAL}"
ENVELOPE = {
    "conversation_id": CONVERSATION,
    "message_id": MESSAGE_ID,
    "created_at": 1798219918,
    "task_id": f"00000000-0000-4000-a000-{SERIAL}",
}
USAGE = {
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
# A route through the practice support app: the id, the type, the bytes of the two events, and the outputs.
NODES = (
    ("start", "start", 676, 1747, {}),
    ("count", "assigner", 714, 1184, {}),
    ("classify", "question-classifier", 719, 4823, {"class_id": "returns", "usage": USAGE}),
    ("premium_check", "if-else", 719, 1315, {"result": False, "selected_case_id": None}),
    ("returns", "llm", 697, 1749, {"usage": USAGE}),
    ("returns_answer", "answer", 690, 1087, {}),
)


class ReplyTemplate(NamedTuple):
    content: bytes
    bounds: tuple[int, ...]  # event i is content[bounds[i] : bounds[i + 1]]

    def fill(self, conversation_id: bytes, serial: int) -> bytes:
        content = self.content.replace(CONVERSATION.encode(), conversation_id)
        return content.replace(SERIAL.encode(), b"%012d" % serial)


def dify_template(events: int) -> ReplyTemplate:
    return _template([*_messages(events - 1), _message_end()])


def chatflow_template(events: int) -> ReplyTemplate:
    nodes = []
    for node_id, kind, started_bytes, finished_bytes, outputs in NODES:
        node = {"node_id": node_id, "node_type": kind, "title": node_id}
        result = {"outputs": outputs, "status": "succeeded", "error": None, "elapsed_time": 0.0149}
        nodes += [
            _padded("node_started", node, started_bytes),
            _padded("node_finished", node | result, finished_bytes),
        ]
    started = _padded("workflow_started", {}, 931)
    finished = _padded("workflow_finished", {"status": "succeeded", "total_tokens": 120}, 973)
    # The text comes while the model's node runs.
    text = _messages(events - len(nodes) - 3)
    return _template([started, *nodes[:-3], *text, *nodes[-3:], finished, _message_end()])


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


def completion(serial: int) -> bytes:
    """The whole response of the personas' model."""
    text = json.dumps({"message": f"usually a flat white on my way to work, about {serial} times so far"})
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 320}
    return _json_response(
        {"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": usage}
    )


def page(request_head: bytes, chatflow: bool) -> bytes:
    """The whole response to anything but a chat request."""
    if request_head.startswith(b"GET /v1/info"):
        return _json_response({"name": "benchmark", "mode": "advanced-chat" if chatflow else "chat"})
    if request_head.startswith(b"GET /v1/parameters"):
        return _json_response({"opening_statement": "", "suggested_questions": [], "user_input_form": []})
    return _json_response({}, b"404 Not Found")


def _json_response(body: object, status: bytes = b"200 OK") -> bytes:
    content = json.dumps(body).encode()
    head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(content)) + content


def _messages(count: int) -> list[bytes]:
    fields = {"event": "message", **ENVELOPE, "id": MESSAGE_ID}
    return [_frame(fields | {"answer": token, "from_variable_selector": []}) for token in _tokens(count)]


def _message_end() -> bytes:
    metadata = {"retriever_resources": [], "usage": USAGE}
    return _frame({"event": "message_end", **ENVELOPE, "id": MESSAGE_ID, "metadata": metadata, "files": []})


def _padded(kind: str, data: dict[str, object], size: int) -> bytes:
    """Short fields fill it, as they do a real event."""
    inputs: dict[str, str] = {}
    while len(frame := _frame({"event": kind, **ENVELOPE, "data": {"inputs": inputs, **data}})) < size:
        inputs[f"field_{len(inputs)}"] = "返品したい"
    return frame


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
