"""The verdict on a step of `capacity`, from stored rows."""

import io
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace
from rich.console import Console

from simulator.analysis.capacity.steps import StepJudge
from simulator.analysis.figures import series
from simulator.analysis.figures.faults import with_faults
from simulator.analysis.figures.target import requests_of
from simulator.analysis.model import CapacityResult
from simulator.analysis.summary import summarise
from simulator.core.records import Check, Tag
from simulator.store.folder import Segment
from simulator.views.capacity import print_capacity
from simulator.views.html import render_report
from tests.support.plain import as_data
from tests.support.runs import START, conversation, stored_run, turn

TOPICS = ("refunds", "shipping", "sizes", "points", "gifts")
SORRY, WAIT = "Sorry, an error occurred.", "Einen Moment, bitte."
WORDS = "first open your account page then choose this topic and follow each step shown there"
CHANCE = Random(0)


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
    judge, stages = StepJudge(), count(1)

    def step(rows, **scenario):
        """Each step has twice the load of the one before."""
        stage = next(stages)
        keys = {"thresholds": ["latency_ms.p50 < 1s"], "load": {"concurrency": 2**stage}} | scenario
        run = stored_run(tmp_path / str(stage), rows, keys)
        return judge.judge(run, run.scenario, 10)

    return step


@pytest.mark.parametrize("reply", [answer, survey])
def test_a_healthy_bot_holds_with_few_people_and_with_many(judged, reply):
    assert [judged(talks(reply, people)).passed for people in (1, 2, 10, 80)] == [True] * 4


def test_fixed_answers_that_show_up_only_in_a_larger_sample_are_healthy(judged):
    chance, answers = Random(0), [f"See the page on {a} and {b}." for a in TOPICS for b in "abcdefghijkl"]
    steps = [judged(talks(lambda *_: chance.choice(answers), people)) for people in (10, 20, 40, 160)]
    assert [step.passed for step in steps] == [True] * 4
    assert steps[-1].canned_rate > steps[0].canned_rate + 0.5


def test_a_bot_that_never_answers_does_not_hold(judged):
    assert judged(talks(apology)).limited_by == "error_rate < 5%"
    step = judged(talks(lambda *_: WAIT))
    assert (step.passed, step.limited_by, WAIT in step.detail) == (False, "canned_replies", True)
    assert judged(talks(lambda n, k, said: f"{WAIT} 12:00:0{n // 10}", turns=1)).passed is None
    assert judged(talks(lambda *_: WAIT), stop={"repeats": 0}).passed


def reworded(n, k, message):
    return " ".join(CHANCE.sample(WORDS.split(), 9))


@pytest.mark.parametrize(
    ("under_load", "fields", "sign"),
    [
        (lambda n, said: f"『{said}』ですね。ただいま混み合っております", {}, "no_answer"),
        (
            lambda n, said: f"„{said}“? {('Einen Moment', 'Bitte warten', 'Gleich wieder da')[n % 3]}",
            {},
            "changed",
        ),
        (None, {"tags": [Tag(name="finish_reason", value="length")]}, "cut_off"),
        (None, {"tags": [Tag(name="search", value='{"found": 0}')]}, "empty_search"),
        (None, {"checks": [Check(check="contains: page", passed=False)]}, "wrong"),
        (None, {}, None),
    ],
)
def test_a_step_fails_by_what_rose_since_the_lowest_load(judged, under_load, fields, sign):
    CHANCE.seed(0)
    assert judged(talks(reworded, people=60)).right is None
    rows = talks(reworded, people=60)
    for row in rows[::4]:
        text = under_load and under_load(row.conversation, row.requests[1].user_message)
        row.requests[1:] = [
            replace(one, bot_message=text or one.bot_message, **fields) for one in row.requests[1:2]
        ]
    step = judged(rows)
    assert (step.fast, step.right, step.passed, step.worse_in) == (True, not sign, not sign, sign)
    assert step.goodput == (15 if sign in ("no_answer", "cut_off", "wrong") else 16.5)
    assert not sign or step.limited_by == "answers"


def test_hard_questions_and_a_cached_miss_are_not_the_loads_doing(judged):
    def asked(topics, reply, later_ms=100.0):
        return [
            conversation(
                n,
                [
                    turn(
                        at=n,
                        user_message=topic,
                        bot_message=reply(topic),
                        latency_ms=later_ms if n > 4 else 100.0,
                    )
                ],
                persona=topic,
            )
            for n, topic in enumerate(topics * 20)
        ]

    def knowing(*known):
        return lambda topic: f"All about {topic}." if topic in known else "I don't know."

    assert judged(asked(TOPICS[:3], knowing(*TOPICS[:3]))).passed
    assert judged(asked(TOPICS, knowing(*TOPICS[:3]))).right
    cached = judged(asked(TOPICS, knowing(*TOPICS[:2]), later_ms=5.0))
    assert (cached.passed, cached.cached_rate) == (True, pytest.approx(0.95))
    assert judged(asked(TOPICS, knowing(*TOPICS[:2]))).worse_in == "no_answer"


def test_too_few_people_for_a_goodput_are_no_limit(judged):
    steps = [judged(talks(answer, people), thresholds=["goodput > 5"]) for people in (10, 40, 10)]
    assert [(step.passed, step.too_few) for step in steps] == [(None, True), (True, False), (False, False)]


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
    timeline = series.timeline(run.scan("conversations"), with_faults(run, requests_of(run)), ["default"])
    assert sum(timeline["targets"][0]["requests_per_second"]) * timeline["slice_seconds"] == pytest.approx(10)


def test_endings_and_warnings_show_in_the_terminal_and_the_page(tmp_path, judged):
    rows = talks(apology)
    result = CapacityResult(
        capacity=None, is_floor=False, limited_by=None, detail=None, think_time=1, steps=[judged(rows)]
    )
    segments = [
        Segment(START, proxies={"default": "Server: nginx"}),
        Segment(START, proxies={"default": "Via"}),
    ]
    run = stored_run(tmp_path, rows, capacity=as_data(result), segments=segments)
    summary, screen = summarise(run), Console(file=io.StringIO(), width=200)
    print_capacity(summary.capacity, screen)
    shown, page = screen.file.getvalue(), render_report(run, summary).decode()
    assert "The script ended (script_end) 40" in shown and "Warning (canned_replies)" in shown
    assert "The script ended 40" in page and ">canned_replies</code>" in page
    assert [item.code for item in summary.capacity.warnings] == ["proxy", "repeated_messages"]
