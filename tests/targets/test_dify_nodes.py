"""The tags that say which branch a node took, and why it failed."""

import pytest

from tests.support.dify import frame, streaming
from tests.support.recorded_support import STREAMS
from tests.support.turns import one_turn


async def tags_of(*frames):
    turn = await one_turn(streaming(*frames, frame("message", answer="hi"), frame("message_end")))
    return [(tag.node_id, tag.name, tag.value) for tag in turn.tags or ()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("delivery", [("03", "branch", "1"), ("03", "class_name", "配送")]),
        (
            "return-normal",
            [("03", "branch", "2"), ("03", "class_name", "返品・返金"), ("06", "branch", "false")],
        ),
        ("other-operator", [("03", "branch", "7"), ("03", "class_name", "その他"), ("18", "branch", "true")]),
        (
            "billing-exception-default-value",
            [
                ("03", "branch", "3"),
                ("03", "class_name", "請求"),
                ("11", "node_error", "Request failed with status code 401"),
                # The default value is what the later nodes were given.
                ("11", "tool_call", '{"tool": "請求API", "input": null, "output": "不明"}'),
            ],
        ),
    ],
)
async def test_recorded_streams(name, expected):
    tags = await tags_of(*(frame(**event) for event in STREAMS[name][1:]))
    assert [(node_id[-2:], *rest) for node_id, *rest in tags] == expected


async def test_a_failed_request_keeps_its_tags():
    *_, last = await tags_of(*(frame(**event) for event in STREAMS["return-premium-node-fails"][1:]))
    assert last[:2] == ("1735000000007", "node_error")
    assert "`bot-retired` has been deprecated" in last[2]


@pytest.mark.parametrize(
    ("event", "data", "expected"),
    [
        ("node_finished", {"node_type": "if-else", "outputs": {"result": True}}, {"branch": "true"}),
        (
            "node_finished",
            {"node_type": "if-else", "outputs": {"result": False, "selected_case_id": "false"}},
            {"branch": "false"},
        ),
        ("node_finished", {"node_type": "question-classifier", "outputs": {"class_name": "old"}}, {}),
        ("node_finished", {"node_type": "code", "outputs": {"result": True, "class_id": "1"}}, {}),
        (
            "node_finished",
            {"node_type": "if-else", "status": "failed", "outputs": {"result": False}},
            {"node_error": "No message."},
        ),
        (
            "node_finished",
            {"status": "exception", "error": "401", "execution_metadata": {"error_strategy": "fail-branch"}},
            {"node_error": "401", "branch": "fail-branch"},
        ),
        ("iteration_completed", {"status": "failed", "error": "item 3"}, {"node_error": "item 3"}),
        ("loop_completed", {"status": "failed", "error": "half \ud83d"}, {"node_error": "half ?"}),
        ("node_retry", {"status": "retry", "error": "once"}, {}),
    ],
)
async def test_other_shapes(event, data, expected):
    tags = await tags_of(frame(event, data={"node_id": "n", "status": "succeeded"} | data))
    assert tags == [("n", name, value) for name, value in expected.items()]


async def test_an_error_is_masked_and_then_cut():
    error = "x" * 490 + "app-0123456789" + "y" * 100_000
    ((_, _, value),) = await tags_of(
        frame("node_finished", data={"node_id": "n", "status": "failed", "error": error})
    )
    assert (len(value), "app-01" in value) == (500, False)
