import json

import pytest

from simulator.cli.personas import personas
from simulator.core.masking.personal_data import masked
from simulator.errors import InputError, RunError
from simulator.scenario.files.personas import read_personas
from tests.support.models import FakeModel

PRIVATE = ("taro", "ｔａｒｏ", "5678", "５６７８", "4111")
TOPICS = {
    "荷物が届かない": (12, ["注文は A-1024", "電話は０９０－１２３４－５６７８", "taro@example.jp まで"]),
    "解約の方法を教えていただけますか。": (
        4,
        ["カードは 4111 1111 1111 1111 です。", "{{ x }} と表示されます。"],
    ),
}


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    inputs = {"plan": "08", "mail": "ｔａｒｏ＠ｅｘａｍｐｌｅ．ｊｐ", "tel": 9012345678, "years": 3}
    rows = [
        {"conversation_id": f"{first}{n}", "query": text, "answer": "090-1234-5678 ですね", "inputs": inputs}
        for first, (count, later) in TOPICS.items()
        for n in range(count)
        for text in (first + "。" * (n % 2), *later)
    ]
    (tmp_path / "logs.json").write_text(json.dumps({"data": rows}))
    return tmp_path / "logs.json"


def describe(body):
    goal = body["messages"][1]["content"].splitlines()[0].removeprefix("User: ")
    facts = [{"name": "注文番号", "value": "A-1024"}, {"name": "住所", "value": "東京"}]
    # The model reads this label, but the user never wrote it.
    facts.append({"name": "speaker", "value": "User:"})
    return json.dumps({"name": "佐藤", "description": "電話は 03-1234-5678。", "goal": goal, "facts": facts})


def write(server, logs, out="people.yaml", **options):
    with server.in_thread():
        personas(
            logs.parent / out,
            from_logs=logs,
            model="fake",
            url=server.url,
            **{"count": 2, "yes": True} | options,
        )
    return read_personas(logs.parent / out)


def test_people_are_weighted_as_they_occur_and_nothing_private_leaves(logs):
    server = FakeModel(describe)
    with pytest.raises(InputError, match="add --yes"):
        write(server, logs, yes=False)
    assert not server.bodies
    late, leaving = write(server, logs)
    assert [(one.name, one.weight, one.goal[:2]) for one in (late, leaving)] == [
        ("佐藤", 12, "荷物"),
        ("佐藤 2", 4, "解約"),
    ]
    assert (late.facts, leaving.facts) == ({"注文番号": "A-1024"}, {})
    assert late.attributes == {"plan": "08", "mail": "user@example.com", "tel": 0, "years": 3}
    assert (
        "電話は０００－００００－００００" in late.examples
        and '{{ "{{" }} x }} と表示されます。' in leaving.examples
    )
    assert "丁寧" in leaving.description and "丁寧" not in late.description
    everything = json.dumps(server.bodies, ensure_ascii=False) + (logs.parent / "people.yaml").read_text()
    assert not [text for text in PRIVATE if text in everything]


def test_equal_conversations_give_one_persona_and_a_cut_answer_serves(logs):
    people = write(FakeModel(lambda body: describe(body)[:-20]), logs, "people.jsonl", count=20)
    assert [one.weight for one in people] == [6, 6, 2, 2]


def test_a_model_that_describes_nobody(logs):
    with pytest.raises(RunError, match="Only 0 of 2"):
        write(FakeModel("Sorry."), logs)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"out": "a.csv"}, "Use .yaml"), ({"count": 501}, "limit is 500"), ({"dsl": "a"}, "--dsl")],
)
def test_bad_requests_send_nothing(logs, options, expected):
    server = FakeModel(describe)
    with pytest.raises(InputError, match=expected):
        write(server, logs, **options)
    assert not server.bodies


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("連絡はa.b+c@mail.co.jpまで", "連絡はuser@example.comまで"),
        ("+1 (555) 010-0199, or 090ー1234ー5678", "+0 (000) 000-0000, or 000ー0000ー0000"),
        ("〒100-0001、番号 1234 5678 9012", "〒000-0000、番号 0000 0000 0000"),
        ("2026/06/01 12:30 に 12,800円、A-1024 を3個", None),
    ],
)
def test_masking(text, expected):
    assert masked(text) == (expected or text)
