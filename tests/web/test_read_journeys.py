"""Reading a run in Chromium, with real jobs against local servers."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from simulator.core.language import in_language, tr
from simulator.practice.variables import BOT, KEY, MODEL
from tests.support.findings import support_run, talk
from tests.web.conftest import in_shared_loop, job_state
from tests.web.read_support import add_run, contents_of

pytestmark = [in_shared_loop, pytest.mark.timeout(300)]
SECRET = "sk-typed-in-the-dialog"


def button(page, lang, template):
    with in_language(lang):
        return page.get_by_role("button", name=tr(template), exact=True)


def chats():
    return [talk(n, (f"質問 {n}", f"<i>回答</i> {n} " + "rude" * (n == 1))) for n in range(22)]


@pytest.mark.parametrize("lang", ["en", "ja"])
async def test_from_the_list_to_labels_a_download_a_comparison_and_deleting(server, open_page, lang):
    add_run(server, "old", chats())
    run = add_run(server, "new #1", chats(), day=1)
    page = await open_page("/runs", lang=lang)
    await expect(page.locator(".trend a")).to_have_text(
        {"en": "No clear change", "ja": "はっきりした変化なし"}[lang]
    )
    await page.get_by_role("link", name="new #1").click()
    await expect(page.locator(".group")).to_have_count(20)
    for key in "jgjbn":
        await page.keyboard.press(key)
    note, ime = page.locator(".group[open] .labelling input"), await page.context.new_cdp_session(page)
    await ime.send("Input.imeSetComposition", {"text": "しつれい", "selectionStart": 4, "selectionEnd": 4})
    await note.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    await expect(note).to_be_focused()
    await ime.send("Input.insertText", {"text": "失礼"})
    await page.keyboard.press("Enter")
    await expect(page.locator(".marks .badge")).to_have_count(2)
    await page.evaluate("saving")
    assert run.labels.select("conversation", "passed", "note").rows() == [(0, True, None), (1, False, "失礼")]
    await page.locator(".group > summary").last.focus()
    for key in "jj":
        await page.keyboard.press(key)
    await expect(page.locator(".group:focus-within .bot .bubble")).to_have_text("<i>回答</i> 20")

    await page.select_option("#filter-label", "bad")
    await page.reload()
    await expect(note).to_have_value("失礼")
    await page.click("#download-found")
    await page.check("[value=openai]")
    async with page.expect_download() as started:
        await page.click("dialog .primary")
    download = await started.value
    assert download.suggested_filename == "new-1.jsonl"
    assert json.loads((await download.path()).read_bytes())["messages"][0]["content"] == "質問 1"

    await button(page, lang, "Compare").click()
    await page.click("dialog .primary")
    await expect(page.locator("#compared h2 a")).to_have_text(["old", "new #1"])
    await page.goto(f"{server.origin}/runs")
    await page.locator("[data-delete]").first.click()
    await page.keyboard.press("Enter")
    assert run.folder.exists()
    await page.locator("[data-delete]").first.click()
    await page.click("dialog .danger")
    await expect(page.locator(".run h2 a")).to_have_text(["old"])
    assert not run.folder.exists()


async def test_judging_asks_for_the_key_shows_progress_and_agreement(server, client, open_page):
    seen, go_on = set(), asyncio.Event()

    async def model(request):
        seen.add(request.headers["Authorization"])
        text = await request.text()
        if "質問 21" in json.loads(text)["messages"][-1]["content"]:
            await go_on.wait()
        verdict = json.dumps({"reason": "because", "passed": "rude" not in text})
        return web.json_response({"choices": [{"message": {"content": verdict}, "finish_reason": "stop"}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", model)
    run = add_run(server, "run", chats())
    for number in (1, 2):
        label = {"conversation": number, "target": "default", "segment": 0, "passed": False}
        await client.post("/api/runs/run/labels", json=label)
    async with TestServer(app) as provider:
        page = await open_page("/runs/run", lang="ja")
        await page.click("#judge")
        await page.click("dialog .primary")
        await expect(page.locator("dialog .field-error")).to_have_count(2)
        await page.fill("[name=criterion-0]", "丁寧に答える。")
        await page.click("dialog .with-button .button")
        await page.select_option("[name=provider]", "other")
        await page.fill("[name=model_url]", str(provider.make_url("/v1")))
        await page.fill("[name=model_name]", "judge")
        await page.fill("[name=model_key]", SECRET)
        await page.keyboard.press("Enter")
        await expect(page.locator("[name=model] :checked")).to_have_text("judge")
        await page.click("dialog .primary")
        await expect(page.locator("#job-text")).to_contain_text("/ 22")
        assert (await client.delete("/api/runs/run")).status == 400
        await page.reload()
        await expect(page.locator("#job-text")).to_contain_text("/ 22")
        go_on.set()
        await expect(page.locator("#labels")).to_contain_text("2 件中 1 件（50%）")
    await expect(page.locator("#judged tbody")).to_contain_text("丁寧に答える")
    assert run.summary["labels"]["judge"] == {"n": 2, "agreed": 1, "missed": 1}
    assert seen == {f"Bearer {SECRET}"}
    assert not any(SECRET.encode() in data for data in contents_of(server.workspace.folder).values())


async def faulty_run(server):
    """In a thread, as the simulation has its own event loop."""
    folder = server.workspace.folder / "run"
    return (await asyncio.to_thread(support_run, folder, "node_fails", conversations=40))[0]


async def practice_run(server):
    run = await faulty_run(server)
    run.manifest.scenario |= {
        "target": {"url": BOT, "api_key": KEY, "inputs": {"plan": "Premium"}},
        "llm": {"url": MODEL, "model": "stand-in"},
    }
    run.paths.write_manifest(run.manifest)


async def test_a_finding_leads_to_its_conversations_and_is_retested(server, client, open_page):
    await practice_run(server)
    page = await open_page("/runs/run")
    finding = page.locator("[data-finding^=node_failed]")
    count = await page.evaluate("RUN.findings[0].conversations")
    await finding.locator(".actions a").click()
    await expect(page.locator("#matches")).to_have_text(f"{count} of 40 conversations")
    await finding.get_by_role("button", name="Retest").click()
    await page.check("[name=fixed]")
    await page.click("dialog .primary")
    await expect(page.locator("#verdict")).to_contain_text("1 fixed, 0 still failing")
    await page.click("#results")
    await expect(page.locator("main > .headline")).to_contain_text("1 fixed, 0 still failing")
    assert "1 fixed, 0 still failing" in await (await client.get("/runs")).text()


async def test_a_model_looks_for_problems(server, client):
    await practice_run(server)
    started = await (await client.post("/api/runs/run/review", json={})).json()
    state = await job_state(client, started["job"])
    assert (state["status"], state["error"]) == ("done", "")
    assert (server.workspace.folder / "run" / "scores.parquet").exists()
