"""The first screen, a phone and paper, in Japanese: in Chromium, and in Firefox if there is one."""

import re

import pytest
import pytest_asyncio

from simulator.analysis.summary import summarise
from simulator.core.language import in_language
from simulator.core.records import Node
from simulator.views.html import render_report
from tests.support.firefox import FIREFOX, firefox_tab
from tests.support.runs import conversation, stored_run, turn
from tests.views.test_html_browser import DRAWN, browser, opened  # noqa: F401

pytestmark = pytest.mark.asyncio(loop_scope="module")

NAMES = ("support-bot-gpt-4o", "support-bot-gpt-4o-mini")
PHONE = {"width": 390, "height": 844}
# Each text that is cut, needs scrolling sideways, or is a number broken over two lines.
CUT_TEXTS = r"""(() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const cut = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, range = new Range();
    if (node.parentElement.closest("svg, select") || !node.parentElement.checkVisibility()) continue;
    range.selectNode(node);
    const { right } = range.getBoundingClientRect();
    for (let box = node.parentElement; box; box = box.parentElement) {
      const clips = box === document.body || getComputedStyle(box).overflowX !== "visible";
      if (clips && right > box.getBoundingClientRect().right + 1) cut.push(node.data);
    }
    for (const { 0: digits, index } of node.data.matchAll(/\d[\d,.]*\d/g)) {
      range.setStart(node, index);
      range.setEnd(node, index + digits.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) cut.push(digits);
    }
  }
  return cut;
})()"""


def japanese_run(path, targets):
    """11 of 40 conversations with the last target time out in their fourth turn."""
    rows = []
    for number in range(40):
        for target in targets:
            nodes = [Node("1", "回答を作る", "llm", "succeeded", 11_000)]
            texts = {"user_message": "図書館です", "bot_message": "コンセントは" + "あ" * 9 * len(target)}
            requests = [turn(n, number + n, latency_ms=12_454, nodes=nodes, **texts) for n in (1, 2, 3, 4)]
            if target == targets[-1] and number < 11:
                requests[-1] = turn(4, number + 4, user_message="まだ？", error="timeout", latency_ms=60_000)
            rows.append(conversation(number, requests, target=target, persona=("学生", "会社員")[number % 2]))
    return stored_run(path, rows, {"name": "アンケート"})


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    return japanese_run(tmp_path_factory.mktemp("compared"), NAMES)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(browser, compared):  # noqa: F811
    async with opened(browser, compared, "ja") as opened_page:
        yield opened_page


async def test_the_first_screen_says_how_it_went(browser, tmp_path):  # noqa: F811
    async with opened(browser, japanese_run(tmp_path, ["default"]), "ja", charts=False) as page:
        assert "27.5%" in await page.inner_text("#verdict")
        assert " ".join((await page.inner_text(".shares li:last-child")).split()[-2:]) == "11 27.5%"
        for size in ({"width": 1280, "height": 720}, PHONE):
            await page.set_viewport_size(size)
            for part in ("#verdict", "#endings", ".finding h3"):
                box = await page.locator(part).first.bounding_box()
                assert box["y"] + box["height"] < size["height"]
        # The run began at midnight UTC, and the browser is in Tokyo.
        assert await page.inner_text("time") == "2026年1月1日 09:00 JST"


async def test_no_english_is_left(page):
    await page.evaluate("for (const code of document.querySelectorAll('code')) code.hidden = true")
    shown = await page.inner_text("body")
    await page.evaluate("for (const code of document.querySelectorAll('code')) code.hidden = false")
    assert re.findall("[A-Za-z]{2,} [a-z]{2,}", shown) == []
    assert await page.get_attribute("html", "lang") == "ja"


async def test_a_phone_cuts_no_number_and_no_name(page):
    await page.set_viewport_size(PHONE)
    await page.wait_for_selector("#chart-timeline svg[width='332']")
    assert await page.evaluate(CUT_TEXTS) == []
    assert await page.locator(".tile:first-child .target").all_inner_texts() == list(NAMES)
    assert await page.locator("#timings tbody tr:first-child td:visible").count() == 7
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def test_paper_has_no_forms_and_no_overrun(page):
    await page.set_viewport_size({"width": 703, "height": 1000})  # A4 between its margins
    await page.evaluate("dispatchEvent(new Event('beforeprint'))")
    await page.emulate_media(media="print")
    assert await page.locator("input:visible, select:visible, button:visible").count() == 0
    assert await page.evaluate(CUT_TEXTS) == []
    assert await page.evaluate("document.documentElement.scrollWidth") == 703
    fit = (
        "charts => charts.map(chart => chart.querySelector('svg').getAttribute('width') - chart.clientWidth)"
    )
    assert all(-5 < spare <= 1 for spare in await page.eval_on_selector_all(".chart", fit))
    await page.emulate_media(media="screen")
    await page.evaluate("dispatchEvent(new Event('afterprint'))")


@pytest.mark.skipif(FIREFOX is None, reason="no firefox is on PATH")
async def test_firefox_draws_searches_and_fits_a_phone(compared, tmp_path):
    file = tmp_path / "report.html"
    with in_language("ja"):
        file.write_bytes(render_report(compared, summarise(compared)))
    async with firefox_tab(tmp_path / "profile") as tab:
        await tab.command("setViewport", viewport=PHONE)
        await tab.command(
            "navigate", url=f"{file.as_uri()}#transcripts?search=ｺﾝｾﾝﾄ+timeout", wait="complete"
        )
        assert await tab.evaluate(f'document.querySelectorAll("{DRAWN}").length') == 5
        assert await tab.evaluate("document.querySelectorAll('.group').length") == 11
        assert await tab.evaluate("document.querySelector('.sides mark').textContent") == "コンセント"
        assert await tab.evaluate(CUT_TEXTS) == []
        await tab.command("setViewport", viewport={"width": 1200, "height": 900})
        old, new = await tab.evaluate(
            "[...document.querySelectorAll('.transcript')].map(t => [...t.children].map(r => r.offsetTop))"
        )
        assert old == new
        assert tab.errors == []
