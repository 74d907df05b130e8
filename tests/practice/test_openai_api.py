import pytest

from tests.practice.client import bot_client, events, status_and_body

HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "hi"}]},
    {"role": "assistant", "content": "How old are you?"},
    {"role": "user", "content": "34"},
]


def complete(session, **fields):
    return session.post("chat/completions", json={"model": "any", "messages": HISTORY, **fields})


async def test_streamed_and_whole_replies_agree():
    async with bot_client(turns=2) as session:
        _, whole = await status_and_body(complete(session))
        *chunks, last = await events(complete(session, stream=True, stream_options={"include_usage": True}))
    text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    assert text.endswith("See you next time!")
    assert text == whole["choices"][0]["message"]["content"]
    assert chunks[-1]["choices"][0]["finish_reason"] == "stop"
    assert last["usage"] == whole["usage"]


@pytest.mark.parametrize(
    ("fault", "status"), [("rate_limited", 429), ("http_error", 500), ("bot_error", 200)]
)
async def test_faults(fault, status):
    async with bot_client(fault_rate=1, faults=(fault,)) as session:
        actual, body = await status_and_body(complete(session))
    assert (actual, list(body)) == (status, ["error"])
