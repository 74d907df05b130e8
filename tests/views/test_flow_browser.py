"""The app's canvas and the turns' paths, in a real headless Chromium."""

import pytest

from simulator.analysis.transcripts import sample
from simulator.core.records import Node, Tag
from simulator.store.graphs import write_graphs
from tests.support.exports import graph_of, node
from tests.support.runs import conversation, stored_run, turn
from tests.views.test_html_browser import MARKUP, browser, opened  # noqa: F401

pytestmark = pytest.mark.asyncio(loop_scope="module")

GRAPH = graph_of(
    [
        node("sort", "question-classifier", x=300, classes=[{"id": name, "name": MARKUP} for name in "abc"]),
        node("usual", x=600),
        node("never", x=600, y=100),
        node("each", "iteration", x=600, y=200, start_node_id="rare"),
        node("rare", "tool", "each", x=40, y=70, title=MARKUP),
    ],
    "start>sort sort:a>usual sort:b>never sort:c>each",
)
RARE = 77


def run_with_one_rare_path(path):
    def request(number):
        ids = ["start", "sort", *(["rare", "rare", "each"] if number == RARE else ["usual"])]
        found = (GRAPH.by_id[node_id] for node_id in ids)
        nodes = [
            Node(n.id, n.title, n.type, "exception" if n.id == "rare" else "succeeded", 5.0) for n in found
        ]
        tags = [Tag(node_id="sort", name="branch", value="c" if number == RARE else "a")]
        return turn(
            nodes=nodes, tags=tags + [Tag(node_id="rare", name="node_error", value=MARKUP)] * (number == RARE)
        )

    return stored_run(path, [conversation(number, [request(number)]) for number in range(100)])


async def test_a_node_leads_to_its_conversations_also_in_a_sample(browser, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(sample, "MOST_TRANSCRIPTS", 5)
    run = run_with_one_rare_path(tmp_path)
    write_graphs(run.paths, {"default": GRAPH})
    async with opened(browser, run, charts=False) as page:
        assert "Reached 5 of 6 nodes (83.3%) and 2 of 3 branches" in await page.inner_text("#coverage")
        assert await page.get_attribute("[data-id=rare]", "transform") == "translate(640 270)"
        assert await page.locator(".viewport .missed").get_attribute("data-id") == "never"

        async def coloured():
            levels = (
                "nodes => nodes.filter(n => n.style.getPropertyValue('--level') == 1).map(n => n.dataset.id)"
            )
            return await page.eval_on_selector_all("[data-id]", levels)

        assert await coloured() == ["start", "sort"]
        await page.click("button[data-mode=failures]")
        assert await coloured() == ["rare"]
        await page.click("[data-id=rare]")
        assert await page.locator(".group > summary > :first-child").all_inner_texts() == [f"#{RARE}"]
        assert await page.inner_text(".path") == f"start › sort › {MARKUP} ×2 (failed) › each"
        await page.set_viewport_size({"width": 360, "height": 700})
        assert await page.evaluate(
            "[document.querySelector('#coverage').scrollWidth <= 360, window.ran]"
        ) == [True, None]


async def test_paths_and_failed_nodes_need_no_dsl(browser, tmp_path):  # noqa: F811
    async with opened(browser, run_with_one_rare_path(tmp_path), charts=False) as page:
        shown = " ".join((await page.inner_text("#coverage")).split())
        assert f"2 of 2 runs {MARKUP} {MARKUP}" in shown
        assert "99% start › sort › usual" in shown
        await page.click(".node-failures a")
        assert (await page.inner_text("#matches")).startswith("1 of 100")
