"""The list of transcripts in a real headless Chromium: search, filters, order and the URL."""

import json

import pytest
import pytest_asyncio

from simulator.analysis.summary import summarise
from simulator.analysis.transcripts.picking import Selection, pick
from simulator.core.language import in_language
from simulator.views.html.served import ServedTranscripts
from tests.support.runs import conversation, stored_run, turn
from tests.views.test_html_browser import browser, listed, opened  # noqa: F401

pytestmark = pytest.mark.asyncio(loop_scope="module")

LONG_ERROR = "HTTP 400: " + "wrapped: " * 50 + "the model is gone"
BOTH, HALF_WIDTH, TIMED_OUT, RESENT, REFUSED, WARM_UP, LOST = 3, 4, 5, 6, 7, 8, 9


def troubled_run(path):
    def said(number, *messages, **fields):
        requests = [turn(n, user_message=text, latency_ms=100 + number) for n, text in enumerate(messages, 1)]
        return conversation(number, requests, **fields)

    def limited(attempt, **fields):
        return turn(attempt=attempt, error="rate_limited", detail=f"HTTP 429: wait {attempt} s", **fields)

    rows = [
        said(0, "order 34", attributes=json.dumps({"age": 20})),
        said(1, "コンセント", attributes=json.dumps({"age": 34})),
        said(2, "図書館"),
        said(BOTH, "図書館みたい", *["はい"] * 30, "コンセントがほしい"),
        said(HALF_WIDTH, "あのﾃﾞｽｸにｺﾝｾﾝﾄを"),
        conversation(TIMED_OUT, [turn(error="timeout", latency_ms=30_000)]),
        conversation(RESENT, [limited(1), limited(2), turn(attempt=3, latency_ms=900)]),
        conversation(REFUSED, [turn(error="http_error", http_status=400, detail=LONG_ERROR)]),
        conversation(WARM_UP, [limited(1, measured=False)], measured=False),
        conversation(LOST, [], termination="persona_error", detail="The model said no."),
    ]
    return stored_run(path, rows)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return troubled_run(tmp_path_factory.mktemp("troubled"))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def report(browser, run):  # noqa: F811
    async with opened(browser, run, charts=False) as page:
        yield page


@pytest_asyncio.fixture(loop_scope="module")
async def page(report):
    await report.evaluate("showTranscripts({})")
    return report


async def is_in_view(locator):
    return await locator.evaluate(
        """item => {
          const { x, y, width, height } = item.getBoundingClientRect();
          return document.elementFromPoint(x + width / 2, y + height / 2) === item;
        }"""
    )


async def test_slowest_first_agrees_with_show(page, run):
    await page.select_option("#order", "slowest")
    shown, _ = pick(run, Selection(slowest=True))
    assert await listed(page) == [row["conversation"] for row in shown] + [LOST]
    assert (await listed(page))[0] == TIMED_OUT


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("コンセント 図書館", [BOTH]),
        ("図書館　コンセント", [BOTH]),
        ("ｺﾝｾﾝﾄ", [1, BOTH, HALF_WIDTH]),
        ("timeout", [TIMED_OUT]),
        ("timed out", [TIMED_OUT]),
        ("rate_limited", [RESENT, WARM_UP]),
        ("resent", [RESENT]),
        ("age: 34", [1]),
        ("30,000 ms", [TIMED_OUT]),
        ('"34 order"', []),
        ("#2", [2]),
    ],
)
async def test_search_finds_what_is_on_screen_and_marks_it(page, search, found):
    await page.fill("#search", search)
    assert await listed(page) == found
    assert bool(await page.locator("mark").count()) == bool(found and search != "#2")


async def test_the_file_and_the_web_app_find_the_same_in_japanese(browser, run):  # noqa: F811
    searches = [
        "30,000 ms",
        "900 ms",
        "00 ms",
        "900.0 ms",
        "103 ms",
        "タイムアウト",
        "再送",
        "age: 34",
        "#7",
        "ｺﾝｾﾝﾄ",
    ]
    async with opened(browser, run, charts=False, language="ja") as page:
        menus = await page.evaluate(
            """[...document.querySelectorAll("#filters option")]
              .map((one) => ({[one.closest("select").name]: one.value}))"""
        )
        cases = [*menus, *({"search": search} for search in searches)]
        in_file = await page.evaluate(
            """cases => cases.map((one) => findInSample({search: "", ...one}, 0, 99))
              .map(({groups}) => groups.map(([first]) => first.conversation))""",
            cases,
        )
    with in_language("ja"):
        served = ServedTranscripts(run, summarise(run))
        in_app = [[group[0]["conversation"] for group in served.page(one, 99)["groups"]] for one in cases]
    assert dict(zip(map(str, cases), in_file, strict=True)) == dict(zip(map(str, cases), in_app, strict=True))
    assert in_file[len(menus)] == [TIMED_OUT]


async def test_a_hit_is_marked_as_it_was_written_and_scrolled_to(page):
    await page.fill("#search", "デスク コンセント")
    assert await page.locator("mark").all_inner_texts() == ["ﾃﾞｽｸ", "ｺﾝｾﾝﾄ"]
    await page.fill("#search", "ｺﾝｾﾝﾄがほしい")
    assert await page.locator("mark").all_inner_texts() == ["コンセントがほしい"]
    assert await is_in_view(page.locator("mark"))
    assert await is_in_view(page.locator("#search"))


async def test_an_error_leads_to_its_transcripts_and_each_count_says_what_it_counts(page):
    row = page.locator("#errors li", has_text="HTTP 429")
    assert "2 failed requests in 1 conversation" in await row.inner_text()
    await row.locator("a").click()
    assert await listed(page) == [RESENT, WARM_UP]
    matches = "2 of 10 conversations, including 1 that the figures leave out (warm-up)"
    assert await page.inner_text("#matches") == matches
    assert await is_in_view(page.locator("#matches"))
    await page.locator("#errors li", has_text="The model said no.").locator("a").click()
    assert await listed(page) == [LOST]
    assert LONG_ERROR in await page.inner_text("#errors")


async def test_any_failure_includes_those_that_a_resend_made_good(page):
    await page.select_option("#filter-failure", "any")
    assert await listed(page) == [TIMED_OUT, RESENT, REFUSED, WARM_UP, LOST]


async def test_the_menus_and_the_list_follow_the_url(browser, run, report):  # noqa: F811
    async def state():
        return await page.input_value("#filter-ending"), await page.input_value("#search"), await listed(page)

    page = await browser.new_page()
    await page.goto(run.paths.report_file.as_uri() + "#transcripts?search=図書館")
    assert await state() == ("", "図書館", [2, BOTH])
    await page.fill("#search", "")
    await page.select_option("#filter-ending", "timeout")
    assert page.url.endswith("#transcripts?ending=timeout")
    await page.goto("about:blank")
    await page.go_back()
    assert await state() == ("timeout", "", [TIMED_OUT])
    await page.go_back()
    assert await state() == ("", "", list(range(10)))
    await page.close()
