import json

import pytest

from simulator.errors import InputError
from simulator.personas.replay import read_replay
from tests.support.runs import conversation, stored_run, turn


def replayed(path):
    return [(persona.name, persona.attributes, persona.script) for persona in read_replay(path)]


def jsonl(tmp_path, *records):
    path = tmp_path / "log.jsonl"
    path.write_bytes("\r\n".join(json.dumps(r, ensure_ascii=False) for r in records).encode("utf-8-sig"))
    return path


def user(content):
    return {"role": "user", "content": content}


def test_a_run_gives_the_first_targets_messages_once_each(tmp_path):
    odd = ' "{{ x }}"\n😀 '
    retried = [turn(1, error="rate_limited"), turn(1, attempt=2), turn(2, user_message=odd)]
    rows = [
        conversation(0, retried, target="v2", persona="会社員", attributes='{"Age": 34, "zip": "06"}'),
        conversation(0, [turn(1, user_message="other")], target="v1"),
        conversation(1, [turn(1), turn(2, error="timeout")], target="v2"),
        conversation(2, [turn(1)], target="v2", termination="cancelled"),
        conversation(3, [turn(1)], target="v2", termination="persona_error"),
        conversation(4, [], target="v2", termination="persona_done"),
    ]
    assert replayed(stored_run(tmp_path, rows).folder) == [
        ("会社員", {"Age": 34, "zip": "06"}, ["message 1", odd]),
        ("someone", {}, ["message 1", "message 2"]),
    ]


def test_a_killed_run_needs_its_report_first(tmp_path):
    stored_run(tmp_path, [conversation(0, [turn()])], status="running")
    with pytest.raises(InputError, match=r"Run `doppelsim report .*` first"):
        read_replay(tmp_path)


def test_paths_that_hold_nothing_to_replay(tmp_path):
    stored_run(tmp_path / "run", [conversation(0, [], termination="dropped")])
    for name, expected in [
        ("run", "no conversation with a user message"),
        ("run/turns.parquet", "Give its folder"),
        (".", "not a run folder"),
        ("none", "no such file"),
    ]:
        with pytest.raises(InputError, match=expected):
            read_replay(tmp_path / name)


def test_jsonl_gives_the_user_side(tmp_path):
    parts = [{"type": "text", "text": "look"}, {"type": "image_url"}, {"type": "input_text", "text": "here"}]
    messages = [
        {"role": "system", "content": "Be kind."},
        user("こんにちは\u2028{{ x }}"),
        user("anyone?"),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "42"},
        user(parts),
        {"role": "assistant", "content": "Nice."},
        user(" "),
    ]
    path = jsonl(
        tmp_path,
        {"messages": messages},
        {"messages": messages[:1]},
        {"messages": [user("no")], "metadata": {"persona": "Ann", "attributes": {"age": 3}}},
    )
    assert replayed(path) == [
        ("replay", {}, ["こんにちは\u2028{{ x }}\nanyone?", "look\nhere"]),
        ("Ann", {"age": 3}, ["no"]),
    ]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"dialogue": []}, "has no `messages` list"),
        ("hi", "has no `messages` list"),
        ({"messages": [{"role": "usr", "content": "hi"}]}, r"messages\[0\]: needs a `role`"),
        ({"messages": [user("hi"), "hi"]}, r"messages\[1\]: needs a `role`"),
        ({"messages": [{"role": "user", "text": "hi"}]}, r"messages\[0\]: needs `content`"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, record, expected):
    with pytest.raises(InputError, match=rf"log\.jsonl, line 2: {expected}"):
        read_replay(jsonl(tmp_path, {"messages": [user("hi")]}, record))
