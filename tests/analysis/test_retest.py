"""What counts as evidence that a finding is fixed, on runs built from rows."""

import json
import shutil
from pathlib import Path

import pytest

from simulator.analysis.compare.result import compare_runs
from simulator.analysis.findings.find import findings_of
from simulator.analysis.retest.baseline import MOST_CASES, write_baseline
from simulator.analysis.transcripts.picking import Selection
from simulator.core.records import Check, Node, Tag
from simulator.jobs.export import export_run
from simulator.jobs.report import open_run, write_report
from simulator.jobs.retest import baseline_and_scenario
from simulator.plan.people import Plan
from simulator.practice.support.dsl import support_dsl
from simulator.scenario.files.dsl import parse_dsl
from simulator.scenario.loading import load_scenario
from simulator.store.graphs import write_graphs
from simulator.store.scores import REVIEW, Score, write_scores
from tests.support.findings import support_run
from tests.support.runs import conversation, stored_run, turn


def retested(tmp_path, old, new):
    baseline, data = baseline_and_scenario(stored_run(tmp_path / "old", old), ())
    run = stored_run(tmp_path / "new", new, {"stop": {}} | data)
    write_baseline(run.folder, baseline)
    return write_report(run)


def result(run):
    (item,) = run.summary["retest"]["findings"]
    return item["result"], run.exit_code


def people(count, *replies, termination="stop_phrase", **fields):
    def turns():
        return [turn(n, bot_message=text, **fields) for n, text in enumerate(replies, 1)]

    return [conversation(number, turns(), termination=termination) for number in range(count)]


def nodes(*ids, ms=1.0):
    return [Node(name, name, "code", "succeeded", ms) for name in ids]


@pytest.mark.parametrize(("reply", "expected"), [("No.", ("still_failing", 1)), ("Yes!", ("not_reached", 3))])
def test_a_script_cannot_give_up(tmp_path, reply, expected):
    old = people(4, "Hello.", "No.", "Sorry to see you go.", termination="persona_gave_up")
    new = people(4, "Hello.", reply, "Sorry to see you go.", termination="script_end")
    assert result(retested(tmp_path, old, new)) == expected


@pytest.mark.parametrize(("path", "expected"), [("ab", "fixed"), ("cd", "not_reached")])
def test_a_clean_reply_from_another_branch_proves_nothing(tmp_path, path, expected):
    old = people(1, "Hello {{#sys.name#}} <b>", nodes=nodes("s", "a", "b"))
    run = retested(tmp_path, old, people(1, "Hello Ann", nodes=nodes("s", *path)))
    assert result(run)[0] == expected
    page = run.paths.report_file.read_text()
    assert (
        "<blockquote>Hello {{#sys.name#}} &lt;b&gt;</blockquote>" in page and "<blockquote>Hello Ann<" in page
    )


@pytest.mark.parametrize(("ms", "expected"), [(9000.0, "still_failing"), (100.0, "fixed")])
def test_a_node_that_is_quicker_can_still_be_slow(tmp_path, ms, expected):
    old = people(1, "Hi", nodes=nodes("a", ms=30_000.0))
    assert result(retested(tmp_path, old, people(1, "Hi", nodes=nodes("a", ms=ms))))[0] == expected


@pytest.mark.parametrize(("in_flight", "expected"), [(2, "not_reached"), (50, "fixed")])
def test_a_fault_under_load_needs_that_load(tmp_path, in_flight, expected):
    old = [conversation(0, [turn(error="timeout", in_flight=50)])]
    assert result(retested(tmp_path, old, people(1, "Hi", in_flight=in_flight)))[0] == expected


@pytest.mark.parametrize(("before", "expected"), [(False, "not_reached"), (None, "still_failing")])
def test_an_expectation_that_is_not_checked(tmp_path, before, expected):
    def rows(passed):
        return people(1, "bye", checks=[Check(check="contains: x", passed=passed)])

    run = stored_run(
        tmp_path / "old",
        rows(before),
        {"personas": [{"script": [{"say": "a", "expect": {"contains": "x"}}]}]},
    )
    baseline, data = baseline_and_scenario(run, ())
    new = stored_run(tmp_path / "new", rows(None))
    write_baseline(new.folder, baseline)
    assert result(write_report(new))[0] == expected
    assert data["personas"][0]["script"] == [{"say": "message 1", "expect": {"contains": "x"}}]


def test_many_conversations_are_sampled_from_the_whole_run(tmp_path):
    baseline, data = baseline_and_scenario(stored_run(tmp_path, people(1000, "{{#a.b#}}")), ())
    numbers = [case.conversation for case in baseline.subjects[0].cases]
    assert (len(data["personas"]), numbers[0], numbers[-1]) == (MOST_CASES, 0, 995)


def test_filters_that_ask_for_failures_keep_them(tmp_path):
    failed = [conversation(n, [turn(), turn(2, error="timeout")], persona="Ann") for n in (1, 2)]
    run = stored_run(
        tmp_path / "run", [conversation(0, [turn()], persona="Ann"), *failed, conversation(3, [turn(3)])]
    )
    (found,) = write_report(run).summary["findings"]

    def count(**filters):
        return export_run(run, tmp_path / "out.csv", only=Selection(**filters)).conversations

    assert [count(causes=["timeout"]), count(findings=[found["id"]]), count(personas=["Ann"]), count()] == [
        2,
        2,
        1,
        2,
    ]


@pytest.mark.parametrize("name", ["out.yaml", "out.json"])
def test_any_message_survives_the_export(tmp_path, name):
    texts = [
        "no",
        "0123",
        "a: b # c",
        "{{ name }} ${HOME}",
        " two\r\nlines\u2028\x85\x1b😀\u3000",
        "x " * 5000,
    ]
    old = [
        conversation(
            0,
            [turn(n, user_message=text) for n, text in enumerate(texts, 1)],
            attributes=json.dumps({"a": "1.10", "b": 2.5}),
        )
    ]
    scenario = load_scenario(
        export_run(stored_run(tmp_path / "run", old), tmp_path / name, "scenario", everything=True).file
    )
    person = Plan(scenario, scenario.personas).person(0)
    assert (list(map(person.fill, person.spec.script)), person.attributes) == (texts, {"a": "1.10", "b": 2.5})


def test_a_run_of_the_release_can_be_exported(tmp_path):
    stored = next((Path(__file__).parents[1] / "data" / "format-1").rglob("turns.parquet")).parent
    run = open_run(shutil.copytree(stored, tmp_path / "run"))
    scenario = load_scenario(export_run(run, tmp_path / "out.yaml", everything=True).file)
    assert len(scenario.personas) >= run.turns["conversation"].n_unique()


@pytest.mark.parametrize(
    ("reply", "expected"), [("Well, go away.", "still_failing"), ("Gladly.", "not_reached")]
)
def test_a_models_finding_is_never_called_fixed(tmp_path, reply, expected):
    old = stored_run(tmp_path / "old", people(1, "Please go away."))
    write_scores(
        old, "scores", [Score(0, "default", REVIEW, False, "Rude.", "m", 1, "refusal", "major", "go away")]
    )
    new = stored_run(tmp_path / "new", people(1, reply))
    write_baseline(new.folder, baseline_and_scenario(old, ())[0])
    assert result(write_report(new))[0] == expected
    (persona,) = load_scenario(export_run(old, tmp_path / "out.yaml").file).personas
    assert persona.script[0].expect.items() == [("not_contains", "go away")]


def test_the_export_forbids_the_reply_that_made_people_give_up(tmp_path):
    content = [conversation(n, [turn(bot_message="Hello."), turn(2)]) for n in range(4, 8)]
    left = people(4, "No.", "Hello.", "Sorry to see you go.", termination="persona_gave_up")
    exported = export_run(stored_run(tmp_path / "old", [*left, *content]), tmp_path / "out.yaml")
    first, *rest = load_scenario(exported.file).personas[0].script
    assert (first.expect.items(), rest) == ([("not_contains", "No.")], ["message 2", "message 3"])
    assert "Add `contains`" in exported.warnings[0]


def test_a_refusal_that_another_person_got_is_still_the_fault(tmp_path):
    def refused(words, termination):
        rows = enumerate(words * 2)
        return [conversation(n, [turn(bot_message=text)], termination=termination) for n, text in rows]

    old = refused(["No.", "Never."], "persona_gave_up")
    run = retested(tmp_path, old, refused(["Never.", "No."], "script_end"))
    assert [item["result"] for item in run.summary["retest"]["findings"]] == ["still_failing"] * 2
    file = export_run(stored_run(tmp_path / "again", old), tmp_path / "out.yaml").file
    for persona in load_scenario(file).personas:
        assert sorted(words for _, words in persona.script[0].expect.items()) == ["Never.", "No."]


def test_a_finding_with_no_conversation_can_be_exported_by_its_id(tmp_path):
    run, _ = support_run(tmp_path / "old", conversations=4)
    write_graphs(run.paths, {"default": parse_dsl(support_dsl("en", ["dead_branch"]), "support").graph})
    (found,) = findings_of(run)
    file = export_run(run, tmp_path / "out.yaml", only=Selection(findings=[found.id])).file
    assert f"findings.{found.id} == 0" in file.read_text()


@pytest.mark.parametrize(
    ("reply", "expected", "code"),
    [
        ("Sorry, an error occurred.", "still_failing", 1),
        ("申し訳ありませんが、お答えできません。", "not_reached", 1),
        ("It is 30 days.", "fixed", 0),
    ],
)
def test_an_apology_mends_no_failure(tmp_path, reply, expected, code):
    old = [conversation(0, [turn(error="http_error", http_status=500, detail="HTTP 500: boom")])]
    new = people(1, reply, checks=[Check(check="matches: .*", passed=True)])
    assert result(retested(tmp_path, old, new))[0] == expected
    test = load_scenario(export_run(open_run(tmp_path / "old"), tmp_path / "test.yaml").file)
    assert write_report(stored_run(tmp_path / "ci", new, {"thresholds": test.thresholds})).exit_code == code


@pytest.mark.parametrize(
    ("reply", "expected"), [("I cannot help with that.", "still_failing"), ("It is 30 days.", "fixed")]
)
def test_a_refusal_in_other_words_is_still_no_answer(tmp_path, reply, expected):
    assert result(retested(tmp_path, people(3, "I don't know."), people(3, reply)))[0] == expected


def test_a_cut_reply_is_fixed_when_it_goes_on(tmp_path):
    old = people(1, "First, send the", tags=[Tag(name="finish_reason", value="length")])
    assert result(retested(tmp_path / "a", old, old)) == ("still_failing", 1)
    assert result(retested(tmp_path / "b", old, people(1, "First, send the form."))) == ("fixed", 0)


def test_one_fixed_among_findings_that_were_not_reached_is_no_pass(tmp_path):
    def rows(first, path):
        others = [turn(n, bot_message=text, nodes=nodes(*path)) for n, text in enumerate(first[1:], 2)]
        return [conversation(0, [turn(bot_message=first[0]), *others])]

    old = rows(["Hi {{#a.b#}}", "Traceback (most recent call last):", "<|im_end|>"], "ab")
    run = retested(tmp_path, old, rows(["Hi Ann", "Hi", "Hi"], "cd"))
    assert [item["result"] for item in run.summary["retest"]["findings"]] == ["fixed", *["not_reached"] * 2]
    assert run.exit_code == 3


@pytest.mark.parametrize("is_fixed", [False, True])
def test_against_a_retest_only_what_was_tried_again_can_change(tmp_path, is_fixed):
    def rows(numbers, *replies):
        def turns(number):
            return [turn(n, bot_message=text.format("ab" * number)) for n, text in enumerate(replies, 1)]

        return [conversation(number, turns(number)) for number in numbers]

    stuck, healthy = ["Pardon?"] * 3, ["Hi {}", "Well {}", "Bye {}"]
    old = rows(range(20), *healthy) + rows(range(20, 30), *stuck) + rows(range(30, 40), "Hi {{{{#a.b#}}}}")
    old = stored_run(tmp_path / "old", old)
    ids = [found.id for found in findings_of(old) if found.kind == "stuck"]
    baseline, data = baseline_and_scenario(old, ids)
    again = rows(range(baseline.people), *(healthy if is_fixed else stuck))
    new = stored_run(tmp_path / "new", again, data, plan_id="another")
    write_baseline(new.folder, baseline)
    for first, second, change in ((old, new, "went"), (new, old, "appeared")):
        compared = compare_runs(first, second)
        assert [(row.change, row.finding.kind) for row in compared.findings] == [(change, "stuck")] * is_fixed
        assert compared.changed_replies.total == (30 if is_fixed else 0)
        assert is_fixed or "canned_replies" not in [warning.code for warning in compared.warnings]


@pytest.mark.parametrize(("concurrency", "verdict"), [(10, "better"), (100, "inconclusive")])
def test_a_retest_with_fewer_people_at_once_is_not_quicker(tmp_path, concurrency, verdict):
    old = people(100, "Hi", latency_ms=900.0)
    old[:40] = people(40, "Hi {{#a.b#}}", latency_ms=900.0)
    old = stored_run(tmp_path / "old", old, {"load": {"concurrency": concurrency}})
    baseline, data = baseline_and_scenario(old, ())
    new = stored_run(tmp_path / "new", people(40, "Hi {{#a.b#}}", latency_ms=100.0), data, plan_id="another")
    write_baseline(new.folder, baseline)
    rows = {row.metric: row.verdict for row in compare_runs(old, new).comparisons}
    assert rows["latency_ms.p50"] == verdict
