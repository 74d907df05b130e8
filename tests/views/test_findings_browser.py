"""Findings at the top of the report, in a real headless Chromium."""

import pytest

from simulator.analysis.transcripts import sample
from simulator.store.graphs import write_graphs
from tests.views.test_flow_browser import GRAPH, RARE, run_with_one_rare_path
from tests.views.test_html_browser import browser, opened  # noqa: F401

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_finding_leads_to_its_transcript_and_its_node(browser, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(sample, "MOST_TRANSCRIPTS", 1)
    run = run_with_one_rare_path(tmp_path)
    write_graphs(run.paths, {"default": GRAPH})
    async with opened(browser, run, charts=False) as page:
        assert await page.locator("#endings + section").get_attribute("id") == "findings"
        assert await page.locator("#findings :is(script, img)").count() == 0
        await page.click("#findings blockquote a")
        assert f"#{RARE}" in await page.inner_text("#transcript-list")
        await page.click("#findings a[data-canvas]")
        assert await page.evaluate("document.activeElement.dataset.id") == "rare"
