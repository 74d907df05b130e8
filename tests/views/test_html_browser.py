"""The page in a real headless Chromium."""

import random
from contextlib import asynccontextmanager, nullcontext
from unittest.mock import patch

import polars as pl
import pytest
import pytest_asyncio
from playwright.async_api import expect

from simulator.analysis.summary import summarise
from simulator.core.language import in_language
from simulator.core.records import Node
from simulator.store.schema import SCHEMAS
from simulator.views.html import render_report
from simulator.views.html.charts import chart_data
from tests.support.chromium import chromium
from tests.support.runs import conversation, stored_run, turn

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = '</script><img src=x onerror="window.ran=1"><!-- &amp; {{ 7 }}'
PERSONAS = ("会社員", "<b>%{x}</b>&lt;", "student")
OLD, NEW = "v1", "<i>v2</i>"
NODE = "<a href='#'>LLM</a>"
# Charts that show something in the first target's colour.
DRAWN = ".chart:has([stroke='#2f68c5'], [fill='#2f68c5'])"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as launched:
        context = await launched.new_context(
            viewport={"width": 1200, "height": 900}, offline=True, timezone_id="Asia/Tokyo"
        )
        context.set_default_timeout(120_000)
        yield context


@asynccontextmanager
async def opened(browser, run, language="en", charts=True):
    """The run's page. It must load nothing and log no error. Without charts it opens several times faster."""
    file = run.paths.report_file
    no_charts = patch("simulator.views.html.page.chart_data", lambda *args: dict.fromkeys(chart_data(*args)))
    with in_language(language), nullcontext() if charts else no_charts:
        file.write_bytes(render_report(run, summarise(run)))
    page = await browser.new_page()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on(
        "console", lambda message: message.type in ("error", "warning") and complaints.append(message.text)
    )
    page.on("pageerror", lambda error: complaints.append(str(error)))
    await page.goto(file.as_uri())
    assert complaints == []
    await page.wait_for_selector("html[data-charts=drawn]")
    yield page
    await page.close()
    assert (requests, complaints) == ([file.as_uri()], [])


def compared_run(path):
    """60 pairs. The new version takes twice as long, and times out in conversations 10, 30 and 50."""
    dice, rows = random.Random(0), []
    for number in range(60):
        for target, slowness in ((OLD, 1), (NEW, 2)):
            latency = slowness * dice.uniform(390, 410)
            nodes = [Node("1", NODE, "llm", "succeeded", latency - 10)]
            reply = MARKUP if number == 7 else "おおきに！ほなまたな！"
            requests = [
                turn(n, number + n, latency_ms=latency, bot_message=reply, nodes=nodes) for n in (1, 2)
            ]
            if target == NEW and number % 20 == 10:
                requests[1] = turn(2, number + 2, error="timeout", detail=MARKUP, latency_ms=5000)
            rows.append(conversation(number, requests, target=target, persona=PERSONAS[number % 3]))
    run = stored_run(path, rows, {"name": MARKUP, "thresholds": ["error_rate < 1%"]})
    judgments = [("run", 7, NEW, "polite", False, MARKUP, "model")]
    pl.DataFrame(judgments, SCHEMAS["judgments"], orient="row").write_parquet(
        run.paths.table_file("judgments")
    )
    return run


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def comparison(browser, tmp_path_factory):
    async with opened(browser, compared_run(tmp_path_factory.mktemp("compared"))) as page:
        yield page


@pytest_asyncio.fixture(loop_scope="module")
async def page(comparison):
    await comparison.evaluate("showTranscripts({})")
    return comparison


async def listed(page):
    return [int(text[1:]) for text in await page.locator(".group > summary > :first-child").all_inner_texts()]


async def drawn(page):
    return await page.locator(DRAWN).evaluate_all("all => all.map(chart => chart.id.slice(6))")


async def of_chart(page, name, part):
    chart = f"echarts.getInstanceByDom(byId('chart-{name}'))"
    return await page.evaluate(f"JSON.parse(JSON.stringify({chart}.getOption().{part}))")


async def test_every_chart_is_drawn(page):
    charts = ["timeline", "ttft_ms", "latency_ms", "by_turn", "turn_counts"]
    assert await drawn(page) == charts
    bars = [bar["data"] for bar in await of_chart(page, "turn_counts", "series")]
    assert bars == [[["1", 0], ["2", 60]], [["1", 3], ["2", 57]]]


async def test_a_tooltip_has_every_panel_and_names_stay_text(page):
    await page.hover("#chart-timeline", position={"x": 500, "y": 60})
    for row in (f"{NEW} People at once: ", f"{OLD} Whole reply p95: ", f"{NEW} Failed requests: "):
        await expect(page.locator("#chart-timeline")).to_contain_text(row)
    assert await page.locator(".chart i").count() == 0


async def test_a_drag_zooms_every_panel_and_a_double_click_undoes_it(page):
    async def spans():
        return {round(zoom["end"] - zoom["start"]) for zoom in await of_chart(page, "timeline", "dataZoom")}

    chart = page.locator("#chart-timeline")
    await chart.drag_to(chart, source_position={"x": 300, "y": 60}, target_position={"x": 540, "y": 60})
    assert await spans() == {25}
    await chart.dblclick(position={"x": 300, "y": 60})
    assert await spans() == {100}


async def test_a_verdict_has_its_interval_drawn(page):
    row = page.locator(".verdict[data-metric='latency_ms.p50']")
    assert await row.locator(".badge").inner_text() == "worse"
    band, dot = [await row.locator(shape).bounding_box() for shape in ("rect", "circle")]
    assert dot["x"] > band["x"] + band["width"]
    assert f"{NEW} is worse" in await page.inner_text("#headline")


async def test_what_bots_and_users_wrote_stays_text(page):
    await page.fill("#search", "</script><img")
    assert await listed(page) == [7, 10, 30, 50]
    assert await page.locator(".bot .bubble").all_inner_texts() == [MARKUP] * 4
    assert await page.inner_text(".judgment") == f"failed polite (model-judged) {MARKUP}"
    assert await page.inner_text("h1") == await page.inner_text("#errors code") == MARKUP
    assert await page.locator("#personas a").all_inner_texts() == list(PERSONAS)
    assert await page.locator("#endings .target").all_inner_texts() == [OLD, NEW]
    assert await page.locator(".node-times bdi").all_inner_texts() == [NODE]
    assert await page.locator("img, .chart a").count() == 0
    assert await page.evaluate("window.ran") is None


async def test_filters_combine(page):
    await page.select_option("#filter-ending", "timeout")
    assert await listed(page) == [10, 30, 50]
    await page.select_option("#filter-persona", "会社員")
    assert await listed(page) == [30]
    assert "failed after 5,000 ms" in await page.inner_text(".sides")
    await page.select_option("#filter-target", OLD)
    assert await listed(page) == []
    await page.select_option("#filter-ending", "")
    assert await page.inner_text("#matches") == "20 of 120 conversations"
    assert await page.locator(".transcript").count() == 1


async def test_the_keyboard_is_enough(page):
    await page.focus("#search")
    await page.keyboard.type("ﾎ")
    assert await listed(page) == []
    for key in ("Backspace", "Enter", "Tab", "Tab", "End"):
        await page.keyboard.press(key)
    assert await listed(page) == [10, 30, 50]
    for key in (*["Tab"] * 7, "Enter"):
        await page.keyboard.press(key)
    await page.wait_for_selector(".group:nth-child(2)[open] .bubble")


async def test_the_list_grows_and_sorts(page):
    await page.click("#more")
    assert await listed(page) == list(range(40))
    await page.select_option("#order", "failures")
    assert (await listed(page))[:4] == [10, 30, 50, 0]


async def test_a_differing_ending_opens_the_pair_side_by_side(page):
    await page.click("#moved a[href$='%2330']")
    assert await listed(page) == [30]
    left, right = [await side.bounding_box() for side in await page.locator(".transcript").all()]
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"] + 1
    # The error is taller than the reply beside it.
    tops = "sides => sides.map(side => [...side.children].map(row => row.getBoundingClientRect().top))"
    old, new = await page.eval_on_selector_all(".transcript", tops)
    assert old == new
    assert await page.locator(".ending .badge").all_inner_texts() == [
        "Reached the closing phrase",
        "Timed out",
    ]
    assert await page.get_attribute(".group", "lang") == "ja"


async def test_the_page_fits_a_phone_and_turns_dark(page):
    await page.set_viewport_size({"width": 360, "height": 740})
    await page.emulate_media(color_scheme="dark")
    await page.wait_for_selector("#chart-by_turn rect[fill='#1a1e24']")
    await page.wait_for_selector("#chart-timeline svg[width='302']")
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert await page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 25)"
    await page.set_viewport_size({"width": 1200, "height": 900})


async def test_the_policy_allows_no_source_but_the_page(page):
    policy = await page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none';")
    assert {s for s in sources if not s.startswith("'sha256-")} == {"'none'", "'unsafe-inline'", "data:"}


async def test_a_capacity_run_leads_with_its_curve_even_with_no_reply(browser, tmp_path):
    def step(concurrency, passed, p95):
        timings = {"ttft_ms": {"p50": None, "p95": None}, "latency_ms": {"p50": 90, "p95": p95}}
        rule = {"rule": "latency_ms.p95 < 1s", "metric": "latency_ms.p95", "value": p95, "reason": None}
        rates = {"requests_per_second": concurrency / 2, "in_flight": 1.5, "error_rate": 0.0}
        outcome = {
            "passed": passed,
            "limited_by": None if passed else rule["rule"],
            "thresholds": [rule | {"passed": passed, "target": "default"}],
        }
        outcome |= {"stage": 1, "detail": None, "requests": 9, "warnings": []}
        return {"concurrency": concurrency, **timings, **rates, **outcome}

    steps = [step(4, True, 200), step(8, False, 1500), step(6, True, 800)]
    capacity = {"capacity": 6, "limited_by": "latency_ms.p95 < 1s", "think_time": 1.0, "steps": steps}
    rows = [conversation(0, [turn(error="timeout")]), conversation(1, [], termination="dropped")]
    async with opened(
        browser, stored_run(tmp_path, rows, capacity=capacity | {"detail": None, "is_floor": False})
    ) as page:
        assert await drawn(page) == ["capacity", "timeline", "turn_counts"]
        top = " ".join(await page.locator("#headline, .limit, #capacity .lead").all_inner_texts())
        assert "can serve 6 people at once" in top
        assert "At 8 people a whole reply took 1,500 ms; the limit is 1,000 ms" in top
        assert "3 requests a second, with 1.5 in progress at a time" in top
        assert "latency_ms.p95 < 1s" not in top
        _, curve, limit, *_ = await of_chart(page, "capacity", "series")
        assert [point["value"] for point in curve["data"]] == [[4, 200], [6, 800], [8, 1500]]
        assert [point["symbol"][:6] for point in curve["data"]] == ["circle", "circle", "path:/"]
        assert (limit["yAxisIndex"], limit["markLine"]["data"][0]["yAxis"]) == (curve["yAxisIndex"], 1000)
        assert "limit 1,000 ms (p95)" in await page.locator("#chart-capacity text").all_text_contents()


async def test_a_run_with_no_rows_opens_cleanly(browser, tmp_path):
    async with opened(browser, stored_run(tmp_path, [], status="interrupted")) as page:
        assert await drawn(page) == []
        assert await page.is_hidden("#filters")
