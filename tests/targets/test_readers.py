"""The stream readers without a socket, so that arrival times are exact and inputs can be many."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.core.endings import BOT_FAILURES
from simulator.core.records import Turn
from simulator.errors import BotError
from simulator.protocols.reply import MAX_BYTES, Reply
from simulator.store.journal import encode_line
from simulator.targets.dify.chat_reader import ChatReader
from simulator.targets.dify.workflow_reader import WorkflowReader
from simulator.targets.openai.chat import OpenAIReader
from simulator.targets.wire.frames import FrameSplitter
from tests.support.dify import frame
from tests.support.runs import conversation

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
READERS = {
    "chat": lambda reply: ChatReader(reply, None),
    "workflow": lambda reply: WorkflowReader(reply, None),
    "named output": lambda reply: WorkflowReader(reply, "reply"),
    "openai": OpenAIReader,
}
END = frame("message_end")


def read(*pieces, kind="chat"):
    """Piece n arrives n seconds after sending."""
    reply, splitter = Reply(), FrameSplitter()
    turn = Turn(turn=1, attempt=1, measured=True, user_message="", sent_at=0, in_flight=1)
    reader = READERS[kind](reply)
    try:
        for second, piece in enumerate(pieces, 1):
            reader.read_frames(splitter.feed(piece), reply.started_at + second)
        reader.read_frames(splitter.last(), reply.started_at + len(pieces))
        reader.conclude()
    except BotError as error:
        turn.error, turn.detail = error.cause, str(error)
    reply.write_to(turn)
    return turn


def said(*texts, event="message"):
    return [frame(event, answer=text) for text in texts]


def test_timings_follow_what_a_person_sees():
    turn = read(
        b"event: ping\n\n",
        frame("workflow_started"),
        *said("", "\n ", "<thi", "nk>hm", "m</think>\n\n", "Hel"),
        b"event: ping\n\n",
        *said("lo", "!"),
        END,
        frame("workflow_finished", data={"status": "succeeded"}),
    )
    assert (turn.bot_message, turn.reasoning, turn.chunks) == ("Hello!", "hmm", 3)
    assert (turn.queue_ms, turn.first_reasoning_ms, turn.ttft_ms) == (2000, 6000, 8000)
    assert (turn.max_gap_ms, turn.latency_ms) == (2000, 12000)


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ([*said("a", "b", event="agent_message"), *said("ab")], "ab"),
        ([*said("a", event="agent_message"), frame("agent_thought", thought="a"), *said("")], "a"),
        ([*said("bad"), frame("message_replace", answer="withheld")], "withheld"),
        (said("<think>1</think>a", "<think>2</think>b"), "ab"),
        (said("no goodbye yet.\n</th", "ink>\n\nAge?"), "Age?"),
        (said("End it with </think>."), "End it with </think>."),
        (said("Write <think> to begin."), "Write <think> to begin."),
        (said("<details><summary>More</summary>x</details>"), "<details><summary>More</summary>x</details>"),
        (said("\ud83d", "\ude00"), "😀"),
        (said("  indented\n"), "  indented\n"),
        ([frame("tts_message", answer=[1], data="x"), frame(["odd"]), *said("a")], "a"),
        ([frame("node_finished", data={"node_id": "n", "outputs": {"x": float("nan")}}), *said("a")], "a"),
        ([frame("node_finished", data=[1]), *said("a")], "a"),
        (
            [
                b": comment\r\n\r\nid: 1\r\nevent: message\r\n",
                b'data:{"event":"message",\r\ndata: "answer":"a"}\r\n\r\n',
            ],
            "a",
        ),
        ([b"\xef\xbb\xbf", *said("a")], "a"),
        ([*said("a"), frame("workflow_finished", data={"status": "failed"})], "a"),
    ],
)
def test_what_the_contract_allows_beyond_the_recordings(pieces, text):
    turn = read(*pieces, END)
    assert (turn.error, turn.bot_message) == (None, text)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        (said("no end"), "invalid_response"),
        ([*said("a"), frame("workflow_finished", data={"status": "stopped"})], "invalid_response"),
        ([b"data: {broken\n\n", END], "invalid_response"),
        ([frame("message", answer=5), END], "invalid_response"),
        ([frame("error", status=429, code="rate_limit_error", message="slow down"), END], "bot_error"),
        ([b"data: " + b"x" * 2**20] + [b"x" * 2**20] * 16, "invalid_response"),
        (said(*["あ" * 2**18] * 22), "invalid_response"),
    ],
)
def test_failures_inside_http_200(pieces, cause):
    assert read(*pieces).error == cause


def test_an_answer_whose_workflow_succeeded_is_a_reply_without_message_end():
    turn = read(*said("a"), frame("workflow_finished", data={"status": "succeeded"}))
    assert (turn.error, turn.bot_message) == (None, "a")


def test_a_frame_just_under_the_limit_is_read():
    large = frame(
        "node_finished", data={"node_id": "llm", "inputs": "x" * (MAX_BYTES - 200), "elapsed_time": 1.5}
    )
    turn = read(*(large[at : at + 2**16] for at in range(0, len(large), 2**16)), *said("a"), END)
    assert (turn.error, turn.nodes[0].elapsed_ms) == (None, 1500)


@pytest.mark.parametrize(
    ("kind", "outputs", "text"),
    [
        ("workflow", {"score": 3, "message": "a"}, "a"),
        ("workflow", {"debug": "x", "answer": "a"}, "a"),
        ("workflow", {"only": {"k": "あ"}}, '{"k": "あ"}'),
        ("workflow", {"x": "1", "y": "2"}, None),
        ("named output", {"answer": "x", "reply": "a"}, "a"),
        ("named output", {"answer": "x"}, None),
    ],
)
def test_a_workflows_answer_is_found_among_its_outputs(kind, outputs, text):
    turn = read(frame("workflow_finished", data={"status": "succeeded", "outputs": outputs}), kind=kind)
    if text:
        assert (turn.error, turn.bot_message, turn.ttft_ms) == (None, text, 1000)
    else:
        assert turn.error == "invalid_response" and "answer_output" in turn.detail


@seeded
@given(st.lists(st.text(st.characters(exclude_characters="<", codec="utf-8"))), st.booleans(), st.data())
def test_a_stream_split_anywhere_gives_the_same_reply(texts, escaped, data):
    events = [{"event": "message", "answer": text} for text in ("<think>x</think>a", *texts, "z")]
    ending = data.draw(st.sampled_from(["\n\n", "\r\n\r\n"]))
    lines = (f"data: {json.dumps(event, ensure_ascii=escaped)}{ending}" for event in events)
    stream = "".join(lines).encode() + END
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=40)))
    turn = read(*(stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)))
    assert (turn.error, turn.bot_message, turn.reasoning) == (None, f"a{''.join(texts)}z", "x")


_NAMES = [
    "event",
    "answer",
    "data",
    "metadata",
    "usage",
    "outputs",
    "status",
    "choices",
    "delta",
    "content",
    "error",
]
_WORDS = [
    "message",
    "message_end",
    "error",
    "node_finished",
    "workflow_finished",
    "text_chunk",
    "llm",
    "\ud800",
]
_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES), inner, max_size=4),
    max_leaves=8,
)


@seeded
@given(
    st.sampled_from(list(READERS)),
    st.lists(
        st.binary(max_size=20) | _JSON.map(lambda value: f"data: {json.dumps(value)}\n\n".encode()),
        max_size=5,
    ),
)
def test_any_bytes_give_a_row_and_never_an_exception(kind, pieces):
    turn = read(*pieces, kind=kind)
    assert turn.error in (None, *BOT_FAILURES)
    assert json.loads(encode_line(conversation(0, [turn])))["requests"][0].get("error") == turn.error
