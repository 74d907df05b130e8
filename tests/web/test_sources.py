"""What the form gets from outside itself: written questions, a log's columns and a provider's models."""

import json

import msgspec
from aiohttp import web
from playwright.async_api import expect

from simulator.practice.variables import BOT, KEYS
from simulator.scenario.files.questions import read_questions
from simulator.web.setup.building import Builder
from simulator.web.setup.form import Form
from simulator.web.setup.reading import form_of
from tests.store.test_platform_logs import NAMES, UNKNOWN
from tests.support.servers import serve
from tests.web.conftest import in_shared_loop, job_state

pytestmark = in_shared_loop


async def test_questions_are_written_from_the_practice_knowledge_base(server, client):
    values = {"bot_kind": "practice", "provider": "stand-in", "model_name": "stand-in"}
    base = json.dumps({"target": {"url": BOT, "api_key": KEYS["knowledge"]}})
    asked = {"form": {"values": values, "base": base}, "count": "5"}
    assert "knowledge" in (await (await client.post("/api/setup/questions", json=asked)).json())["fields"]
    started = await (await client.post("/api/setup/questions", json=asked | {"knowledge": "HR rules"})).json()
    result = (await job_state(client, started["job"]))["result"]
    sources = {question.source for question in read_questions(server.workspace.path(result["questions"]))}
    assert result["count"] == 5 and {"handbook-2026.md", "family-and-conduct.md", None} <= sources


async def test_a_logs_columns_and_a_model_are_chosen_from_lists(server, open_page):
    async def provider(request):
        assert (request.method, request.path) == ("GET", "/v1/models")
        if request.headers["Authorization"] != "Bearer right-key":
            return web.json_response({"error": {"message": "Bad key"}}, status=401)
        return web.json_response({"data": [{"id": "models/small"}, {"id": "<b>large</b>"}]})

    page = await open_page()
    await page.fill("#model_name", "gpt-4")
    await page.press("#model_name", "Tab")
    await expect(page.locator("#price_input")).to_have_value("30")
    async with serve(provider) as url:
        await page.select_option("#provider", "other")
        await page.fill("#model_url", url)
        await page.click("#list-models")
        await expect(page.locator(".field-error")).to_contain_text("refused this key")
        await page.fill("#model_key", "right-key")
        await page.click("#list-models")
        await expect(page.locator("dialog option")).to_have_text(["<b>large</b>", "small"])
    await page.get_by_label("The provider's models").select_option("small")
    await page.click("dialog .primary")
    await expect(page.locator("#model_name")).to_have_value("small")

    await page.evaluate("(text) => void takeFile(new File([text], 'log.csv'), 'logs')", UNKNOWN)
    await page.get_by_label("Each row holds").select_option("message")
    for key in ("conversation_id", "role", "content"):
        await page.select_option(f"dialog [name={key}]", NAMES[key])
    await page.click("dialog .primary")
    await expect(page.locator("dialog .field-error")).to_contain_text("会員 is not a known role")
    await page.fill("dialog [name=user_role]", "会員")
    await page.click("dialog .primary")
    await page.get_by_role("dialog", name="2 conversations were found").locator(".primary").click()
    await page.wait_for_function("() => state.values.replay")
    form = msgspec.convert(await page.evaluate("formData()"), Form)
    form.values["bot_kind"] = "practice"
    scenario = Builder(form, server.workspace).scenario()
    assert scenario["log_columns"] == NAMES == json.loads(form_of(scenario)["log_columns"])
