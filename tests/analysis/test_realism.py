import json
from random import Random

import msgspec
import pytest

import simulator
from simulator.analysis.realism.measure import profile_of_texts, reference_of, write_reference
from simulator.analysis.realism.model import Feature
from simulator.analysis.realism.score import realism_of, score_of
from simulator.analysis.summary import summarise
from simulator.core.language import in_language, translate
from simulator.errors import InputError
from simulator.practice.process import background_bot
from simulator.practice.settings import BotSettings
from simulator.runner.setup import prepare
from tests.support.runs import conversation, stored_run, turn

WORDS = "the my order is late box blue card when refund lamp shoes it wrong size today again help"


def people(seed, count=200, times=1):
    chance = Random(seed)
    return [
        [
            " ".join(chance.choices(WORDS.split(), k=times * chance.randint(3, 8)))
            for _ in range(chance.randint(2, 5))
        ]
        for _ in range(count)
    ]


def test_features_are_counted_in_both_languages():
    english = profile_of_texts(
        [["ok", "how do i pay"], ["Could you send it to me now, please?", "Great news!", " "]]
    )
    assert english.values == pytest.approx(
        {"length": 64**0.25, "length_spread": 0.775, "very_short": 0.5, "questions": 0.5, "politeness": 0.25}
        | {"end_punctuation": 0.5, "exclamations": 0.25, "turns": 2},
        abs=0.001,
    )
    japanese = profile_of_texts([["まだ？", "返品できますか", "ありがとう！", "ですから届かない。"]]).values
    assert [japanese[name] for name in ("very_short", "questions", "end_punctuation")] == [0.25, 0.5, 0.75]
    assert japanese["length"] == pytest.approx((3 * 7 * 6 * 9) ** 0.25)


def test_the_score_is_one_over_the_mean_ratio():
    assert score_of([Feature("length", 12, 4), Feature("turns", 3, 3)], {}) == pytest.approx(0.5)
    assert score_of([Feature("end_punctuation", 1.0, 0.7)], {}) == pytest.approx(0.25)


def test_chance_excuses_a_small_difference_but_never_a_large_one():
    assert score_of([Feature("length", 4.4, 4)], {"length": 0.1}) == 1
    assert score_of([Feature("length", 12, 4)], {"length": 5.0}) == pytest.approx(0.344, abs=0.001)
    reference, run = reference_of(people(1, count=12)), profile_of_texts(people(2, count=12))
    fewer = msgspec.structs.replace(run, conversations=2)
    assert realism_of(fewer, reference).score == realism_of(run, reference).score


def test_like_people_score_near_the_baseline_and_longer_messages_are_named():
    reference = reference_of(people(1))
    alike = realism_of(profile_of_texts(people(2)), reference)
    assert min(alike.score, alike.baseline) > 0.9 and not alike.differences + alike.notes
    longer = realism_of(profile_of_texts(people(1, times=3)), reference)
    assert longer.score < 0.85
    assert longer.differences[0] == "Messages are 3.0 times as long as your users'."
    with in_language("ja"):
        assert "3.0 倍" in translate(longer.differences[0])


def test_the_baseline_splits_by_conversation():
    # Split by message, both halves would have as much of each person, and score near 1.
    assert reference_of([["no"] * 50, ["Could you tell me what this is, please?"] * 50]).baseline < 0.3


@pytest.mark.parametrize(
    ("run", "has_score", "note"),
    [
        ([["where is it"] * 5], False, "needs 20 user messages"),
        ([], False, "The run has 0"),
        ([["届かない"] * 5] * 30, False, "different languages"),
        (people(2, count=8), True, "few messages"),
        ([["où est mon colis"] * 5] * 30, True, "politeness is left out"),
    ],
)
def test_what_limits_the_score_is_said(run, has_score, note):
    realism = realism_of(profile_of_texts(run), reference_of(people(1)))
    assert (realism.score is not None) == has_score and note in realism.notes[0]


@pytest.mark.parametrize(("count", "times", "passed"), [(60, 1, True), (60, 3, False), (2, 1, None)])
def test_a_threshold(tmp_path, count, times, passed):
    rows = [
        conversation(n, [turn(t, user_message=text) for t, text in enumerate(texts, 1)])
        for n, texts in enumerate(people(2, count, times))
    ]
    run = stored_run(tmp_path, rows, {"reference": "gone.csv", "thresholds": ["realism.score >= 0.85"]})
    write_reference(run.paths, reference_of(people(1)))
    assert summarise(run).thresholds[0].passed is passed


def scenario(url="http://127.0.0.1:9/v1", **keys):
    script = ["where is it", "it is late", "help me"]
    return {"target": {"url": url, "api_key": "app-practice"}, "personas": [{"script": script}]} | keys


def logs_file(tmp_path, pauses=(0.01, 0.03)):
    rows = (f"{n},秘密の注文 is the one {n},{100 + t * pauses[n % 2]}" for n in range(20) for t in range(3))
    (tmp_path / "logs.csv").write_text("conversation_id,query,created_at\n" + "\n".join(rows), "cp932")
    return str(tmp_path / "logs.csv")


def test_pauses_are_drawn_from_the_logs_and_stored_in_the_scenario(tmp_path):
    setup = prepare(scenario(reference=logs_file(tmp_path, (4, 30)), load={"think_time": "logs"}))
    (tmp_path / "logs.csv").unlink()
    again = prepare({key: value for key, value in setup.scenario.as_data().items() if key != "reference"})
    drawn = [
        [plan.think_time(plan.person(n), 1) for n in range(200)] for plan in (setup.plan(), again.plan())
    ]
    assert drawn[0] == drawn[1] and set(drawn[0]) == {4, 30} and 80 < drawn[0].count(4) < 120


def test_what_needs_logs_is_refused_without_them(tmp_path):
    for keys in ({"load": {"think_time": "logs"}}, {"thresholds": ["realism.score > 0.5"]}):
        with pytest.raises(InputError, match="Add `reference: FILE`"):
            prepare(scenario(**keys))
    with pytest.raises(InputError, match="needs at least 5 pauses"):
        prepare(scenario(reference=logs_file(tmp_path, (0, 9000)), load={"think_time": "logs"}))


def test_a_run_keeps_no_real_text_and_reports_without_the_file(tmp_path):
    (tmp_path / "logs.jsonl").write_text(
        "\n".join(
            json.dumps(
                {"messages": [{"role": role, "content": text} for text in texts for role in ("user", "ai")]}
            )
            for texts in people(1)
        )
    )
    with background_bot(BotSettings(latency=0.001, chunk_delay=0)) as url:
        data = scenario(
            url, reference=str(tmp_path / "logs.jsonl"), load={"conversations": 8, "think_time": 0}
        )
        run = simulator.run(data, tmp_path / "run")
        before = run.summary["targets"]["default"]["realism"]
        (tmp_path / "logs.jsonl").unlink()
        assert simulator.resume(run.folder).summary["targets"]["default"]["realism"] == before
    assert before["messages"] == 24 and 0 < before["score"] < before["baseline"]
    assert before["features"][0] == {
        "name": "length",
        "run": pytest.approx(18 ** (1 / 3)),
        "reference": pytest.approx(5.2, abs=0.3),
    }
    assert "lamp" not in (run.folder / "reference.json").read_text()
    assert before["differences"][0].partition("'")[0] in (run.folder / "report.html").read_text()
