"""`no_answer`, `no_answer_rate` and `cut_off`, and that no reply is not a wrong reply."""

import pytest

from simulator.analysis.findings.find import findings_of
from simulator.analysis.summary import summarise
from simulator.core.language import in_language, translate
from simulator.core.records import Check, Node, Tag
from simulator.jobs.export import export_run
from tests.support.findings import found, talk
from tests.support.runs import conversation, stored_run, turn

REFUSAL = "申し訳ありませんが、そのご質問にはお答えできません。"


def people(*odd, total=100):
    """Each of `odd` is a request, in a conversation of its own."""
    healthy = [talk(n, (f"質問 {n}", f"{n} 円です。")) for n in range(len(odd), total)]
    return [*(conversation(n, [request]) for n, request in enumerate(odd)), *healthy]


def refused(*messages, **fields):
    return [turn(user_message=message, bot_message=REFUSAL, **fields) for message in messages]


def test_each_question_that_many_ask_in_vain_is_a_finding(tmp_path):
    parking = refused("駐車場は？", "駐車場は?", " 駐車場は")
    both = found(tmp_path / "a", people(*refused(*["相談窓口は？"] * 4), *parking))
    assert [finding.title for finding in both] == [
        "“相談窓口は？” got no answer in 4 of 100 conversations.",
        "“駐車場は？” got no answer in 3 of 100 conversations.",
    ]
    assert [finding.id for finding in found(tmp_path / "b", people(*parking))] == [both[1].id]


def test_various_questions_need_more_than_a_small_share(tmp_path):
    assert found(tmp_path / "few", people(*refused(*"abcd"))) == []
    (finding,) = found(tmp_path / "many", people(*refused(*"abcdef")))
    assert [example.quote for example in finding.examples] == ["a", "b", "c"]
    with in_language("ja"):
        assert "「a」など" in translate(finding.title) and "6%" in translate(finding.title)


def test_one_error_in_words_is_a_finding(tmp_path):
    (finding,) = found(tmp_path, people(turn(bot_message="Something went wrong.")))
    assert (finding.kind, finding.conversations) == ("no_answer", 1)


@pytest.mark.parametrize(
    ("fields", "rate"),
    [
        ({}, 0.1),
        ({"checks": [Check(check="matches: .*", passed=True)]}, 0.1),
        ({"checks": [Check(check="contains: お答えできません", passed=True)]}, 0),
        ({"tags": [Tag(name="behaviour", value="unsupported")]}, 0),
    ],
)
def test_a_refusal_that_was_expected_is_right(tmp_path, fields, rate):
    rows = people(*refused(*["社長の住所は？"] * 10, **fields))
    summary = summarise(stored_run(tmp_path, rows, {"thresholds": ["no_answer_rate < 5%"]}))
    assert summary.targets["default"].no_answer_rate == rate
    assert (len(summary.findings), summary.thresholds[0].passed) == (bool(rate), not rate)


def test_a_cut_reply_is_found_and_left_out_of_an_export(tmp_path):
    def cut(node, text):
        nodes = [Node(name, name.title(), "llm", "succeeded", 1.0) for name in ("label", "writer")]
        tags = [Tag(name="finish_reason", value="length", node_id=node)]
        return turn(bot_message=text, nodes=node and nodes, tags=tags)

    rows = people(
        cut("writer", "First, " * 50 + "send the"), cut("label", "Whole."), cut(None, "Then"), total=5
    )
    run = stored_run(tmp_path / "run", rows)
    of_node, of_model = findings_of(run)
    assert (of_node.kind, of_node.conversations, of_model.kind) == ("cut_off", 1, "cut_off")
    assert "“Writer”" in of_node.title and of_node.examples[0].quote.endswith("send the")
    assert "max_tokens" in of_model.advice
    assert "Left out 2: 2 with cut-off replies." in export_run(run, tmp_path / "a.jsonl").message
    assert export_run(run, tmp_path / "b.jsonl", everything=True).conversations == 5


def test_timeouts_are_no_findings_against_the_answers(tmp_path):
    def checks(passed):
        return [Check(check=f"contains: {word}", passed=passed) for word in "abcd"]

    requests = [turn(error="timeout", checks=checks(None))] * 5 + [turn(checks=checks(True))] * 5
    summary = summarise(stored_run(tmp_path, people(*requests, total=10)))
    parts = summary.verdict.targets["default"]
    assert [finding.kind for finding in summary.findings] == ["request_failed"]
    assert (parts.errors.level, parts.answers.level, summary.verdict.exit_code) == ("problems", "good", 1)
