"""What the page says, read from its source. test_html_browser.py opens it."""

import json
import re
from html import unescape
from types import SimpleNamespace

import pytest

from simulator.analysis.model import CapacityResult
from simulator.analysis.summary import summarise
from simulator.views.html import embedding, render_report, verdicts, wording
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
    assert "1 of 3 passed, 1 missed" in words
    assert "passed latency_ms.p50 < 2s 1,200 ms missed error_rate < 1% 25%" in words
    assert "not judged ttft_ms.p95 < 1s nothing was measured not measured" in words
    assert "few_samples" in words
    assert "First token, p50 not measured" in words
    assert "Whole reply, p95 1,200 ms" in words
    assert "1× http_error HTTP 401: no Check api_key" in words
    assert "Ended in stop_phrase 3 (75%)" in words
    assert data_of(page, "chart")["ttft_ms"] is None
    assert data_of(page, "chart")["endings"]["shares"] == [[[0.75, 0.75], [0.25, 0.25]]]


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
        (8, False, "The bot holds 8 conversations at once."),
        (8, True, "The bot holds at least 8 conversations at once."),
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
    assert embedding.TRANSCRIPT_BYTES < len(page.encode()) < 9_000_000
    assert groups[0][0]["conversation"] == 700
    assert 300 < len(groups) < 400
    assert f"A sample of {len(groups)} of 1,500 conversations, which favours failures (1 of 1 are" in words
    assert "Texts longer than 500 characters are clipped" in words
    assert "The 16 most frequent of 1,500 personas are drawn." in words
