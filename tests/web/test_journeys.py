"""Starting and watching in Chromium, against the practice bots."""

import asyncio

import pytest
from playwright.async_api import expect

import simulator
from simulator.core.language import in_language, tr
from simulator.practice.server import serving
from simulator.practice.settings import CLOSING_PHRASES, BotSettings
from simulator.web.setup.practice import practice_form
from tests.support.dify import KEY, FakeDify
from tests.web.conftest import in_shared_loop
from tests.web.test_setup import written_anywhere

pytestmark = [in_shared_loop, pytest.mark.timeout(300)]
MARKUP = '</script><img src=x onerror="window.ran=1">'


def button(page, label, lang="en"):
    with in_language(lang):
        return page.get_by_role("button", name=tr(label), exact=True)


def only_run(server):
    (manifest,) = server.workspace.folder.glob("*/run.json")
    return simulator.load(manifest.parent)


async def connect(page, url):
    await page.fill("#bot_url", url)
    await page.fill("#bot_key", KEY)
    await page.wait_for_selector("#bot-status .good")


async def fits_the_width(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("lang", "width"), [("en", 1280), ("ja", 390)])
async def test_the_short_path(open_page, server, lang, width):
    page = await open_page(lang=lang, width=width, height=720, reduced_motion="no-preference")
    for control in ("#start", "#bot_url", *(["#model_key", "[name=persona-0]"] if width > 1000 else [])):
        await expect(page.locator(control)).to_be_in_viewport(ratio=1)
    await button(page, "Start talking", lang).click()
    await expect(page.locator("#bot_url")).to_be_focused()
    await expect(page.locator(".field-error")).to_have_count(4)

    async with serving(BotSettings(lang, turns=2, latency=0, chunk_delay=0)) as url:
        await connect(page, url)
        await page.select_option("#provider", "other")
        await page.fill("#model_url", url.replace("/v1", "/stand-in/v1"))
        await page.fill("#model_name", "any")
        await page.fill("#model_key", "sk-model-secret")
        await page.fill("[name=persona-0]", "看護師")
        await button(page, "Test", lang).click()
        await page.wait_for_selector("#model-status .good")
        await page.fill("#phrases", CLOSING_PHRASES[lang])
        assert await fits_the_width(page)
        assert await page.evaluate(
            "[...setup.querySelectorAll('input,select,textarea')].every(e => e.labels.length || e.ariaLabel)"
        )

        await page.reload()
        await page.wait_for_selector("#bot-status .good")
        await expect(page.locator("[name=persona-0]")).to_have_value("看護師")
        kept = await page.content() + await page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert "看護師" in kept and KEY not in kept and "sk-model-secret" not in kept
        await page.press("[name=persona-0]", "Control+Enter")
        await expect(page.locator("#chat")).to_contain_text(CLOSING_PHRASES[lang])
        await expect(page.locator("#results")).to_be_visible()
    assert await fits_the_width(page)
    run = only_run(server)
    assert await page.locator("#chat .user").all_inner_texts() == run.turns["user_message"].to_list()
    assert written_anywhere(server.workspace.folder, KEY) == []
    assert await page.inner_text("#job-status") == {"en": "Finished", "ja": "完了"}[lang]


async def test_one_click_practice_stops_and_resumes_in_another_tab(open_page, server, monkeypatch):
    def long_form():
        """So that the run does not end before a slow browser presses Stop."""
        form = practice_form()
        form.values |= {"conversations": "5000", "concurrency": "3"}
        return form

    monkeypatch.setattr("simulator.web.routes.start.practice_form", long_form)
    page = await open_page(lang="ja")
    await button(page, "Try it on the practice bot", "ja").click()
    await expect(page.locator("#stand-in")).to_contain_text("本物のモデルではありません")
    await page.wait_for_selector("#charts path[stroke-width='2']", state="attached")
    await page.wait_for_selector("#chat .user")
    other = await page.context.new_page()
    await other.goto(page.url)
    await button(other, "Stop", "ja").click()
    await expect(page.locator("#resume")).to_be_visible()
    assert only_run(server).status == "interrupted"
    before = page.url
    await button(other, "Resume", "ja").click()
    await page.wait_for_url(lambda url: url != before)
    await page.wait_for_selector("#chat .user")


async def test_a_large_run_is_estimated_capped_and_shown_turn_by_turn(open_page, server):
    second_reply, is_estimated = asyncio.Event(), False

    async def hold(request, body):
        if is_estimated and body["query"] == "second":
            await second_reply.wait()

    about = {"info": {"name": MARKUP, "mode": "chat"}, "parameters": {"opening_statement": MARKUP}}
    async with FakeDify(interfere=hold, **about).running() as dify:
        page = await open_page()
        await connect(page, dify.url)
        sheet = {"name": "people.json", "mimeType": "text/plain"}
        await button(page, "From a file").click()
        async with page.expect_file_chooser() as chooser:
            await button(page, "Choose a file").click()
        await (await chooser.value).set_files(sheet | {"buffer": b'[{"script": ["first", "second"]}]'})
        await expect(page.locator("[name=persona-0]")).to_have_value("first\nsecond")
        await page.fill("[name=persona-0]", f"{MARKUP}\nsecond")
        await page.click("#purpose-logs")
        await page.fill("#conversations", "１２")
        await page.fill("#concurrency", "12")
        await page.click("#start")
        await expect(page.locator(".estimate b").first).to_have_text("24")
        assert not list(server.workspace.folder.glob("*/run.json")) and len(dify.bodies) == 2
        is_estimated = True
        await page.fill("dialog input", "9")
        await button(page, "Start").click()
        await expect(page.locator("#chat .user")).to_have_text([MARKUP])
        second_reply.set()
        await expect(page.locator("#done b")).to_have_text("12 / 12")
        await expect(page.locator("#chat .user")).to_have_text([MARKUP, "second"])
        await expect(page.locator("#results")).to_be_visible()
    assert await page.evaluate("window.ran") is None
    await expect(page.locator("#verdict")).to_contain_text("0 of 12 conversations failed")
    assert only_run(server).scenario.budget.usd == 9


async def test_an_ime_submits_nothing_and_a_set_up_opens_again(open_page, server):
    page = await open_page(lang="ja")
    await page.select_option("[name=bot_kind]", "practice")
    await page.click("#write-personas")
    await page.fill("[name=brief]", "ネットショップの客")
    await page.fill("[name=count]", "3")
    await page.press("[name=count]", "Enter")
    await expect(page.locator("#persona-count")).to_have_text("3 人")
    written = await page.input_value("[name=persona-2]")

    await page.click("#save")
    await page.fill("[name=save_name]", "")
    keys = await page.context.new_cdp_session(page)
    await keys.send("Input.imeSetComposition", {"text": "しけ", "selectionStart": 2, "selectionEnd": 2})
    enter = {"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 229}
    await keys.send("Input.dispatchKeyEvent", enter)
    await keys.send("Input.insertText", {"text": "試験"})
    await page.press("[name=save_name]", "Enter")
    await expect(page.locator("dialog")).to_have_count(0)
    assert [path.name for path in server.workspace.folder.glob("*.yaml")] == ["試験.yaml"]

    await page.click("#clear")
    await page.click("dialog .danger")
    await expect(page.locator("[name=persona-0]")).to_have_value("")
    await page.click("#open")
    await page.click("dialog .primary")
    await expect(page.locator("[name=persona-2]")).to_have_value(written)
