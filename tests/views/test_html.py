"""What the page says, read from its source. test_html_browser.py opens it."""

import json
import re
from html import unescape
from types import SimpleNamespace

import msgspec
import pytest

from simulator.analysis.model import CapacityResult, ThresholdResult
from simulator.analysis.summary import summarise
from simulator.analysis.transcripts.error_links import ErrorLinks
from simulator.core.endings import CAUSES
from simulator.core.records import Node
from simulator.views.html import Extension, embedding, endings, render_report, wording
from simulator.views.html import comparison as verdicts
from tests.support.runs import conversation, stored_run, turn


def page_of(tmp_path, rows, scenario=None, **manifest):
    run = stored_run(tmp_path, rows, scenario, **manifest)
    return render_report(run, summarise(run)).decode()


def words_of(page):
    body = page[page.index("<body>") : page.index("<script")]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def data_of(page, name):
    return json.loads(re.search(f'id="{name}-data">(.*?)</script>', page)[1])


def test_the_top_has_thresholds_warnings_and_figures(tmp_path):
    rows = [conversation(n, [turn(at=n, latency_ms=1200, ttft_ms=None)]) for n in range(3)]
    rows.append(conversation(3, [turn(error="http_error", detail="HTTP 401: no", latency_ms=5)]))
    rules = ["latency_ms.p50 < 2s", "error_rate < 1%", "ttft_ms.p95 < 1s"]
    page = page_of(tmp_path, rows, {"thresholds": rules})
    words = words_of(page)
    assert "1 of 3 passed" in words
    assert "latency_ms.p50 < 2s 1,200 ms missed Error rate error_rate < 1% 25%" in words
    assert "not judged First token, p95 ttft_ms.p95 < 1s nothing was measured not measured" in words
    assert "few_samples" in words
    assert "not measured the typical wait for text" in words
    assert "Whole reply, p95 1,200 ms" in words
    assert "HTTP error 1 failed request in 1 conversation Read the conversations HTTP 401: no Check" in words
    assert "Reached the closing phrase 3 75%" in words
    assert data_of(page, "chart")["ttft_ms"] is None


def test_conversations_that_the_persona_model_lost_count_in_every_share(tmp_path):
    rows = [conversation(n, [turn()], persona=f"person {n % 2}") for n in range(5)]
    rows += [
        conversation(n, [], termination="persona_error", persona=f"person {n % 2}") for n in range(5, 40)
    ]
    words = words_of(page_of(tmp_path, rows))
    assert "Errors unclear Only 5 of 40 conversations ran to their end." in words
    assert "The persona model failed 35 87.5% Reached the closing phrase 5 12.5%" in words
    assert "person 0 Reached the closing phrase 3 The persona model failed 17" in words
    assert "100%" not in words.partition("How varied")[0]


def test_every_ending_is_explained():
    assert all(map(endings.explanation, CAUSES))


def test_slow_nodes_are_ranked_by_the_time_that_is_printed(tmp_path):
    def nodes(number):
        return [
            Node("1", "Often", "llm", "succeeded", 300),
            *[Node("2", "Rare", "tool", "succeeded", 900)] * (not number),
        ]

    words = words_of(page_of(tmp_path, [conversation(n, [turn(nodes=nodes(n))]) for n in range(20)]))
    assert "Rare 900 ms median 900 ms Often 300 ms" in words


def test_a_limit_on_another_figure_gets_its_own_panel(tmp_path):
    def step(people, value):
        rule = ThresholdResult("queue_ms.p90 < 1s", "default", "queue_ms.p90", value, value < 1000, None)
        unknown = dict.fromkeys(("detail", "requests_per_second", "in_flight", "error_rate"))
        outcome = {
            "passed": rule.passed,
            "limited_by": None if rule.passed else rule.rule,
            "thresholds": [rule],
        }
        timings = {"ttft_ms": {}, "latency_ms": {}}
        return {
            "stage": 1,
            "concurrency": people,
            "requests": 9,
            "warnings": [],
            **unknown,
            **outcome,
            **timings,
        }

    result = {
        "capacity": 2,
        "is_floor": False,
        "limited_by": "queue_ms.p90 < 1s",
        "detail": None,
        "think_time": 1,
    }
    steps = msgspec.to_builtins([step(4, 1500), step(2, 20)])
    page = page_of(tmp_path, [conversation(0, [turn()])], capacity=result | {"steps": steps})
    (limit,) = data_of(page, "chart")["capacity"]["limits"]
    assert (limit["limit"], limit["text"], limit["values"]) == (1000, "1,000 ms", [20, 1500])


def test_a_server_can_extend_the_page_and_bring_its_own_transcripts(tmp_path):
    run = stored_run(tmp_path / "run", [conversation(n, [turn()], persona=f"p{n}") for n in (2, 10)])
    template = tmp_path / "served.html"
    template.write_text('{% extends "report.html" %}{% block actions %}{{ word }}{% endblock %}')
    extension = Extension(template, context={"word": "Download"})
    page = render_report(run, summarise(run), extension).decode()
    assert "Download" in words_of(page)
    assert "Persona All p2 p10" in words_of(page)
    assert (data_of(page, "transcript"), "findInSample" in page) == ([], False)
    ((transcript,),) = embedding.groups_of(run, [10], ErrorLinks(run, summarise(run)))
    assert transcript["requests"][0]["bot_message"] == "reply 1"


def test_an_unfinished_run_with_no_rows_says_so(tmp_path):
    words = words_of(page_of(tmp_path, [], status="failed", detail="The key was refused."))
    assert "This run failed. The key was refused." in words
    assert "Error rate not measured" in words
    assert "No conversation was recorded." in words


@pytest.mark.parametrize(
    ("value", "metric", "shown"),
    [
        (0.0104, "error_rate", "1.04%"),
        (0.0, "error_rate", "0%"),
        (1.0, "judge.polite", "100%"),
        (2000.4, "ttft_ms.p95", "2,000.4 ms"),
        (3000, "requests", "3,000"),
        (0.00012, "bot_cost", "0.00012"),
    ],
)
def test_a_value_beside_its_threshold_keeps_its_digits(value, metric, shown):
    assert wording.of_metric(value, metric) == shown


@pytest.mark.parametrize(
    ("found", "is_floor", "headline"),
    [
        (8, False, "The bot can serve 8 people at once."),
        (8, True, "The bot can serve at least 8 people at once."),
        (None, True, "The search stopped before its first step ended, so nothing is known."),
    ],
)
def test_a_capacity_that_is_a_lower_bound_says_so(found, is_floor, headline):
    result = CapacityResult(
        capacity=found, is_floor=is_floor, limited_by="max", detail=None, think_time=1, steps=[]
    )
    assert wording.capacity_headline(result) == headline


def test_a_message_may_mark_code_and_nothing_else():
    assert wording.with_code("<b>: set `a<b`") == "&lt;b&gt;: set <code>a&lt;b</code>"


def test_an_interval_is_drawn_to_scale_around_zero():
    marks = verdicts.interval_marks(SimpleNamespace(difference=50, low=-25, high=100, margin=10))
    assert marks == {"low": 38.5, "difference": 73, "high": 96, "margin_low": 45.4, "margin_high": 54.6}
    assert verdicts.interval_marks(SimpleNamespace(difference=5, low=None, high=None, margin=1)) is None


def test_a_huge_reply_is_clipped_and_the_page_says_so(tmp_path):
    run = stored_run(tmp_path, [conversation(0, [turn(bot_message="x" * 2**24)])])
    page = render_report(run, summarise(run)).decode()
    assert data_of(page, "transcript")[0][0]["requests"][0]["bot_message"] == ["x" * 20_000, 2**24 - 20_000]
    assert "Texts longer than 20,000 characters are clipped" in words_of(page)


def test_the_costliest_texts_stay_within_the_budget_and_the_sample_is_stated(tmp_path):
    # Each `<` takes six bytes in the page.
    rows = [
        conversation(n, [turn(t, bot_message="<" * 900) for t in (1, 2, 3)], persona=f"person {n}")
        for n in range(1500)
    ]
    rows[700] = conversation(700, [turn(error="timeout")])
    page = page_of(tmp_path, rows)
    groups, words = data_of(page, "transcript"), words_of(page)
    assert embedding.TRANSCRIPT_BYTES < len(page.encode()) < 5_000_000
    assert 700 in [group[0]["conversation"] for group in groups[:10]]
    assert 300 < len(groups) < 400
    assert f"A sample of {len(groups)} of 1,500 conversations. It favours failures (1 of 1 are" in words
    assert "Texts longer than 500 characters are clipped" in words
    assert "These are the 16 most frequent of 1,500 personas." in words
