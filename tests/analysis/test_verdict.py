"""The one verdict, and the cases in which it used to be kinder than the evidence."""

import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import simulator
from simulator.analysis.figures.stretches import bad_stretch
from simulator.analysis.model import JudgeCounts
from simulator.analysis.summary import summarise
from simulator.analysis.verdict import answers
from simulator.analysis.verdict.case import Case
from simulator.analysis.verdict.model import worst
from simulator.cli.commands import app
from simulator.core.records import Check
from tests.support.runs import conversation, stored_run, turn

FAILED = {"error": "http_error", "http_status": 500}
MET = [Check(check="contains: reply", passed=True)]
GOAL = {"personas": [{"description": "A nurse", "goal": "Get a refund"}]}


def talks(count, turns=({},), first=0, **fields):
    def requests(number):
        texts = {"user_message": f"question {number}"}
        return [turn(n, at=number * 0.01 + n * 0.1, **texts | own) for n, own in enumerate(turns, 1)]

    return [conversation(number, requests(number), **fields) for number in range(first, first + count)]


def took(ms):
    return {"ttft_ms": ms, "latency_ms": ms + 10}


def judged(path, rows, scenario=None, **manifest):
    summary = summarise(stored_run(path, rows, {"stop": {}} | (scenario or {}), **manifest))
    parts = summary.verdict.targets["default"].named().values()
    levels = " ".join(part.level for part in parts)
    return levels, summary.verdict.exit_code, " ".join(text for part in parts for text in part.reasons)


TIMEOUTS = talks(4, [{"error": "timeout", "latency_ms": 60_000.0}], 96)
FIXED = took(20) | {"bot_message": "Noted."}
SLOWER = [talks(1, [took(900) | {"bot_message": "a" * n, "checks": MET}], n)[0] for n in range(1, 81)]
TWO = ({}, {"bot_message": "Anything else?"})
CASES = {
    "healthy": (talks(20), {}, "good good unchecked", 0, "began within 0.05 s. Nothing read them."),
    "checked": (talks(20, [{"checks": MET}]), {}, "good good good", 0, "on 20 of 20 replies"),
    "only what it must not say": (
        talks(20, [{"checks": [Check(check="not_contains: {{", passed=True)]}]),
        {},
        "good good unclear",
        0,
        "only 0 of 20",
    ),
    **{
        f"any reply matches {pattern}": (
            talks(20, [{"checks": [Check(check=f"matches: {pattern}", passed=True)]}]),
            {},
            f"good good {level}",
            0,
            "",
        )
        for pattern, level in {".*": "unchecked", r"^[\s\S]+$": "unchecked", r".*\d days": "good"}.items()
    },
    "quick and fixed": (
        SLOWER + talks(20, [FIXED], 81, termination="max_turns"),
        {},
        "unclear good good",
        0,
        "canned",
    ),
    "quick, fixed and right": (
        SLOWER + talks(20, [FIXED | {"checks": MET}], 81, termination="max_turns"),
        {},
        "good good good",
        0,
        "",
    ),
    "few checked": (talks(19) + talks(1, [{"checks": MET}], 19), {}, "good good unclear", 0, "only 1 of 20"),
    "all fail": (
        talks(100, [FAILED]),
        {},
        "problems unclear unchecked",
        1,
        "100 of 100 conversations failed",
    ),
    "4% fail": (talks(96) + talks(4, [FAILED], 96), {}, "problems good unchecked", 0, "failed (4%)"),
    "own limit": (
        talks(90) + talks(10, [FAILED], 90),
        {"thresholds": ["error_rate < 20%"]},
        "problems good unchecked",
        0,
        "failed (10%)",
    ),
    "apologies": (
        talks(20, [{"bot_message": "Sorry, an error occurred. Please try again later."}]),
        {"thresholds": ["error_rate < 1%"]},
        "problems good problems",
        1,
        "it is 100.0%, counting the replies that tell of an error",
    ),
    "slow": (talks(20, [took(15_000)]), {}, "good problems unchecked", 0, "within 15.0 s"),
    "not streamed": (
        talks(20, [{"ttft_ms": None, "latency_ms": 15_000.0}]),
        {},
        "good problems unchecked",
        0,
        "within 15.0 s",
    ),
    "slow, allowed": (
        talks(20, [took(15_000)]),
        {"thresholds": ["ttft_ms.p95 < 20s"]},
        "good good unchecked",
        0,
        "within 15.0 s",
    ),
    "held back": (
        talks(20, [{"latency_ms": 1000.0, "late_ms": 9000.0, "persona_ms": 9000.0}]),
        {"thresholds": ["ttft_ms.p95 < 2s"]},
        "good unclear unchecked",
        0,
        "only about 10% of the planned load",
    ),
    "timeouts": (talks(20) + TIMEOUTS, {}, "problems problems unchecked", 1, "waited 60.0 s or more"),
    "paused": (
        talks(20, termination="paused"),
        {},
        "unclear good unchecked",
        0,
        "20 of 20 conversations paused",
    ),
    "goal unmet": (talks(10, TWO, termination="max_turns"), GOAL, "unclear good unchecked", 0, "turn limit"),
    "no goal": (talks(10, TWO, termination="max_turns"), {}, "good good unchecked", 0, ""),
    "mostly lost": (
        talks(20) + talks(30, (), 20, termination="persona_error"),
        {},
        "unclear good unchecked",
        0,
        "Only 20 of 50",
    ),
    "few replies": (talks(19), {}, "good unclear unchecked", 0, "needs 20 samples, and has 19"),
    "p99 of 99": (
        talks(99),
        {"thresholds": ["latency_ms.p99 < 1s"]},
        "good unclear unchecked",
        3,
        "needs 100",
    ),
    "p99 of 100": (talks(100), {"thresholds": ["latency_ms.p99 < 1s"]}, "good good unchecked", 0, ""),
}


@pytest.mark.parametrize(("rows", "scenario", "levels", "code", "said"), CASES.values(), ids=CASES)
def test_errors_speed_and_answers(tmp_path, rows, scenario, levels, code, said):
    *found, reasons = judged(tmp_path, rows, scenario)
    assert found == [levels, code] and said in reasons


def test_nothing_is_good_in_a_run_that_did_not_finish(tmp_path):
    found = judged(tmp_path, talks(20, [{"checks": MET}]), status="interrupted")
    assert found[:2] == ("unclear unclear unclear", 130)


@pytest.mark.parametrize(
    ("counts", "level"), [((40, 40, 0), "good"), ((5, 5, 35), "unclear"), ((5, 4, 35), "problems")]
)
def test_a_judge_that_failed_on_most_gives_no_pass(tmp_path, counts, level):
    run = stored_run(tmp_path, talks(1))
    figures = summarise(run).targets["default"]
    figures.judge_counts = {"polite": JudgeCounts(*counts)}
    case = Case(run, "default", None, figures, [], [], [], None, None)
    assert worst(reason.level for reason in answers.judgments(case)) == level


def soak(slow_from):
    """Two people for 90 s, who send again as soon as a reply has come."""
    rows = []
    for _ in range(2):
        at = 0.0
        while at < 90:
            ms = 4000.0 if at >= slow_from else 200.0
            rows.append(conversation(len(rows), [turn(at=at, ttft_ms=ms, latency_ms=ms)]))
            at += ms / 1000
    return rows


def test_a_rule_that_misses_for_the_last_third_of_a_soak_misses(tmp_path):
    summary = summarise(stored_run(tmp_path, soak(62), {"thresholds": ["ttft_ms.p95 < 2s"]}))
    (rule,), (finding,) = summary.thresholds, summary.findings
    assert (rule.value, rule.passed, summary.verdict.exit_code) == (200, False, 1)
    assert rule.reason == "it was 4,000 ms for 28 s, from 62 s into the run"
    assert finding.kind == "slows_down" and "from 62 s" in finding.title and "4.0 s instead" in finding.title


def test_slow_replies_at_random_are_no_stretch():
    draw = random.Random(1).random
    times = {
        "conversation": range(1200),
        "segment": 0,
        "sent_at": pl.Series(range(0, 60_000_000, 50_000)).cast(pl.Datetime("us")),
    }
    for _ in range(30):
        requests = pl.DataFrame(times | {"latency_ms": 3000.0, "bad": [draw() < 0.04 for _ in range(1200)]})
        assert bad_stretch(requests, 0.05) is None


def test_a_later_turn_that_is_always_slow_is_no_slowing_down(tmp_path):
    rows = [conversation(n, [turn(1), turn(2, at=5.0, **took(5000))]) for n in range(30)]
    assert summarise(stored_run(tmp_path, rows)).findings == []


def test_the_slow_conversations_that_end_a_run_are_no_stretch(tmp_path):
    def talk(number):
        ms = 3000 if number % 25 == 0 else 100
        return conversation(number, [turn(n, at=(n - 1) * ms / 1000, **took(ms)) for n in (1, 2, 3)])

    summary = summarise(stored_run(tmp_path, map(talk, range(1, 201)), {"thresholds": ["ttft_ms.p95 < 2s"]}))
    assert summary.thresholds[0].passed and summary.findings == []


def test_a_released_run_gets_a_verdict_and_stays_as_it_is(tmp_path):
    stored = next((Path(__file__).parents[1] / "data" / "format-1").rglob("summary.json"))
    folder = shutil.copytree(stored.parent, tmp_path / "run")
    run = simulator.load(folder)
    assert run.verdict["level"] != "good" and run.exit_code == run.verdict["exit_code"]
    assert (folder / "summary.json").read_bytes() == stored.read_bytes()


def compared(path, old, new):
    folders = [str(stored_run(path / name, rows).folder) for name, rows in (("v1", old), ("v2", new))]
    ended = CliRunner().invoke(app, ["compare", *folders, "--json", "--fail-on-regression"])
    result = json.loads(ended.stdout)
    assert ended.exit_code == result["verdict"]["exit_code"]
    return result, {row["metric"]: row for row in result["comparisons"]}


@pytest.mark.parametrize(("before", "lead"), [(0, "that v1 does not"), (3, "more often than v1")])
def test_speed_bought_with_a_finding_is_a_regression(tmp_path, before, lead):
    leak = {"bot_message": "Hello {{customer_name}}"}
    old = talks(before, [took(900) | leak]) + talks(60 - before, [took(900)], before)
    result, rows = compared(tmp_path, old, talks(60, [took(100) | leak]))
    assert result["headline"].startswith(f"v2 has a problem {lead}: ") and "better" not in result["headline"]
    assert rows["ttft_ms.p50"]["verdict"] == "inconclusive" and result["verdict"]["exit_code"] == 1
    assert result["verdict"]["targets"]["v2"]["answers"]["level"] == "problems"


def test_a_run_that_was_stopped_rules_out_no_regression(tmp_path):
    old, new = (
        stored_run(tmp_path / "v1", talks(20)),
        stored_run(tmp_path / "v2", talks(5), status="interrupted"),
    )
    ended = CliRunner().invoke(app, ["compare", str(old.folder), str(new.folder), "--fail-on-regression"])
    assert "did not finish, so a regression cannot" in str(ended.exception)


def test_eight_failures_of_eight_are_worse_than_none(tmp_path):
    result, rows = compared(tmp_path, talks(8), talks(8, [FAILED]))
    assert (rows["conversation_error_rate"]["verdict"], result["verdict"]["exit_code"]) == ("worse", 1)


def test_two_versions_that_always_fail_are_both_broken(tmp_path):
    result, rows = compared(tmp_path, talks(20, [FAILED]), talks(20, [FAILED]))
    assert result["headline"].startswith("v1 and v2 are both broken") and result["verdict"]["exit_code"] == 1
    assert not any(row["needed_conversations"] for row in rows.values())
