import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.errors import InputError
from simulator.scenario.files.documents import json_lines, parse_json, parse_yaml, read_document
from simulator.scenario.files.text import MAX_YAML_BYTES, read_text

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("text", ["名前\n髙橋です\n", "- (´・ω・`)", "KEY=a\n# 本番のキー\n", ""])
def test_short_japanese_files(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["name\nRenée\n", "- €5 café\n", "José,Müller\n", "“hi” — it’s me\n"])
def test_short_western_files(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("KEY=犬", "cp932"),
        ("ｱｲｳ", "cp932"),
        ("€5", "cp1252"),
        ("이름\n김철수\n", "cp949"),
        ("名前\n犬", "euc-jp"),
        ("stop:\n  phrases: [ありがとうございました]\n" + "# The closing words.\n" * 9, "cp932"),
    ],
)
def test_an_unclear_encoding_is_refused_until_it_is_named(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match="`encoding: cp932`"):
        read_text(tmp_path / "file")
    assert read_text(tmp_path / "file", encoding=encoding) == text


@SEEDED
@given(st.text("a=,\n\x1b€½éü’①★犬表ソｱ가я😀"))
def test_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf-8.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == text


@pytest.mark.parametrize("data", [b"\x81\x20\x8d\x20", "name".encode("utf-16-le")])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(tmp_path / "file")


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    data = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "f")
    assert data["c"] == {"x": 3, "y": 1, "z": 2}


def test_an_escaped_emoji_is_whole_and_half_of_one_is_refused():
    for parse in (parse_yaml, parse_json):
        assert parse('["\\ud83d\\ude00"]', "f") == ["😀"]
        with pytest.raises(InputError, match="Remove it"):
            parse('["\\ud83d"]', "f")


def _aliases(first, levels, form):
    lines = [f"a{n + 1}: &a{n + 1} " + form % ", ".join([f"*a{n}"] * 10) for n in range(levels)]
    return "\n".join([f"a0: &a0 {first}", *lines])


_WIDE = "{" + ", ".join(f"k{n}: 1" for n in range(1000)) + "}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(_aliases("x", 30, "[%s]"), "1,000,000 values", id="aliases"),
        pytest.param(_aliases("x" * 30_000, 4, "[%s]"), "1,000,000 values", id="aliases of a long text"),
        pytest.param(f"a: &a {_WIDE}\nb: {{<<: [{'*a, ' * 1000}]}}", "1,000,000 values", id="merges"),
        pytest.param("- " * 10_000, "50 levels", id="nesting"),
        pytest.param("a: &a [*a]", "refers to itself", id="cycle"),
        pytest.param("a: &a {<<: *a}", "refers to itself", id="merged cycle"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)),
            "50 levels",
            id="nesting through aliases",
        ),
    ],
)
def test_yaml_limits(text, expected):
    with pytest.raises(InputError, match=expected):
        parse_yaml(text, "f")


def test_merges_of_merges_do_not_multiply():
    assert parse_yaml(_aliases("{x: 1}", 30, "{<<: [%s]}"), "f")["a30"] == {"x": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[" * 100_000, "50 levels"), ("[" * 60 + "]" * 60, "50 levels"), ('{"a": 1, "a": 2}', "twice")],
    ids=["endless", "deep", "repeated key"],
)
def test_json_limits(text, expected):
    with pytest.raises(InputError, match=expected):
        parse_json(text, "f")


def test_too_many_json_values_are_refused_before_they_are_built():
    text = "[" + "{}," * 1_000_000 + "{}]"
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="1,000,000 values"):
            parse_json(text, "f")
        assert tracemalloc.get_traced_memory()[1] < len(text)
    finally:
        tracemalloc.stop()


def test_json_at_the_value_limit_is_read_and_commas_in_text_do_not_count():
    assert len(parse_json('[[ ], "\\",[{",' + "0," * 999_996 + "0]", "f")) == 999_999


def test_the_values_of_all_jsonl_lines_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("simulator.scenario.files.documents.MAX_JSONL_VALUES", 2000)
    (tmp_path / "p.jsonl").write_text("[1, 2]\n" * 1001)
    with pytest.raises(InputError, match="more than 2,000 values"):
        next(json_lines(tmp_path / "p.jsonl"))


def test_a_huge_yaml_file_is_refused_unread(tmp_path):
    (tmp_path / "s.yaml").write_bytes(b"- a\n" * (MAX_YAML_BYTES // 4 + 1))
    with pytest.raises(InputError, match=r"s\.yaml: is larger than the limit of 2 MiB.*CSV"):
        read_document(tmp_path / "s.yaml")


def test_a_yaml_file_at_the_limit_is_read(tmp_path):
    line = ("- '" + "😀" * 1022 + "abc'\n").encode()
    (tmp_path / "s.yaml").write_bytes(line * (MAX_YAML_BYTES // len(line)))
    assert (tmp_path / "s.yaml").stat().st_size == MAX_YAML_BYTES
    assert read_document(tmp_path / "s.yaml") == ["😀" * 1022 + "abc"] * 512


@SEEDED
@given(st.text("ab1 \n\t:-?[]{},&*!|>'\"\\%#<u\x00\x85あ", max_size=30))
def test_any_text_gives_data_or_a_message(text):
    with suppress(InputError):
        parse_yaml(text, "f")
