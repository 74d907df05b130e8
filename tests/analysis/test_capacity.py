"""The verdict on a step of `capacity`, from stored rows."""

import io
from itertools import count
from random import Random

import pytest
from rich.console import Console

from simulator.analysis.capacity.steps import StepJudge
from simulator.analysis.figures import series
from simulator.analysis.figures.target import requests_of
from simulator.analysis.model import CapacityResult
from simulator.analysis.summary import summarise
from simulator.store.folder import Segment
from simulator.views.capacity import print_capacity
from simulator.views.html import render_report
from tests.support.plain import as_data
from tests.support.runs import START, conversation, stored_run, turn

TOPICS = ("refunds", "shipping", "sizes", "points", "gifts")
SORRY = "Sorry, an error occurred."


def talks(reply, people=40, turns=3, same_message=False):
    def request(n, k):
        message = "hello" if same_message else f"about {TOPICS[(n + k) % 5]}"
        text = reply(n, k, message)
        latency = 5.0 if text == SORRY else 100.0
        return turn(k, at=n + k, user_message=message, bot_message=text, latency_ms=latency, ttft_ms=1.0)

    return [
        conversation(n, [request(n, k) for k in range(1, turns + 1)], termination="script_end")
        for n in range(people)
    ]


def answer(n, k, message):
    return f"Here is all {message}."


def survey(n, k, message):
    return ("Your age?", "Your job?", "Your town?")[k - 1]


def apology(n, k, message):
    return SORRY


@pytest.fixture
def judged(tmp_path):
    judge, stages = StepJudge(10), count(1)

    def step(rows, **scenario):
        stage = next(stages)
        run = stored_run(tmp_path / str(stage), rows, {"thresholds": ["latency_ms.p50 < 1s"]} | scenario)
        return judge.judge(run, run.scenario, stage, None)

    return step


@pytest.mark.parametrize("reply", [answer, survey])
def test_a_healthy_bot_holds_with_few_people_and_with_many(judged, reply):
    assert [judged(talks(reply, people)).passed for people in (1, 2, 10, 80)] == [True] * 4


def test_fixed_answers_that_show_up_only_in_a_larger_sample_are_healthy(judged):
    chance, answers = Random(0), [f"See the page on {a} and {b}." for a in TOPICS for b in "abcdefghijkl"]
    steps = [judged(talks(lambda *_: chance.choice(answers), people)) for people in (10, 20, 40, 160)]
    assert [step.passed for step in steps] == [True] * 4
    assert steps[-1].canned_rate > steps[0].canned_rate + 0.5


def test_a_bot_that_only_apologises_does_not_hold(judged):
    step = judged(talks(apology))
    assert (step.passed, step.limited_by, SORRY in step.detail) == (False, "canned_replies", True)
    assert judged(talks(apology, turns=1)).passed is None
    assert judged(talks(apology), stop={"repeats": 0}).passed


def test_an_apology_that_gives_the_time_does_not_hold(judged):
    assert judged(talks(lambda n, k, said: f"{SORRY} 12:00:0{n // 10}", turns=1)).passed is None


@pytest.mark.parametrize("shape", [{}, {"turns": 1}, {"turns": 1, "same_message": True}])
@pytest.mark.parametrize("one_in", [1, 4])
def test_apologies_that_come_with_load_fail_the_step(judged, shape, one_in):
    assert judged(talks(answer, **shape)).passed
    step = judged(talks(lambda n, k, said: answer(n, k, said) if (n + k) % one_in else SORRY, **shape))
    assert (step.passed, step.limited_by, SORRY in step.detail) == (False, "canned_replies", True)


def test_the_one_reply_to_one_scripted_message_is_quoted(judged):
    def quotes(rows):
        return [item.message for item in judged(rows).warnings if item.code == "same_reply"]

    assert SORRY in quotes(talks(apology, turns=1, same_message=True))[0]
    assert not quotes(talks(survey, same_message=True))


@pytest.mark.parametrize(
    ("one_in", "rules", "warns"),
    [
        (4, [], True),
        (4, ["error_rate < 1%"], True),
        (1, ["error_rate < 1%"], True),
        (1000, ["error_rate < 1%"], False),
    ],
)
def test_a_run_warns_of_apologies_without_a_threshold_on_a_timing(tmp_path, one_in, rules, warns):
    rows = talks(lambda n, k, said: answer(n, k, said) if (n + k) % one_in else SORRY)
    found = summarise(stored_run(tmp_path, rows, {"thresholds": rules})).warnings
    assert any(item.code == "canned_replies" and SORRY in item.message for item in found) is warns


def test_a_python_target_that_never_answers_was_still_sent_its_requests(tmp_path):
    rows = [conversation(n, [turn(error="timeout", latency_ms=2000.0)]) for n in range(10)]
    figures = summarise(stored_run(tmp_path, rows, {"target": {"type": "python"}})).targets["default"]
    assert (figures.unsent_requests, figures.requests_per_second) == (0, 5)


def test_requests_that_hang_from_the_warm_up_count(judged):
    def hung(ms):
        lost = turn(measured=False, error="timeout", connect_ms=1.0, latency_ms=ms)
        return [conversation(n, [lost], measured=False) for n in range(40, 200)]

    assert judged(talks(answer) + hung(2000.0), load={"warm_up": 5, "duration": 15}).passed
    assert judged(talks(answer) + hung(20_000.0), load={"warm_up": 5, "duration": 15}).passed is False


def test_requests_that_were_never_sent_are_no_throughput(tmp_path, judged):
    rows = [conversation(n, [turn(at=n, stage=1, connect_ms=1.0, latency_ms=1000.0)]) for n in range(10)]
    rows += [conversation(n, [turn(at=5, stage=1, error="connection_error")]) for n in range(10, 500)]
    run = stored_run(tmp_path, rows)
    summary = summarise(run)
    figures = summary.targets["default"]
    assert (figures.requests, figures.unsent_requests, figures.requests_per_second) == (500, 490, 1)
    assert figures.by_stage[0].requests_per_second == judged(rows).requests_per_second == 1
    timeline = series.timeline(run.scan("conversations"), requests_of(run), ["default"])
    assert sum(timeline["targets"][0]["requests_per_second"]) * timeline["slice_seconds"] == pytest.approx(10)


def test_endings_and_warnings_show_in_the_terminal_and_the_page(tmp_path, judged):
    rows = talks(apology)
    result = CapacityResult(
        capacity=None, is_floor=False, limited_by=None, detail=None, think_time=1, steps=[judged(rows)]
    )
    segments = [Segment(START, proxies={"default": "Server: nginx"})]
    run = stored_run(tmp_path, rows, capacity=as_data(result), segments=segments)
    summary, screen = summarise(run), Console(file=io.StringIO(), width=200)
    print_capacity(summary.capacity, screen)
    shown, page = screen.file.getvalue(), render_report(run, summary).decode()
    assert "The script ended (script_end) 40" in shown and "Warning (canned_replies)" in shown
    assert "The script ended 40" in page and ">canned_replies</code>" in page
    assert [item.code for item in summary.capacity.warnings] == ["proxy", "repeated_messages"]
