"""Reading transcripts in Chromium, in both languages: on the run's page, and in report.html."""

import asyncio
import json

import pypdfium2
import pytest
from playwright.async_api import expect

from simulator.core.records import Node, Tag
from simulator.jobs.report import write_report
from simulator.store.graphs import write_graphs
from tests.support.exports import graph_of, node
from tests.support.runs import conversation, turn
from tests.web.conftest import in_shared_loop
from tests.web.read_support import add_run, add_unfinished_run
from tests.web.test_ways_on import said

pytestmark = [in_shared_loop, pytest.mark.timeout(300), pytest.mark.parametrize("lang", ["en", "ja"])]
# The start lies far from the rest, as builders often leave it.
GRAPH = graph_of(
    [node(f"n{n}", "llm", x=1200 + 300 * n, y=900 + 200 * n) for n in range(6)],
    "start>n0 n0>n1 n1>n2 n2>n3 n3>n4 n4>n5",
)
HIDDEN = (4, 9, 14)


def chat(number):
    def request(place):
        fails = number in HIDDEN and place == 3
        nodes = [
            Node("start", "start", "start", "succeeded", 1.0),
            Node("n0", "n0", "llm", "exception" if fails else "succeeded", 5.0),
        ]
        asked = "返品の送料は？" if number == 7 else f"質問 {number} の {place}"
        return turn(
            place,
            at=10 * number + place,
            user_message=asked,
            bot_message=f"{number} 番の方へ、{place} つめの回答です。" + "ご案内いたします。",
            nodes=nodes,
            tags=[Tag(node_id="n0", name="node_error", value="boom")] * fails,
        )

    attributes = json.dumps({"年齢": 30 + number}, ensure_ascii=False)
    return conversation(number, [request(place) for place in range(1, 6)], attributes=attributes)


def shop_run(server):
    run = add_run(server, "run", list(map(chat, range(22))))
    write_graphs(run.paths, {"default": GRAPH})
    return write_report(run)


async def test_search_links_and_paper(server, open_page, lang):
    run, page = shop_run(server), await open_page("/runs/run", lang=lang, width=390, height=700)
    numbers = page.locator(".group > summary > :first-child")
    for is_served in (False, True):
        if is_served:
            await page.goto(f"{server.origin}/runs/run")
        else:
            await page.route("**/report", lambda route: route.fulfill(path=run.paths.report_file))
            await page.goto(f"{server.origin}/report")
        for search, found in (("返品、送料", 7), ("年齢：34", 4), ("「返品」", 7), ("年齢:35，質問", 5)):
            await page.fill("#search", search)
            await expect(numbers).to_have_text([f"#{found}"])
            await expect(page.locator(".group mark").first).to_be_visible()
        await page.fill("#search", "")
        await page.select_option("#filter-failure", "any")
        await expect(numbers).to_have_text([f"#{number}" for number in HIDDEN])

    await page.locator(".viewport").scroll_into_view_if_needed()
    await expect(page.locator("[data-id=n0]")).to_be_in_viewport()
    finding = page.locator(".finding", has=page.locator("[data-canvas]")).first
    await finding.locator("details").evaluate("fold => fold.open = true")
    await finding.locator("[data-canvas]").click()
    await expect(finding).not_to_be_in_viewport()
    await page.go_back()
    await expect(finding).to_be_in_viewport()
    await finding.locator("blockquote a").first.click()
    await expect(page.locator(".linked")).to_contain_text("の 3")
    await expect(page.locator(".linked")).to_be_in_viewport()
    await expect(page.locator("[data-turn='1']")).not_to_be_in_viewport()

    await page.fill("#search", "")
    await page.select_option("#filter-ending", "stop_phrase")
    await expect(numbers).to_have_count(20)
    await page.eval_on_selector_all(
        ".group", "views => views.slice(0, 16).forEach(view => (view.fill(), view.open = true))"
    )
    sheets = pypdfium2.PdfDocument(await page.pdf(format="A4"))
    endings = [sheet.get_textpage().get_text_range().count("stop_phrase") for sheet in sheets]
    assert sum(endings) >= 16 and sum(map(bool, endings)) <= 6
    await page.emulate_media(media="print")
    await expect(page.locator("#filters-in-words")).to_be_visible()
    await expect(page.locator("#filters-in-words")).to_contain_text(said(lang, "Ending") + ": ")


async def test_labels_at_the_end_of_a_page_and_a_run_in_progress(server, open_page, lang):
    run, loaded = add_run(server, "run", list(map(chat, range(21)))), asyncio.Event()
    page = await open_page("/runs/run", lang=lang)

    async def late(route):
        await loaded.wait()
        await route.continue_()

    await page.route("**/transcripts?*after=*", late)
    await page.select_option("#filter-label", "none")
    await expect(page.locator("#transcript-list")).not_to_have_attribute("aria-busy", "true")
    await page.locator(".group > summary").nth(19).focus()
    for key in "jgjb":
        await page.keyboard.press(key)
    loaded.set()
    await expect(page.locator(".marks .badge")).to_have_count(2)
    for key in "jg":
        await page.keyboard.press(key)
    await expect(page.locator("#toast")).to_have_text(said(lang, "That was the last conversation."))
    await page.locator("[data-download]").first.click()
    await expect(page.locator("dialog label:has([name=filtered])")).to_contain_text("19")
    assert run.labels.select("conversation", "passed").rows() == [(19, True), (20, False)]

    with add_unfinished_run(server, "live", list(map(chat, range(3)))).paths.locked():
        await page.goto(f"{server.origin}/runs/live")
        verdict = await page.inner_text("#verdict")
    assert (
        said(lang, "The run is still going.") in verdict
        and said(lang, "The run did not finish.") not in verdict
    )
